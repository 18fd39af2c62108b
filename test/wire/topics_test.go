package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func exerciseCreateTopics(t *testing.T, c cluster, version int16) {
	node := c.dial().pin(kmsg.CreateTopics, version)
	spec := topicSpec(target.UniqueName(t), 2, 1, "retention.ms=123456")
	created := node.createTopic(spec)
	wantCode(t, "CreateTopics", created.ErrorCode, nil)
	atOnce(t, func() error { return differs("partitions", len(node.describeTopic(spec.Topic).Partitions), 2) })
	if version >= 5 {
		wantEqual(t, "partitions", created.NumPartitions, 2)
		wantEqual(t, "replication factor", created.ReplicationFactor, 1)
		echoed := map[string]setting{}
		for _, config := range created.Configs {
			if config.Value != nil {
				echoed[config.Name] = setting{*config.Value, kmsg.ConfigSource(config.Source)}
			}
		}
		wantEqual(t, "retention.ms", echoed["retention.ms"], setting{"123456", setOnTopic})
		wantEqual(t, "cleanup.policy", echoed["cleanup.policy"], setting{"delete", untouched})
	}
	if version >= 7 {
		wantEqual(t, "topic id", created.TopicID, node.describeTopic(spec.Topic).TopicID)
	}
	wantCode(t, "second CreateTopics", node.createTopic(spec).ErrorCode, kerr.TopicAlreadyExists)
}

func exerciseDeleteTopics(t *testing.T, c cluster, version int16) {
	tp, node := c.newTopic(1), c.dial().pin(kmsg.DeleteTopics, version)
	deleted := node.deleteTopic(tp.name)
	wantCode(t, "DeleteTopics", deleted.ErrorCode, nil)
	wantEqual(t, "name", deleted.Topic, &tp.name)
	c.wantAbsent(tp.name)
	wantCode(t, "second DeleteTopics", node.deleteTopic(tp.name).ErrorCode, kerr.UnknownTopicOrPartition)
}

func exerciseCreatePartitions(t *testing.T, c cluster, version int16) {
	tp, node := c.newTopic(1), c.dial().pin(kmsg.CreatePartitions, version)
	wantCode(t, "CreatePartitions", only(t, call(node, createPartitionsRequest(tp.name, 3)).Topics).ErrorCode, nil)
	tp.wantUsable(3)
}

func TestAnyNodeTakesAdminRequestsAndTheyHoldAtOnce(t *testing.T) {
	c := parallel(t)
	for _, node := range c.dialEach() {
		created := node.createTopic(topicSpec(target.UniqueName(t), 3, int16(len(c.brokers))))
		wantCode(t, "CreateTopics", created.ErrorCode, nil)
		tp := topic{c, created.Topic, created.TopicID}
		tp.wantUsable(3)
		tp.leader(2).wantStored(tp, 2, batchOf("kept"), 0)

		wantCode(t, "CreatePartitions", only(t, call(node, createPartitionsRequest(tp.name, 6)).Topics).ErrorCode, nil)
		tp.wantUsable(6)
		tp.leader(5).wantStored(tp, 5, batchOf("new"), 0)
		tp.leader(2).wantValues(tp, 2, "kept")

		wantCode(t, "DeleteTopics", node.deleteTopic(tp.name).ErrorCode, nil)
		c.wantAbsent(tp.name)
	}
}

func TestLeadersAreSpreadEvenly(t *testing.T) {
	c := parallel(t)
	partitions := int32(2 * len(c.brokers))
	created := c.dial().createTopic(topicSpec(target.UniqueName(t), partitions, int16(len(c.brokers))))
	tp := topic{c, created.Topic, created.TopicID}
	tp.wantUsable(partitions)
	led := map[int32]int{}
	for partition := range partitions {
		led[tp.partition(partition).Leader]++
	}
	for _, node := range c.nodeIDs() {
		wantEqual(t, fmt.Sprint("partitions led by node ", node), led[node], 2)
	}
}

// Under Raft two replicas survive no failure, so splav makes them three. Its
// default is three as well, where Kafka's is a setting.
func TestReplicationFactorOfTwoBecomesThreeOnSplav(t *testing.T) {
	c := parallel(t)
	if len(c.brokers) < 3 {
		t.Skip("needs three nodes")
	}
	factors := map[int16]int16{1: 1, 2: 3, 3: 3, -1: 3}
	if target.IsKafka() {
		factors = map[int16]int16{1: 1, 2: 2, 3: 3}
	}
	for asked, want := range factors {
		created := c.dial().createTopic(topicSpec(target.UniqueName(t), -1, asked))
		wantEqual(t, fmt.Sprint("factor replied for ", asked), created.ReplicationFactor, want)
		tp := topic{c, created.Topic, created.TopicID}
		tp.wantUsable(1)
		wantEqual(t, "replicas", len(tp.partition(0).Replicas), int(want))
	}

	explicit := assigned(target.UniqueName(t), map[int32][]int32{0: {c.nodeIDs()[2], c.nodeIDs()[0]}})
	tp := topic{c, explicit.Topic, c.dial().createTopic(explicit).TopicID}
	tp.wantUsable(1)
	wantEqual(t, "explicit replicas", tp.partition(0).Replicas, explicit.ReplicaAssignment[0].Replicas)
}

func assigned(name string, replicas map[int32][]int32) kmsg.CreateTopicsRequestTopic {
	spec := topicSpec(name, -1, -1)
	for partition, nodes := range replicas {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: nodes})
	}
	return spec
}

func TestTopicNames(t *testing.T) {
	c := parallel(t)
	node := c.dial()
	for _, name := range []string{"", ".", "..", "../up", "a/b", "a b", "a\x00", "naïve", "a:b", strings.Repeat("x", 250)} {
		created := node.createTopic(topicSpec(name, 1, 1))
		wantCode(t, fmt.Sprintf("CreateTopics %q", name), created.ErrorCode, kerr.InvalidTopicException)
		wantEqual(t, fmt.Sprintf("%q is listed", name), listsTopic(call(node, kmsg.NewPtrMetadataRequest()), name), false)
	}
	base := target.UniqueName(t)
	longest := base + strings.Repeat("x", 249-len(base))
	for _, name := range []string{longest, base + ".Z_9", base + "-case", base + "-CASE"} {
		created := node.createTopic(topicSpec(name, 1, 1))
		wantCode(t, fmt.Sprintf("CreateTopics %q", name), created.ErrorCode, nil)
		tp := topic{c, name, created.TopicID}
		tp.leader(0).wantStored(tp, 0, batchOf("a"), 0)
	}
	// Kafka's metric names cannot tell a dot from an underscore.
	wantCode(t, "colliding name", node.createTopic(topicSpec(base+"_Z.9", 1, 1)).ErrorCode, kerr.InvalidTopicException)
}

func TestBadTopicsAreRefusedWithTheCause(t *testing.T) {
	c := parallel(t)
	name, first := target.UniqueName(t), c.nodeIDs()[0]
	countAndAssignment := assigned(name, map[int32][]int32{0: {first}})
	countAndAssignment.NumPartitions = 1
	nullConfig := topicSpec(name, 1, 1)
	nullConfig.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}
	for problem, bad := range map[string]struct {
		spec    kmsg.CreateTopicsRequestTopic
		want    *kerr.Error
		mention string
	}{
		"no partitions":        {topicSpec(name, 0, 1), kerr.InvalidPartitions, "partition"},
		"negative partitions":  {topicSpec(name, -2, 1), kerr.InvalidPartitions, "partition"},
		"no replicas":          {topicSpec(name, 1, 0), kerr.InvalidReplicationFactor, "replica"},
		"too many replicas":    {topicSpec(name, 1, 40), kerr.InvalidReplicationFactor, "40"},
		"unknown node":         {assigned(name, map[int32][]int32{0: {4711}}), kerr.InvalidReplicaAssignment, "4711"},
		"node named twice":     {assigned(name, map[int32][]int32{0: {first, first}}), kerr.InvalidReplicaAssignment, fmt.Sprint(first)},
		"no replicas assigned": {assigned(name, map[int32][]int32{0: {}}), kerr.InvalidReplicaAssignment, "replica"},
		"partition skipped":    {assigned(name, map[int32][]int32{0: {first}, 2: {first}}), kerr.InvalidReplicaAssignment, "partition"},
		"count and assignment": {countAndAssignment, kerr.InvalidRequest, "assignment"},
		"unknown config":       {topicSpec(name, 1, 1, "retension.ms=1"), kerr.InvalidConfig, "retension.ms"},
		"not a number":         {topicSpec(name, 1, 1, "retention.ms=soon"), kerr.InvalidConfig, "retention.ms"},
		"below the minimum":    {topicSpec(name, 1, 1, "min.insync.replicas=0"), kerr.InvalidConfig, "min.insync.replicas"},
		"beyond an int":        {topicSpec(name, 1, 1, "max.message.bytes=9999999999"), kerr.InvalidConfig, "max.message.bytes"},
		"unknown policy":       {topicSpec(name, 1, 1, "cleanup.policy=shred"), kerr.InvalidConfig, "cleanup.policy"},
		"unknown codec":        {topicSpec(name, 1, 1, "compression.type=zip"), kerr.InvalidConfig, "compression.type"},
		"null config":          {nullConfig, kerr.InvalidConfig, "retention.ms"},
	} {
		c.run(problem, func(t *testing.T, c cluster) {
			reply := c.dial().createTopic(bad.spec)
			wantCode(t, "CreateTopics", reply.ErrorCode, bad.want)
			if reply.ErrorMessage == nil {
				t.Fatal("the refusal has no message")
			}
			if !strings.Contains(strings.ToLower(*reply.ErrorMessage), bad.mention) {
				t.Errorf("the message %q does not mention %q", *reply.ErrorMessage, bad.mention)
			}
			c.wantAbsent(name)
		})
	}
}

func TestTopicsOfOneRequestFailIndependently(t *testing.T) {
	c := parallel(t)
	good, twice := target.UniqueName(t), target.UniqueName(t)
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topicSpec(twice, 1, 1), topicSpec("bad name", 1, 1), topicSpec(good, 1, 1), topicSpec(twice, 2, 1))
	codes := map[string]int16{}
	for _, reply := range call(c.dial(), req).Topics {
		codes[reply.Topic] = reply.ErrorCode
	}
	wantEqual(t, "codes", codes, map[string]int16{good: 0, twice: kerr.InvalidRequest.Code, "bad name": kerr.InvalidTopicException.Code})
	c.wantAbsent(twice)
}

func TestValidateOnlyChangesNothing(t *testing.T) {
	c := parallel(t)
	tp, node, name := c.newTopic(1), c.dial(), target.UniqueName(t)
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics, create.ValidateOnly = append(create.Topics, topicSpec(name, 1, 1)), true
	wantCode(t, "CreateTopics", only(t, call(node, create).Topics).ErrorCode, nil)
	grow := createPartitionsRequest(tp.name, 2)
	grow.ValidateOnly = true
	wantCode(t, "CreatePartitions", only(t, call(node, grow).Topics).ErrorCode, nil)

	// Once a later change has reached every node, an earlier one would have too.
	c.newTopic(1)
	c.wantAbsent(name)
	tp.wantUsable(1)
}

func TestBadCreatePartitions(t *testing.T) {
	c := parallel(t)
	tp, node := c.newTopic(2), c.dial()
	grow := func(name string, count int32, replicas ...[]int32) int16 {
		req := createPartitionsRequest(name, count)
		for _, nodes := range replicas {
			req.Topics[0].Assignment = append(req.Topics[0].Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: nodes})
		}
		return only(t, call(node, req).Topics).ErrorCode
	}
	wantCode(t, "fewer", grow(tp.name, 1), kerr.InvalidPartitions)
	wantCode(t, "as many", grow(tp.name, 2), kerr.InvalidPartitions)
	wantCode(t, "unknown topic", grow(c.unknown().name, 3), kerr.UnknownTopicOrPartition)
	wantCode(t, "too few assignments", grow(tp.name, 4, c.nodeIDs()), kerr.InvalidReplicaAssignment)
	wantCode(t, "unknown node", grow(tp.name, 3, append(c.nodeIDs()[1:], 4711)), kerr.InvalidReplicaAssignment)
	tp.wantUsable(2)
}

func TestRecreatedTopicIsAnotherTopic(t *testing.T) {
	c := parallel(t)
	old, node, g := c.newTopic(1), c.dial(), c.newGroup()
	p := node.newProducer()
	old.leader(0).wantStored(old, 0, batchOf("old", "old").from(p, 0), 0)
	wantCode(t, "OffsetCommit", g.newMember().commit(old, commitAt(0, 2)), nil)

	byID := kmsg.NewPtrDeleteTopicsRequest()
	byID.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: old.id}}
	wantCode(t, "DeleteTopics by id", only(t, call(node, byID).Topics).ErrorCode, nil)
	tp := topic{c, old.name, node.createTopic(topicSpec(old.name, 1, int16(len(c.brokers)))).TopicID}
	if tp.id == old.id {
		t.Fatal("the topic id was used again")
	}
	tp.wantUsable(1)
	wantCode(t, "DeleteTopics by the old id", only(t, call(node, byID).Topics).ErrorCode, kerr.UnknownTopicID)

	leader := tp.leader(0)
	leader.wantValues(tp, 0)
	wantCode(t, "Fetch by the old id", leader.fetch(old, 0, 0).ErrorCode, kerr.UnknownTopicID)
	leader.wantRefusal(leader.produce(old, 0, batchOf("stale")), kerr.UnknownTopicID)
	leader.wantStored(tp, 0, batchOf("new", "new").from(p, 0), 0)
	leader.wantValues(tp, 0, "new", "new")
	// An inherited commit would make the group skip the new topic's records.
	atOnce(t, func() error { return g.commitsDiffer(tp, noCommit(0)) })
}
