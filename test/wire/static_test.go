package wire

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (g group) newStaticMember(instance string) *member {
	g.t.Helper()
	m := g.newMember()
	m.instance = &instance
	return m
}

func TestRestartedStaticMemberTakesOverWithoutARebalance(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	leader, follower := g.newStaticMember("leader"), g.newStaticMember("follower")
	bystander := g.newMember()
	g.stabilize(leader, follower, bystander)

	for _, old := range []*member{follower, leader} {
		restarted := g.newStaticMember(*old.instance)
		joined := restarted.join()
		if restarted.id == old.id {
			t.Fatalf("the member id %q was used again", old.id)
		}
		wantEqual(t, "generation", joined.Generation, old.generation)
		wantEqual(t, "told to skip the assignment", joined.SkipAssignment, old == leader)
		wantEqual(t, "told it leads", joined.LeaderID == restarted.id, old == leader)
		wantEqual(t, "inherited assignment", restarted.sync(), old.id)
		wantCode(t, "Heartbeat of a bystander", bystander.heartbeat(), nil)
		wantCode(t, "OffsetCommit", restarted.commit(tp, commitAt(0, 1)), nil)

		wantCode(t, "old Heartbeat", old.heartbeat(), kerr.FencedInstanceID)
		wantCode(t, "old OffsetCommit", old.commit(tp, commitAt(0, 2)), kerr.FencedInstanceID)
		wantCode(t, "old SyncGroup", call(old.conn, old.syncRequest()).ErrorCode, kerr.FencedInstanceID)
		wantCode(t, "old JoinGroup", call(old.conn, old.joinRequest()).ErrorCode, kerr.FencedInstanceID)
		wantCode(t, "old LeaveGroup", old.leave(), kerr.FencedInstanceID)
	}
	g.wantCommits(tp, commitAt(0, 1))
}

// Before v9 a leader cannot be told to skip the assignment, so it is not told
// that it leads.
func TestRestartedStaticLeaderOfAnOlderClientDoesNotAssign(t *testing.T) {
	g := parallel(t).newGroup()
	old, restarted := g.newStaticMember("leader"), g.newStaticMember("leader")
	g.stabilize(old)
	restarted.pin(kmsg.JoinGroup, 8)
	joined := restarted.join()
	wantEqual(t, "leader", joined.LeaderID, old.id)
	wantEqual(t, "members", memberIDs(joined), nil)
	wantEqual(t, "inherited assignment", restarted.sync(), old.id)
}

func TestStaticMemberOutlastsARebalanceItMisses(t *testing.T) {
	g := parallel(t).newGroup()
	absent, newcomer := g.newStaticMember("absent"), g.newMember()
	absent.rebalanceMillis, newcomer.rebalanceMillis = shortMillis, shortMillis
	g.stabilize(absent)
	joined := newcomer.join()
	wantEqual(t, "leader", joined.LeaderID, newcomer.id)
	wantEqual(t, "members", memberIDs(joined), sorted([]string{absent.id, newcomer.id}))
}

func TestSilentStaticMemberIsEvicted(t *testing.T) {
	g := parallel(t).newGroup()
	m := g.newStaticMember("silent")
	m.sessionMillis = shortMillis
	g.stabilize(m)
	g.awaitState("Empty")
	wantCode(t, "Heartbeat", m.heartbeat(), kerr.UnknownMemberID)
}

func TestAdminRemovesStaticMembersByInstance(t *testing.T) {
	g := parallel(t).newGroup()
	stays := g.newMember()
	g.stabilize(stays, g.newStaticMember("goes"))
	reply := call(g.conn, &kmsg.LeaveGroupRequest{
		Group:   g.name,
		Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("goes")}, {InstanceID: new("unknown")}},
	})
	wantCode(t, "LeaveGroup", reply.ErrorCode, nil)
	codes := map[string]int16{}
	for _, m := range reply.Members {
		codes[*m.InstanceID] = m.ErrorCode
	}
	wantEqual(t, "codes", codes, map[string]int16{"goes": 0, "unknown": kerr.UnknownMemberID.Code})
	wantEqual(t, "members", memberIDs(stays.join()), []string{stays.id})
}
