package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// group makes the requests that are the same under both group protocols.
type group struct {
	logs
	id string
}

func (s *side) newGroup() group { return group{s.newLogs(), s.name("g")} }

// anyID is now and then that of a group that does not exist.
func (g group) anyID() string {
	if g.oneIn(10) {
		return pick(g.side, g.name("unknown"), "")
	}
	return g.id
}

func (g group) metadata() *string {
	return pick(g.side, nil, new(""), new("note"), new("note"), new("note"), new(strings.Repeat("m", 5000)))
}

func (g group) commit(note, member string, instance *string, generation int32) {
	tp, partition := g.anywhere()
	offset := kmsg.OffsetCommitRequestTopicPartition{
		Partition: partition, Offset: g.Int64N(100) - 2, LeaderEpoch: pick(g.side, -1, g.firstEpoch+3), Metadata: g.metadata(),
	}
	if generation < 0 && !g.exists() {
		offset.Metadata = nil
	}
	ask(g.side, note, &kmsg.OffsetCommitRequest{
		Group: g.id, MemberID: member, InstanceID: instance, Generation: generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: tp.name, TopicID: tp.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{offset}}},
	})
}

func (g group) commitFromOutside() { g.commit("from outside", "", nil, -1) }

// exists guards the refusals that would leave Kafka with a group that some requests find and others do not.
func (g group) exists() bool {
	return slices.ContainsFunc(peek(g.side, &kmsg.ListGroupsRequest{}).Groups, func(listed kmsg.ListGroupsResponseGroup) bool { return listed.Group == g.id })
}

func (g group) fetchOffsets() { g.fetchOffsetsAs(nil, -1) }

func (g group) fetchOffsetsAs(member *string, epoch int32) {
	id, within := g.anyID(), from(2)
	req := &kmsg.OffsetFetchRequest{Group: id, RequireStable: g.oneIn(2), Groups: []kmsg.OffsetFetchRequestGroup{{Group: id, MemberID: member, MemberEpoch: epoch}}}
	if g.oneIn(2) {
		tp, partition := g.anywhere()
		within, req.Topics = from(1), []kmsg.OffsetFetchRequestTopic{{Topic: tp.name, Partitions: []int32{partition}}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: tp.name, TopicID: tp.id, Partitions: []int32{partition}}}
	}
	askAt(g.side, within, "", req)
}

func (g group) deleteOffset() {
	tp, partition := g.anywhere()
	ask(g.side, "", &kmsg.OffsetDeleteRequest{
		Group: g.anyID(), Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: tp.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}}},
	})
}

func (g group) delete() { ask(g.side, "", &kmsg.DeleteGroupsRequest{Groups: []string{g.anyID()}}) }

func (g group) describe() {
	if g.oneIn(2) {
		ask(g.side, "", &kmsg.DescribeGroupsRequest{Groups: []string{g.anyID()}, IncludeAuthorizedOperations: g.oneIn(2)})
	} else {
		ask(g.side, "", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{g.anyID()}, IncludeAuthorizedOperations: g.oneIn(2)})
	}
}

func (g group) list() {
	reply := ask(g.side, "", &kmsg.ListGroupsRequest{
		StatesFilter: pick(g.side, nil, nil, []string{"stable"}, []string{"Empty", "Reconciling"}),
		TypesFilter:  pick(g.side, nil, nil, []string{"classic"}, []string{"Consumer"}),
	})
	reply.Groups = slices.DeleteFunc(reply.Groups, func(listed kmsg.ListGroupsResponseGroup) bool { return listed.Group != g.id })
	g.amend(reply)
}
