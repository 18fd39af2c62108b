package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func exerciseOffsetCommit(t *testing.T, c cluster, version int16) {
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newMember(tp.name)
	g.stabilize(m)
	m.pin(kmsg.OffsetCommit, version)
	want := commit{Offset: 42, LeaderEpoch: 7, Metadata: "note"}
	wantCode(t, "OffsetCommit", m.commit(tp, want), nil)
	if version < 6 {
		want.LeaderEpoch = -1
	}
	g.wantCommits(tp, want)

	wantCode(t, "unknown partition", m.commit(tp, commitAt(1, 1)), kerr.UnknownTopicOrPartition)
	unknownTopic := kerr.UnknownTopicOrPartition
	if version >= 10 {
		unknownTopic = kerr.UnknownTopicID
	}
	wantCode(t, "unknown topic", m.commit(c.unknown(), commitAt(0, 1)), unknownTopic)
}

func exerciseOffsetFetch(t *testing.T, c cluster, version int16) {
	tp, g := c.newTopic(2), c.newGroup()
	g.pin(kmsg.OffsetFetch, version)
	g.wantCommits(tp, noCommit(0), noCommit(1))
	want := commit{Partition: 1, Offset: 42, LeaderEpoch: 7, Metadata: "note"}
	wantCode(t, "OffsetCommit", g.newMember().commit(tp, want), nil)
	if version < 5 {
		want.LeaderEpoch = -1
	}
	g.wantCommits(tp, noCommit(0), want)
	if version >= 2 {
		code, all := g.fetchOffsets(nil)
		wantCode(t, "OffsetFetch for every topic", code, nil)
		wantEqual(t, "commits", all, []commit{want})
	}
}

func exerciseOffsetDelete(t *testing.T, c cluster, version int16) {
	subscribed, abandoned, g := c.newTopic(1), c.newTopic(2), c.newGroup()
	g.pin(kmsg.OffsetDelete, version)
	wantCode(t, "unknown group", g.deleteOffset(abandoned, 0), kerr.GroupIDNotFound)
	m := g.newMember(subscribed.name)
	g.stabilize(m)
	wantCode(t, "OffsetCommit", m.commit(subscribed, commitAt(0, 1)), nil)
	wantCode(t, "OffsetCommit", m.commit(abandoned, commitAt(0, 2)), nil)
	wantCode(t, "OffsetCommit", m.commit(abandoned, commitAt(1, 3)), nil)

	wantCode(t, "subscribed topic", g.deleteOffset(subscribed, 0), kerr.GroupSubscribedToTopic)
	wantCode(t, "unknown partition", g.deleteOffset(abandoned, 2), kerr.UnknownTopicOrPartition)
	wantCode(t, "abandoned topic", g.deleteOffset(abandoned, 0), nil)
	g.wantCommits(subscribed, commitAt(0, 1))
	g.wantCommits(abandoned, noCommit(0), commitAt(1, 3))

	wantCode(t, "LeaveGroup", m.leave(), nil)
	wantCode(t, "empty group", g.deleteOffset(subscribed, 0), nil)
	g.wantCommits(subscribed, noCommit(0))
}

func TestOutsidersCommitOnlyToAGroupWithoutMembers(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	outsider, m := g.newMember(), g.newMember(tp.name)
	wantCode(t, "new group", outsider.commit(tp, commitAt(0, 10)), nil)
	described := g.describe()
	wantEqual(t, "state and type", []string{described.State, described.ProtocolType}, []string{"Empty", ""})

	g.stabilize(m)
	wantCode(t, "live group", outsider.commit(tp, commitAt(0, 20)), kerr.UnknownMemberID)
	g.wantCommits(tp, commitAt(0, 10))

	wantCode(t, "LeaveGroup", m.leave(), nil)
	wantCode(t, "rewinding an empty group", outsider.commit(tp, commitAt(0, 5)), nil)
	g.wantCommits(tp, commitAt(0, 5))
}

func TestMemberOfAnUnknownGroupCannotCommit(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newMember()
	m.id, m.generation = "ghost", 3
	wantCode(t, "OffsetCommit", m.commit(tp, commitAt(0, 1)), kerr.GroupIDNotFound)
	m.pin(kmsg.OffsetCommit, 8)
	wantCode(t, "OffsetCommit v8", m.commit(tp, commitAt(0, 1)), kerr.IllegalGeneration)
	g.wantCommits(tp, noCommit(0))
}

func TestCommitMetadata(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(3), c.newGroup()
	m := g.newMember()
	longest := commit{1, 1, -1, strings.Repeat("m", 4096)}
	req := m.commitRequest(tp, commitAt(0, 1), longest, commit{2, 1, -1, longest.Metadata + "m"})
	req.Topics[0].Partitions[0].Metadata = nil
	codes := map[int32]int16{}
	for _, reply := range only(t, call(m.conn, req).Topics).Partitions {
		codes[reply.Partition] = reply.ErrorCode
	}
	wantEqual(t, "codes", codes, map[int32]int16{0: 0, 1: 0, 2: kerr.OffsetMetadataTooLarge.Code})
	g.wantCommits(tp, commitAt(0, 1), longest, noCommit(2))
}

func TestPipelinedCommitsApplyInOrder(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newMember()
	var replies []func() *kmsg.OffsetCommitResponse
	for _, offset := range slices.Backward([]int64{1, 2, 3, 4, 5, 6, 7, 8}) {
		replies = append(replies, send(m.conn, m.commitRequest(tp, commitAt(0, offset))))
	}
	for _, receive := range replies {
		wantCode(t, "OffsetCommit", receive().Topics[0].Partitions[0].ErrorCode, nil)
	}
	g.wantCommits(tp, commitAt(0, 1))
}

// offsets.retention.minutes cannot go below a minute, but up to v4 a commit can
// bring a retention of its own.
func TestOnlySubscribedTopicsOfALiveGroupOutlastRetention(t *testing.T) {
	c := singleNode(t, map[string]string{"group.initial.rebalance.delay.ms": "0", "offsets.retention.check.interval.ms": "200"})
	subscribed, abandoned, g := c.newTopic(1), c.newTopic(1), c.newGroup()
	m := g.newMember(subscribed.name)
	// Kafka's sweep would take a group that has only handed out a member id.
	m.pin(kmsg.JoinGroup, 3).pin(kmsg.OffsetCommit, 4)
	g.stabilize(m)
	for _, tp := range []topic{subscribed, abandoned} {
		req := m.commitRequest(tp, commitAt(0, 1))
		req.RetentionTimeMillis = 1
		wantCode(t, "OffsetCommit", m.sendCommit(req), nil)
	}
	eventually(t, func() error { return g.commitsDiffer(abandoned, noCommit(0)) })
	g.wantCommits(subscribed, commitAt(0, 1))

	wantCode(t, "LeaveGroup", m.leave(), nil)
	eventually(t, func() error { return g.commitsDiffer(subscribed, noCommit(0)) })
	g.awaitState("Dead")
}
