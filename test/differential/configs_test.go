package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Good and bad configs, as name=value.
var (
	topicConfigs = []string{
		"retention.ms=86400000", "retention.ms=-1", "retention.ms=-2", "retention.ms=soon", "retention.ms= 5000000 ", "retention.bytes=1000000",
		"cleanup.policy=compact", "cleanup.policy=delete", "cleanup.policy=compact,delete", "cleanup.policy=shred", "cleanup.policy=",
		"compression.type=zstd", "compression.type=uncompressed", "compression.type=zip", "compression.gzip.level=10",
		"max.message.bytes=2000", "max.message.bytes=-1", "message.timestamp.type=LogAppendTime", "message.timestamp.type=Never",
		"min.insync.replicas=1", "min.insync.replicas=0", "min.cleanable.dirty.ratio=0.25", "min.cleanable.dirty.ratio=2",
		"delete.retention.ms=1000", "min.compaction.lag.ms=5000", "max.compaction.lag.ms=1000", "segment.ms=600000", "segment.bytes=10",
		"segment.bytes=2097152", "unclean.leader.election.enable=false", "preallocate=maybe", "no.such.config=1",
	}
	groupConfigs = []string{
		"consumer.session.timeout.ms=50000", "consumer.session.timeout.ms=1", "consumer.heartbeat.interval.ms=6000",
		"consumer.heartbeat.interval.ms=often", "no.such.config=1",
	}
)

func configScript(s *side) {
	known := s.newTopic("t", 1, pick(s, "retention.ms=604800000", "cleanup.policy=compact"))
	resource := func() (kind kmsg.ConfigResourceType, name string, configs []string) {
		// A bad name goes with a good config: which of two faults is named is not compared.
		switch s.IntN(12) {
		case 0:
			return kmsg.ConfigResourceTypeTopic, pick(s, s.unknownTopic().name, "no spaces", ""), []string{"cleanup.policy=delete"}
		case 1, 2, 3:
			return kmsg.ConfigResourceTypeGroupConfig, s.name("g"), groupConfigs
		}
		return kmsg.ConfigResourceTypeTopic, known.name, topicConfigs
	}
	describe := func() {
		kind, name, configs := resource()
		asked := kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name}
		if s.oneIn(2) {
			config, _, _ := strings.Cut(pick(s, configs...), "=")
			asked.ConfigNames = []string{config}
		}
		ask(s, kind.String(), &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{asked}, IncludeSynonyms: s.oneIn(2)})
	}
	replace := func() {
		kind, name, configs := resource()
		altered, note := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}, kind.String()
		for range s.IntN(3) {
			config := pick(s, configs...)
			name, value, _ := strings.Cut(config, "=")
			altered.Configs, note = append(altered.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: &value}), note+" "+config
		}
		ask(s, note, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{altered}, ValidateOnly: s.oneIn(5)})
		s.settle()
	}
	edit := func() {
		kind, name, configs := resource()
		altered, note := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}, kind.String()
		for range pick(s, 1, 1, 2) {
			config, op := pick(s, configs...), pick[kmsg.IncrementalAlterConfigOp](s, 0, 0, 0, 0, 1, 2, 3)
			name, value, _ := strings.Cut(config, "=")
			altered.Configs = append(altered.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: &value})
			note += " " + op.String() + " " + config
		}
		ask(s, note, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{altered}, ValidateOnly: s.oneIn(5)})
		s.settle()
	}
	s.steps(20, describe, describe, replace, edit, edit)
}
