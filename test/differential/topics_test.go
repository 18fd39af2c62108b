package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const timeoutMillis = 30_000

// topic carries a name and an id, so that a request for it can be sent at any version.
type topic struct {
	name string
	id   [16]byte
}

func (s *side) unknownTopic() topic { return topic{s.name("unknown"), [16]byte{0xde, 0xad, 15: 1}} }

// topicSpec takes each config as name=value.
func topicSpec(name string, partitions int32, configs ...string) kmsg.CreateTopicsRequestTopic {
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return spec
}

func (s *side) newTopic(suffix string, partitions int32, configs ...string) topic {
	created := s.create(topicSpec(s.name(suffix), partitions, configs...))
	s.meet(s.unknownTopic().id)
	s.meet(created.id)
	s.settle()
	described := peek(s, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &created.name}}}).Topics[0]
	s.check(kerr.ErrorForCode(described.ErrorCode))
	s.firstEpoch = described.Partitions[0].LeaderEpoch
	return created
}

func (s *side) create(spec kmsg.CreateTopicsRequestTopic) topic {
	created := peek(s, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: timeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{spec}}).Topics[0]
	s.check(kerr.ErrorForCode(created.ErrorCode))
	s.created = append(s.created, spec.Topic)
	return topic{spec.Topic, created.TopicID}
}

// meet numbers a topic id now. In a reply, the order of topics is the server's choice.
func (s *side) meet(id [16]byte) [16]byte {
	s.alias("topic", fmt.Sprint(id))
	return id
}

// settle waits until Kafka's broker has acted on all that its controller has
// acknowledged. splav gets no such time. The broker shows a change before it has
// finished acting on it, but finishes before it shows the next.
func (s *side) settle() {
	if !s.isKafka {
		return
	}
	marker := s.name("marker")
	if s.settled == 0 {
		s.create(topicSpec(marker, 1))
	}
	for range 2 {
		s.settled++
		value := fmt.Sprint(s.settled)
		peek(s, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: marker,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: &value}},
		}}})
		s.await("Kafka's broker to follow its controller", func() bool {
			configs := peek(s, &kmsg.DescribeConfigsRequest{Version: 1, Resources: []kmsg.DescribeConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: marker, ConfigNames: []string{"retention.ms"},
			}}}).Resources[0].Configs
			return len(configs) == 1 && *configs[0].Value == value
		})
	}
}

func topicScript(s *side) {
	s.newTopic("a", 2)
	s.created = append(s.created, s.name("b"), s.name("c.d"), s.name("c_d"))
	name := func() string {
		if s.oneIn(8) {
			return pick(s, "", ".", "no spaces", strings.Repeat("n", 250))
		}
		return s.name(pick(s, "a", "a", "b", "b", "c.d", "c_d"))
	}
	idOf := func(name string) [16]byte {
		if id := peek(s, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).Topics[0].TopicID; id != [16]byte{} {
			return s.meet(id)
		}
		return s.unknownTopic().id
	}
	create := func() {
		req := &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis, ValidateOnly: s.oneIn(5)}
		for range pick(s, 1, 1, 2) {
			spec := topicSpec(name(), pick[int32](s, 1, 1, 3, 3, -1, -1, 0, -2))
			spec.ReplicationFactor = pick[int16](s, 1, 1, 1, 1, -1, -1, 0, 2)
			if s.oneIn(3) {
				spec.Configs = topicSpec("", 0, pick(s, topicConfigs...)).Configs
			}
			if s.oneIn(5) {
				spec.NumPartitions, spec.ReplicationFactor = pick[int32](s, -1, -1, -1, 1), -1
				spec.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{
					{Partition: pick[int32](s, 0, 0, 0, 1), Replicas: pick(s, []int32{1}, []int32{1}, []int32{1, 1}, []int32{9}, nil)},
				}
			}
			req.Topics = append(req.Topics, spec)
		}
		ask(s, "", req)
		s.settle()
		for _, spec := range req.Topics {
			idOf(spec.Topic)
		}
	}
	grow := func() {
		req := &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, ValidateOnly: s.oneIn(5)}
		for range pick(s, 1, 1, 2) {
			grown := kmsg.CreatePartitionsRequestTopic{Topic: name(), Count: s.Int32N(6) - 1}
			if s.oneIn(3) {
				grown.Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: pick(s, []int32{1}, []int32{1}, []int32{9}, []int32{1, 1})}}
			}
			req.Topics = append(req.Topics, grown)
		}
		ask(s, "", req)
		s.settle()
	}
	remove := func() {
		req := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis}
		for range pick(s, 1, 1, 2) {
			name := name()
			req.TopicNames = append(req.TopicNames, name)
			req.Topics = append(req.Topics, pick(s, kmsg.DeleteTopicsRequestTopic{Topic: &name}, kmsg.DeleteTopicsRequestTopic{TopicID: idOf(name)}))
		}
		note, first, last := "", req.Topics[0], req.Topics[len(req.Topics)-1]
		if req.TopicNames[0] == req.TopicNames[len(req.Topics)-1] && (first.Topic == nil) != (last.Topic == nil) {
			note = "by name and id"
		}
		ask(s, note, req)
		s.settle()
	}
	byName := func() {
		req := &kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: s.oneIn(2), IncludeClusterAuthorizedOperations: s.oneIn(2)}
		for range 1 + s.IntN(3) {
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: new(name())})
		}
		askAt(s, from(4), "by name", req) // older versions always create topics
	}
	byID := func() {
		askAt(s, from(12), "by id", &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: idOf(name())}}})
	}
	page := func() {
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: pick[int32](s, 1, 2, 2000)}
		req.Topics = []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.name(pick(s, "a", "b"))}, {Topic: s.name(pick(s, "a", "c.d"))}}
		if s.oneIn(3) {
			req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: pick(s, req.Topics[0].Topic, req.Topics[0].Topic, name()), Partition: s.Int32N(3)}
		}
		ask(s, "", req)
	}
	cluster := func() {
		ask(s, "", &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: s.oneIn(2), EndpointType: pick[int8](s, 1, 1, 2, 3)})
	}
	coordinator := func() {
		key := pick(s, s.name("key"), "")
		ask(s, "", &kmsg.FindCoordinatorRequest{CoordinatorKey: key, CoordinatorKeys: []string{key}, CoordinatorType: pick[int8](s, 0, 1)})
	}
	s.steps(25, create, create, create, grow, grow, remove, byName, byName, byID, page, cluster, coordinator)
}
