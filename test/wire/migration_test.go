package wire

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// leadAlone has a classic member form the group and give itself an assignment.
func (m *member) leadAlone(assignment kmsg.ConsumerMemberAssignment) {
	m.t.Helper()
	m.join()
	req := m.syncRequest()
	req.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}}
	wantCode(m.t, "SyncGroup", call(m.conn, req).ErrorCode, nil)
}

// rejoinOwning is a cooperative member's join and sync. It returns the assigned partitions.
func (m *member) rejoinOwning(tp topic, owned ...int32) []int32 {
	m.t.Helper()
	m.subscription = (&kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{tp.name},
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: tp.name, Partitions: owned}},
	}).AppendTo(nil)
	var reply *kmsg.SyncGroupResponse
	eventually(m.t, func() error {
		wantEqual(m.t, "leader", m.join().LeaderID, "")
		reply = call(m.conn, m.syncRequest())
		return codeDiffers("SyncGroup", reply.ErrorCode, nil)
	})
	var assignment kmsg.ConsumerMemberAssignment
	check(m.t, assignment.ReadFrom(reply.MemberAssignment))
	if len(assignment.Topics) == 0 {
		return nil
	}
	return slices.Sorted(slices.Values(only(m.t, assignment.Topics).Partitions))
}

func TestClassicGroupIsUpgradedWithItsMembers(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(2), c.newGroup()
	old, modern := g.newMember(tp.name), g.newConsumer(tp.name)
	old.leadAlone(kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: tp.name, Partitions: []int32{0, 1}}}})
	wantCode(t, "ConsumerGroupDescribe of a classic group", g.describeConsumers().ErrorCode, kerr.GroupIDNotFound)

	eventually(t, func() error {
		modern.beat()
		return differs("state", g.describeConsumers().State, "Reconciling")
	})
	wantCode(t, "a commit in the old generation", old.commit(tp, commitAt(0, 5)), nil)
	wantCode(t, "Heartbeat", old.heartbeat(), kerr.RebalanceInProgress)
	kept := old.rejoinOwning(tp, 0, 1)
	wantEqual(t, "kept partitions", len(kept), 1)
	modern.beat()
	wantEqual(t, "partitions before the revocation", modern.partitions(tp), nil)
	wantEqual(t, "partitions after the revocation", old.rejoinOwning(tp, kept...), kept)
	g.converge(1, modern)
	wantEqual(t, "the newcomer's partition", modern.partitions(tp), []int32{1 - kept[0]})
	wantCode(t, "Heartbeat", old.heartbeat(), nil)
	for _, described := range g.describeConsumers().Members {
		wantEqual(t, "classic", described.MemberType == 0, described.MemberID == old.id)
	}

	old.generation++
	wantCode(t, "a heartbeat in another generation", old.heartbeat(), kerr.IllegalGeneration)
	wantCode(t, "a commit in another generation", old.commit(tp, commitAt(0, 6)), kerr.IllegalGeneration)
	misfit := g.newMember(tp.name)
	misfit.protocols = []string{"roundrobin"}
	wantCode(t, "a join with no common protocol", call(misfit.conn, misfit.joinRequest()).ErrorCode, kerr.InconsistentGroupProtocol)
	wantCode(t, "LeaveGroup", old.leave(), nil)
	g.converge(2, modern)
	g.wantCommits(tp, commitAt(0, 5))
}

func TestAnEmptyGroupChangesTypeAndKeepsItsOffsets(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	wantCode(t, "OffsetCommit", g.newMember().commit(tp, commitAt(0, 5)), nil)
	modern := g.newConsumer(tp.name)
	g.converge(1, modern)
	wantCode(t, "leaving", modern.quietBeat(-1).ErrorCode, nil)

	g.stabilize(g.newMember(tp.name))
	listed, _ := g.list(&kmsg.ListGroupsRequest{})
	wantEqual(t, "type", listed.GroupType, "classic")
	g.wantCommits(tp, commitAt(0, 5))
}

func TestGroupsThatCannotBeUpgradedStayAsTheyAre(t *testing.T) {
	c := parallel(t)
	for protocolType, assignment := range map[string]kmsg.ConsumerMemberAssignment{"connect": {}, "consumer": {UserData: []byte("custom")}} {
		g := c.newGroup()
		old, modern := g.newMember("orders"), g.newConsumer("orders")
		old.protocolType = protocolType
		old.leadAlone(assignment)
		wantCode(t, "ConsumerGroupHeartbeat", call(modern.conn, modern.beatRequest()).ErrorCode, kerr.GroupIDNotFound)
		wantCode(t, "Heartbeat", old.heartbeat(), nil)
		wantEqual(t, "state", g.describe().State, "Stable")
	}
}
