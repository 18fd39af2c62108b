package wire

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

const (
	setOnTopic = kmsg.ConfigSourceDynamicTopicConfig
	setOnNode  = kmsg.ConfigSourceStaticBrokerConfig
	untouched  = kmsg.ConfigSourceDefaultConfig
)

type setting struct {
	Value  string
	Source kmsg.ConfigSource
}

func (c *conn) describeConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) kmsg.DescribeConfigsResponseResource {
	c.t.Helper()
	return only(c.t, call(c, &kmsg.DescribeConfigsRequest{
		Resources:       []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}},
		IncludeSynonyms: true,
	}).Resources)
}

func (c *conn) settings(kind kmsg.ConfigResourceType, name string, configs ...string) map[string]setting {
	c.t.Helper()
	reply := c.describeConfigs(kind, name, configs...)
	wantCode(c.t, "DescribeConfigs", reply.ErrorCode, nil)
	found := map[string]setting{}
	for _, config := range reply.Configs {
		if config.Value != nil {
			found[config.Name] = setting{*config.Value, config.Source}
		}
	}
	return found
}

func exerciseDescribeConfigs(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1, "retention.ms=1000")
	node := c.dial().pin(kmsg.DescribeConfigs, version)
	config := only(t, node.describeConfigs(kmsg.ConfigResourceTypeTopic, tp.name, "retention.ms", "no.such.config").Configs)
	wantEqual(t, "retention.ms", setting{*config.Value, config.Source}, setting{"1000", setOnTopic})
	if len(config.ConfigSynonyms) == 0 || config.ConfigSynonyms[0].Source != setOnTopic {
		t.Errorf("the synonyms do not start with the topic's own value: %+v", config.ConfigSynonyms)
	}
	if version >= 3 {
		wantEqual(t, "type", config.ConfigType, kmsg.ConfigTypeLong)
	}
}

func TestTopicConfigsAndTheirSources(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1, "cleanup.policy=compact", "retention.ms=604800000", "flush.messages=5")
	for _, node := range c.dialEach() {
		got := node.settings(kmsg.ConfigResourceTypeTopic, tp.name)
		for name, want := range map[string]setting{
			"cleanup.policy":                 {"compact", setOnTopic},
			"retention.ms":                   {"604800000", setOnTopic}, // equal to the default
			"flush.messages":                 {"5", setOnTopic},
			"compression.type":               {"producer", untouched},
			"delete.retention.ms":            {"86400000", untouched},
			"max.message.bytes":              {"1048588", untouched},
			"message.timestamp.type":         {"CreateTime", untouched},
			"min.cleanable.dirty.ratio":      {"0.5", untouched},
			"retention.bytes":                {"-1", untouched},
			"segment.ms":                     {"604800000", untouched},
			"unclean.leader.election.enable": {"false", untouched},
		} {
			if err := differs(name, got[name], want); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestMinInsyncReplicasDefaultsToTheMajorityOnSplav(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1, "retention.ms=1000")
	want := fmt.Sprint(len(c.brokers)/2 + 1)
	if target.IsKafka() {
		// Kafka's default is the node's setting, whatever the topic's replicas.
		want = c.dial().settings(kmsg.ConfigResourceTypeBroker, fmt.Sprint(c.dialedNode()))["min.insync.replicas"].Value
	}
	wantEqual(t, "min.insync.replicas", c.dial().settings(kmsg.ConfigResourceTypeTopic, tp.name)["min.insync.replicas"].Value, want)
}

func TestBrokerConfigs(t *testing.T) {
	c := parallel(t)
	got := c.dial().settings(kmsg.ConfigResourceTypeBroker, fmt.Sprint(c.dialedNode()), "group.min.session.timeout.ms", "message.max.bytes")
	wantEqual(t, "settings", got, map[string]setting{
		"group.min.session.timeout.ms": {shared.Settings["group.min.session.timeout.ms"], setOnNode},
		"message.max.bytes":            {"1048588", untouched},
	})
}

func TestConfigsOfWhatDoesNotExist(t *testing.T) {
	c := parallel(t)
	node := c.dial()
	wantCode(t, "unknown topic", node.describeConfigs(kmsg.ConfigResourceTypeTopic, c.unknown().name).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "illegal topic", node.describeConfigs(kmsg.ConfigResourceTypeTopic, "a b").ErrorCode, kerr.InvalidTopicException)
	wantCode(t, "unknown node", node.describeConfigs(kmsg.ConfigResourceTypeBroker, "4711").ErrorCode, kerr.InvalidRequest)
	wantCode(t, "not a node id", node.describeConfigs(kmsg.ConfigResourceTypeBroker, "one").ErrorCode, kerr.InvalidRequest)
}
