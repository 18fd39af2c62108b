package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// shortMillis is a time-out that a test waits out. It is long enough for a
// busy machine to finish the few requests that come before.
const shortMillis = 3000

func memberIDs(reply *kmsg.JoinGroupResponse) []string {
	var ids []string
	for _, m := range reply.Members {
		ids = append(ids, m.MemberID)
	}
	return sorted(ids)
}

func exerciseMembership(key kmsg.Key) func(*testing.T, cluster, int16) {
	return func(t *testing.T, c cluster, version int16) {
		m := c.newGroup().newMember("subject")
		m.pin(key, version)
		joined := m.join()
		wantEqual(t, "generation", joined.Generation, 1)
		wantEqual(t, "leader", joined.LeaderID, m.id)
		wantEqual(t, "protocol", joined.Protocol, new("range"))
		if joined.Version >= 7 {
			wantEqual(t, "protocol type", joined.ProtocolType, new("consumer"))
		}
		wantEqual(t, "subscription", only(t, joined.Members).ProtocolMetadata, m.subscription)
		wantEqual(t, "assignment", m.sync(m), m.id)
		wantCode(t, "Heartbeat", m.heartbeat(), nil)
		wantCode(t, "LeaveGroup", m.leave(), nil)

		// Refusals have their own encodings, with nulls in some versions only.
		wantCode(t, "Heartbeat after leaving", m.heartbeat(), kerr.UnknownMemberID)
		wantCode(t, "SyncGroup after leaving", call(m.conn, m.syncRequest()).ErrorCode, kerr.UnknownMemberID)
		wantCode(t, "JoinGroup after leaving", call(m.conn, m.joinRequest()).ErrorCode, kerr.UnknownMemberID)
		wantCode(t, "second LeaveGroup", m.leave(), kerr.UnknownMemberID)
	}
}

func TestBadJoinsAreRefusedAndDisturbNobody(t *testing.T) {
	g := parallel(t).newGroup()
	settled := g.newMember()
	g.stabilize(settled)
	for name, bad := range map[string]struct {
		spoil func(*member)
		want  *kerr.Error
	}{
		"session too short":   {func(m *member) { m.sessionMillis = 1 }, kerr.InvalidSessionTimeout},
		"session too long":    {func(m *member) { m.sessionMillis = 1<<31 - 1 }, kerr.InvalidSessionTimeout},
		"empty group id":      {func(m *member) { m.group = "" }, kerr.InvalidGroupID},
		"invented member id":  {func(m *member) { m.id = "invented" }, kerr.UnknownMemberID},
		"other protocol type": {func(m *member) { m.protocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"no common protocol":  {func(m *member) { m.protocols = []string{"sticky"} }, kerr.InconsistentGroupProtocol},
		"no protocol":         {func(m *member) { m.protocols = nil }, kerr.InconsistentGroupProtocol},
	} {
		m := g.newMember()
		bad.spoil(m)
		wantCode(t, name, call(m.conn, m.joinRequest()).ErrorCode, bad.want)
	}
	// Nor does a member that asks for an id and never comes back with it.
	idle := g.newMember()
	wantCode(t, "JoinGroup", call(idle.conn, idle.joinRequest()).ErrorCode, kerr.MemberIDRequired)
	wantCode(t, "Heartbeat", settled.heartbeat(), nil)
}

func TestRebalanceStepByStep(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	leader, follower := g.newMember(tp.name), g.newMember(tp.name)
	g.stabilize(leader)

	finishJoin := follower.startJoin()
	leader.awaitRebalance()
	wantEqual(t, "state", g.describe().State, "PreparingRebalance")
	wantCode(t, "SyncGroup while joining", call(leader.conn, leader.syncRequest()).ErrorCode, kerr.RebalanceInProgress)
	wantCode(t, "commit before rejoining", leader.commit(tp, commitAt(0, 1)), nil)

	led, followed := leader.join(), finishJoin()
	wantEqual(t, "generations", []int32{led.Generation, followed.Generation}, []int32{2, 2})
	wantEqual(t, "leader", followed.LeaderID, leader.id)
	wantEqual(t, "members shown to the leader", memberIDs(led), sorted([]string{leader.id, follower.id}))
	wantEqual(t, "members shown to the follower", memberIDs(followed), nil)
	wantEqual(t, "state", g.describe().State, "CompletingRebalance")
	wantCode(t, "Heartbeat before the assignment", follower.heartbeat(), nil)
	wantCode(t, "commit before the assignment", follower.commit(tp, commitAt(0, 2)), kerr.RebalanceInProgress)

	waiting := send(follower.conn, follower.syncRequest())
	leader.sync(leader, follower)
	wantEqual(t, "assignment", string(waiting().MemberAssignment), follower.id)
	wantEqual(t, "assignment when asked again", follower.sync(), follower.id)
	wantEqual(t, "state", g.describe().State, "Stable")
	g.wantCommits(tp, commitAt(0, 1))
}

func TestOtherGenerationsAreRefused(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newMember()
	g.stabilize(m, g.newMember())
	for _, shift := range []int32{-1, 1} {
		confused := *m
		confused.conn = g.newMember().conn
		confused.generation += shift
		wantCode(t, "Heartbeat", confused.heartbeat(), kerr.IllegalGeneration)
		wantCode(t, "SyncGroup", call(confused.conn, confused.syncRequest()).ErrorCode, kerr.IllegalGeneration)
		wantCode(t, "OffsetCommit", confused.commit(tp, commitAt(0, 1)), kerr.IllegalGeneration)
	}
	g.wantCommits(tp, noCommit(0))
}

func TestWhichRejoinsCauseARebalance(t *testing.T) {
	g := parallel(t).newGroup()
	leader, follower := g.newMember(), g.newMember()
	g.stabilize(leader, follower)
	generation := leader.generation

	wantEqual(t, "generation after an unchanged follower rejoined", follower.join().Generation, generation)
	wantCode(t, "Heartbeat", leader.heartbeat(), nil)

	// This is how a cooperative consumer starts its second round.
	follower.subscription = g.newMember("another").subscription
	finishJoin := follower.startJoin()
	leader.awaitRebalance()
	leader.join()
	wantEqual(t, "generation after a changed follower rejoined", finishJoin().Generation, generation+1)
	leader.sync(leader)
	wantEqual(t, "assignment of a member left out", follower.sync(), "")

	// The leader rejoins when partitions were added.
	finishJoin = leader.startJoin()
	follower.awaitRebalance()
	follower.join()
	wantEqual(t, "generation after the leader rejoined", finishJoin().Generation, generation+2)
}

func TestMembersVoteOnTheProtocol(t *testing.T) {
	g := parallel(t).newGroup()
	leader, second, third := g.newMember(), g.newMember(), g.newMember()
	leader.protocols = []string{"range", "sticky"}
	second.protocols = []string{"rare", "sticky", "range"}
	third.protocols = []string{"sticky", "range"}
	g.stabilize(leader, second, third)
	wantEqual(t, "protocol", g.describe().Protocol, "sticky")

	req := third.syncRequest()
	req.Protocol = new("range")
	wantCode(t, "SyncGroup for another protocol", call(third.conn, req).ErrorCode, kerr.InconsistentGroupProtocol)
}

func TestNewcomerInterruptsAWaitingSync(t *testing.T) {
	g := parallel(t).newGroup()
	leader, follower := g.newMember(), g.newMember()
	leader.join()
	finishJoin := follower.startJoin()
	leader.awaitRebalance()
	leader.join()
	finishJoin()
	waiting := send(follower.conn, follower.syncRequest())
	g.newMember().startJoin()
	wantCode(t, "SyncGroup", waiting().ErrorCode, kerr.RebalanceInProgress)
}

func TestLeavingLeaderIsReplaced(t *testing.T) {
	g := parallel(t).newGroup()
	leader, follower := g.newMember(), g.newMember()
	g.stabilize(leader, follower)
	wantCode(t, "LeaveGroup", leader.leave(), nil)
	wantCode(t, "Heartbeat", follower.heartbeat(), kerr.RebalanceInProgress)
	joined := follower.join()
	wantEqual(t, "leader", joined.LeaderID, follower.id)
	wantEqual(t, "members", memberIDs(joined), []string{follower.id})
	wantCode(t, "LeaveGroup", follower.leave(), nil)
	wantEqual(t, "state", g.describe().State, "Empty")
}

func TestSilentMemberIsEvictedAndAHeartbeatingOneIsNot(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	alive, silent := g.newMember(), g.newMember()
	alive.sessionMillis, silent.sessionMillis = shortMillis, shortMillis+500
	g.stabilize(alive, silent)
	alive.awaitRebalance()
	wantEqual(t, "members", memberIDs(alive.join()), []string{alive.id})
	wantCode(t, "Heartbeat", silent.heartbeat(), kerr.UnknownMemberID)
	wantCode(t, "OffsetCommit", silent.commit(tp, commitAt(0, 1)), kerr.UnknownMemberID)
}

// The rebalance time-out is the consumer's max.poll.interval.ms.
func TestMemberThatDoesNotRejoinInTimeIsEvictedAndFenced(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	slow, newcomer := g.newMember(), g.newMember()
	slow.rebalanceMillis, newcomer.rebalanceMillis = shortMillis, shortMillis
	g.stabilize(slow)
	finishJoin := newcomer.startJoin()
	// Its heartbeats do not save it.
	eventually(t, func() error { return codeDiffers("Heartbeat", slow.heartbeat(), kerr.UnknownMemberID) })
	joined := finishJoin()
	wantEqual(t, "members", memberIDs(joined), []string{newcomer.id})
	wantCode(t, "OffsetCommit", slow.commit(tp, commitAt(0, 1)), kerr.UnknownMemberID)
	g.wantCommits(tp, noCommit(0))
}

func TestLeaderThatNeverAssignsIsEvicted(t *testing.T) {
	m := parallel(t).newGroup().newMember()
	m.rebalanceMillis = 500
	m.join()
	eventually(t, func() error { return codeDiffers("Heartbeat", m.heartbeat(), kerr.UnknownMemberID) })
}

func TestWaitingToJoinDoesNotUseUpTheSession(t *testing.T) {
	g := parallel(t).newGroup()
	silent, waiting := g.newMember(), g.newMember()
	silent.sessionMillis, waiting.sessionMillis = shortMillis, shortMillis/3
	g.stabilize(silent)
	joined := waiting.join()
	wantEqual(t, "members", memberIDs(joined), []string{waiting.id})
}
