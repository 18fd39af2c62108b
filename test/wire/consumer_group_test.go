package wire

import (
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func wantMessage[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(kmsg.Tags{}), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func exerciseConsumerGroupHeartbeat(t *testing.T, c cluster, version int16) {
	tp, g := c.newTopic(2), c.newGroup()
	m := g.newConsumer(tp.name)
	if m.pin(kmsg.ConsumerGroupHeartbeat, version); version == 0 {
		m.id = ""
	}
	g.converge(2, m)
	wantEqual(t, "epoch", m.generation, 2)
	wantMessage(t, "quiet reply", m.quietBeat(m.generation), &kmsg.ConsumerGroupHeartbeatResponse{
		Version: version, MemberID: &m.id, MemberEpoch: 2, HeartbeatIntervalMillis: 5000,
	})
	wantMessage(t, "reply to leaving", m.quietBeat(-1), &kmsg.ConsumerGroupHeartbeatResponse{Version: version, MemberID: &m.id, MemberEpoch: -1})
	described := g.describeConsumers()
	wantEqual(t, "state", described.State, "Empty")
	wantEqual(t, "epochs", []int32{described.Epoch, described.AssignmentEpoch}, []int32{3, 3})
}

func exerciseConsumerGroupDescribe(t *testing.T, c cluster, version int16) {
	tp, g := c.newTopic(1), c.newGroup()
	g.pin(kmsg.ConsumerGroupDescribe, version)
	wantCode(t, "a missing group", g.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
	m := g.newConsumer(tp.name)
	g.converge(1, m)

	assignment := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: tp.id, Topic: tp.name, Partitions: []int32{0}}}}
	want := kmsg.NewConsumerGroupDescribeResponseGroup()
	want.Group, want.State, want.Epoch, want.AssignmentEpoch, want.AssignorName = g.name, "Stable", 2, 2, "uniform"
	want.Members = []kmsg.ConsumerGroupDescribeResponseGroupMember{{
		MemberID: m.id, MemberEpoch: 2, ClientID: clientID, ClientHost: "/127.0.0.1", SubscribedTopics: []string{tp.name},
		SubscribedTopicRegex: new(""), Assignment: assignment, TargetAssignment: assignment, MemberType: []int8{-1, 1}[version],
	}}
	wantMessage(t, "description", g.describeConsumers(), want)
	wantCode(t, "the empty id", group{conn: g.conn}.describeConsumers().ErrorCode, kerr.InvalidGroupID)
}

func TestBadConsumerHeartbeats(t *testing.T) {
	type heartbeat = kmsg.ConsumerGroupHeartbeatRequest
	g := parallel(t).newGroup()
	m := g.newConsumer("orders")
	for name, test := range map[string]struct {
		spoil func(*heartbeat)
		want  *kerr.Error
	}{
		"no group id":           {func(r *heartbeat) { r.Group = "" }, kerr.InvalidRequest},
		"no member id":          {func(r *heartbeat) { r.MemberID = "" }, kerr.InvalidRequest},
		"empty instance id":     {func(r *heartbeat) { r.InstanceID = new("") }, kerr.InvalidRequest},
		"empty rack":            {func(r *heartbeat) { r.RackID = new("") }, kerr.InvalidRequest},
		"no rebalance time-out": {func(r *heartbeat) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"null partitions":       {func(r *heartbeat) { r.Topics = nil }, kerr.InvalidRequest},
		"no subscription":       {func(r *heartbeat) { r.SubscribedTopicNames = nil }, kerr.InvalidRequest},
		"dynamic pause":         {func(r *heartbeat) { r.MemberEpoch = -2 }, kerr.InvalidRequest},
		"epoch below -2":        {func(r *heartbeat) { r.MemberEpoch = -3 }, kerr.InvalidRequest},
		"unknown assignor":      {func(r *heartbeat) { r.ServerAssignor = new("sticky") }, kerr.UnsupportedAssignor},
		"bad expression":        {func(r *heartbeat) { r.SubscribedTopicRegex = new("[") }, kerr.InvalidRegularExpression},
		"staying in no group":   {func(r *heartbeat) { r.MemberEpoch = 5 }, kerr.GroupIDNotFound},
		"leaving no group":      {func(r *heartbeat) { r.MemberEpoch = -1 }, kerr.GroupIDNotFound},
	} {
		req := m.beatRequest()
		test.spoil(req)
		wantCode(t, name, call(m.conn, req).ErrorCode, test.want)
	}
	wantCode(t, "the group", g.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
}

func TestPartitionsMoveOnlyOnceRevoked(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(4), c.newGroup()
	a, b := g.newConsumer(tp.name), g.newConsumer(tp.name)
	g.converge(4, a)
	first := a.generation
	wantCode(t, "OffsetCommit", a.commit(tp, commitAt(0, 1)), nil)

	b.beat()
	a.beatUntil(tp, 2)
	b.beat()
	kept := a.partitions(tp)[0]
	lost := int32(slices.IndexFunc([]int32{0, 1, 2, 3}, func(p int32) bool { return !slices.Contains(a.partitions(tp), p) }))
	wantEqual(t, "epoch while revoking", a.generation, first)
	wantEqual(t, "the newcomer's partitions", b.partitions(tp), nil)
	wantEqual(t, "state", g.describeConsumers().State, "Reconciling")
	wantCode(t, "a commit of what is being revoked", a.commit(tp, commitAt(lost, 2)), nil)

	g.converge(4, a, b)
	second := a.generation
	wantEqual(t, "the newcomer's share", len(b.partitions(tp)), 2)
	wantCode(t, "a fetch at the new epoch", a.fetchCode(second), nil)
	wantCode(t, "a fetch at the old epoch", a.fetchCode(first), kerr.StaleMemberEpoch)
	a.generation = first
	wantCode(t, "a late commit of a kept partition", a.commit(tp, commitAt(kept, 3)), nil)
	wantCode(t, "a late commit of a lost partition", a.commit(tp, commitAt(lost, 3)), kerr.StaleMemberEpoch)
	wantCode(t, "the old epoch, owning who knows what", a.quietBeat(first).ErrorCode, kerr.FencedMemberEpoch)
	a.beat()
	wantEqual(t, "epoch after a lost reply", a.generation, second)

	a.generation++
	wantCode(t, "a commit from the future", a.commit(tp, commitAt(kept, 4)), kerr.StaleMemberEpoch)
	wantCode(t, "a heartbeat from the future", call(a.conn, a.beatRequest()).ErrorCode, kerr.FencedMemberEpoch)
	a.generation, a.owned = 0, nil
	g.converge(4, a, b)

	b.pin(kmsg.OffsetCommit, 8)
	wantCode(t, "a commit at version 8", b.commit(tp, commitAt(lost, 5)), kerr.UnsupportedVersion)
	stranger := g.newConsumer()
	wantCode(t, "a stranger's heartbeat", stranger.quietBeat(second).ErrorCode, kerr.UnknownMemberID)
	wantCode(t, "a stranger's fetch", stranger.fetchCode(second), kerr.UnknownMemberID)
	wantCode(t, "a tool's commit", g.newMember().commit(tp, commitAt(0, 6)), kerr.UnknownMemberID)
}

func TestAConsumerThatDoesNotRevokeInTimeIsEvicted(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(2), c.newGroup()
	slow, b := g.newConsumer(tp.name), g.newConsumer(tp.name)
	slow.rebalanceMillis = 300
	g.converge(2, slow)
	b.beat()
	slow.beatUntil(tp, 1)
	b.beatUntil(tp, 2)
	wantCode(t, "its heartbeat", slow.quietBeat(slow.generation).ErrorCode, kerr.UnknownMemberID)
	wantCode(t, "its commit", slow.commit(tp, commitAt(0, 1)), kerr.UnknownMemberID)
}

func TestAGroupsOwnTimeOutsAreInForce(t *testing.T) {
	c := singleNode(t, map[string]string{
		"group.consumer.session.timeout.ms":        "60000", // outlasts patience
		"group.consumer.min.session.timeout.ms":    "500",
		"group.consumer.min.heartbeat.interval.ms": "100",
	})
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newConsumer(tp.name)
	g.converge(1, m)
	g.alter(kmsg.ConfigResourceTypeGroupConfig, g.name, "consumer.session.timeout.ms=500", "consumer.heartbeat.interval.ms=123")
	atOnce(t, func() error { return differs("interval", m.quietBeat(m.generation).HeartbeatIntervalMillis, 123) })
	eventually(t, func() error { return differs("state", g.describeConsumers().State, "Empty") })
}

func TestOffsetsInATransactionAreFencedByTheMemberEpoch(t *testing.T) {
	c := parallel(t)
	tp, g, x := c.newTopic(1), c.newGroup(), c.newTransactor(false, patience)
	m := g.newConsumer(tp.name)
	g.converge(1, m)
	wantCode(t, "AddOffsetsToTxn", x.addOffsets(g), nil)
	wantCode(t, "a stranger", x.tryOffset(g, "stranger", m.generation, tp, 1), kerr.UnknownMemberID)
	wantCode(t, "before it had the partition", x.tryOffset(g, m.id, m.generation-1, tp, 2), kerr.IllegalGeneration)
	wantCode(t, "a producer that names no member", x.tryOffset(g, "", -1, tp, 3), nil)
	wantCode(t, "the member", x.tryOffset(g, m.id, m.generation, tp, 4), nil)
	x.finish(true)
	g.awaitStableOffset(tp, 4)
}

func TestRangeAssignorGivesEqualPartitionsOfEachTopic(t *testing.T) {
	c := parallel(t)
	left, right, g := c.newTopic(3), c.newTopic(3), c.newGroup()
	a, b := g.newConsumer(left.name, right.name), g.newConsumer(left.name, right.name)
	a.instance, b.instance, a.assignor = new("a"), new("b"), new("range")
	g.converge(6, b, a)
	wantEqual(t, "assignor", g.describeConsumers().AssignorName, "range")
	for _, tp := range []topic{left, right} {
		wantEqual(t, "ranges", [][]int32{a.partitions(tp), b.partitions(tp)}, [][]int32{{0, 1}, {2}})
	}
}

func TestRegularExpressionFollowsTopics(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(1), c.newGroup()
	m := g.newConsumer()
	m.regex = new(regexp.QuoteMeta(tp.name) + `(-\d)?`)
	g.converge(1, m)
	admin := c.dial()
	wantCode(t, "CreateTopics", admin.createTopic(topicSpec(tp.name+"-matched-in-part", 5, 1)).ErrorCode, nil)
	wantCode(t, "CreateTopics", admin.createTopic(topicSpec(tp.name+"-1", 2, 1)).ErrorCode, nil)
	g.converge(3, m)
	wantCode(t, "CreatePartitions", only(t, call(admin, createPartitionsRequest(tp.name+"-1", 3)).Topics).ErrorCode, nil)
	g.converge(4, m)
	wantCode(t, "DeleteTopics", admin.deleteTopic(tp.name+"-1").ErrorCode, nil)
	g.converge(1, m)
	m.regex = new("")
	g.converge(0, m)
}

func TestStaticConsumerRestartsWithoutARebalance(t *testing.T) {
	c := parallel(t)
	tp, g := c.newTopic(4), c.newGroup()
	old, other, next := g.newConsumer(tp.name), g.newConsumer(tp.name), g.newConsumer(tp.name)
	old.instance, next.instance = new("static"), new("static")
	g.converge(4, old, other)
	wantCode(t, "a second process", call(next.conn, next.beatRequest()).ErrorCode, kerr.UnreleasedInstanceID)

	wantEqual(t, "epoch on pausing", old.quietBeat(-2).MemberEpoch, -2)
	next.beat()
	wantEqual(t, "partitions", next.partitions(tp), old.partitions(tp))
	wantEqual(t, "epochs", []int32{next.generation, g.describeConsumers().Epoch}, []int32{old.generation, old.generation})
	wantCode(t, "the old process", old.quietBeat(old.generation).ErrorCode, kerr.FencedInstanceID)

	next.id = ""
	wantCode(t, "an operator's removal", next.leave(), nil)
	g.converge(4, other)
}

func TestAdministeringAConsumerGroup(t *testing.T) {
	c := parallel(t)
	read, unread, g := c.newTopic(1), c.newTopic(1), c.newGroup()
	m := g.newConsumer(read.name)
	g.converge(1, m)
	for _, tp := range []topic{read, unread} {
		wantCode(t, "OffsetCommit", m.commit(tp, commitAt(0, 7)), nil)
	}
	listed, _ := g.list(&kmsg.ListGroupsRequest{TypesFilter: []string{"Consumer"}, StatesFilter: []string{"stable"}})
	wantEqual(t, "listing", []string{listed.GroupType, listed.ProtocolType, listed.GroupState}, []string{"consumer", "consumer", "Stable"})
	_, found := g.list(&kmsg.ListGroupsRequest{TypesFilter: []string{"classic"}})
	wantEqual(t, "listed as classic", found, false)
	wantCode(t, "DescribeGroups", g.describe().ErrorCode, kerr.GroupIDNotFound)
	wantCode(t, "DeleteGroups", g.delete(), kerr.NonEmptyGroup)
	wantCode(t, "OffsetDelete of a subscribed topic", g.deleteOffset(read, 0), kerr.GroupSubscribedToTopic)
	wantCode(t, "OffsetDelete", g.deleteOffset(unread, 0), nil)

	wantCode(t, "leaving", m.quietBeat(-1).ErrorCode, nil)
	wantCode(t, "a tool's commit", g.newMember().commit(read, commitAt(0, 3)), nil)
	g.wantCommits(read, commitAt(0, 3))
	wantCode(t, "DeleteGroups", g.delete(), nil)
	g.wantCommits(read, noCommit(0))
	wantCode(t, "ConsumerGroupDescribe", g.describeConsumers().ErrorCode, kerr.GroupIDNotFound)
}

func consumerGroupSurvivesItsCoordinator(t *testing.T, s stoppable) {
	tp, g := s.newTopic(2), s.newGroup()
	s.revive() // The offsets topic may be new.
	g = s.group(g.name)
	members := []*consumer{g.newConsumer(tp.name), g.newConsumer(tp.name), g.newConsumer(tp.name)}
	for count := range members {
		g.converge(2, members[:count+1]...)
	}
	before := g.describeConsumers()

	g = s.kill(g.coordinator).group(g.name)
	atOnce(t, func() error { return differs("description", g.describeConsumers().State, "Stable") })
	for _, m := range members {
		m.conn = g.newMember().conn
		owned := m.partitions(tp)
		wantCode(t, "OffsetFetch", m.fetchCode(m.generation), nil)
		m.beat()
		wantEqual(t, "epoch", m.generation, before.Epoch)
		wantEqual(t, "partitions", m.partitions(tp), owned)
	}
}
