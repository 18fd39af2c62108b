package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

const (
	ofTopic = kmsg.ConfigResourceTypeTopic
	ofNode  = kmsg.ConfigResourceTypeBroker
	ofGroup = kmsg.ConfigResourceTypeGroupConfig
)

// alteration takes edits written name=value, name+=items, name-=items, or a bare name to delete.
func alteration(kind kmsg.ConfigResourceType, name string, edits ...string) kmsg.IncrementalAlterConfigsRequestResource {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, edit := range edits {
		name, value, hasValue := strings.Cut(edit, "=")
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: strings.TrimRight(name, "+-"), Value: &value}
		switch {
		case !hasValue:
			config.Op, config.Value = kmsg.IncrementalAlterConfigOpDelete, nil
		case strings.HasSuffix(name, "+"):
			config.Op = kmsg.IncrementalAlterConfigOpAppend
		case strings.HasSuffix(name, "-"):
			config.Op = kmsg.IncrementalAlterConfigOpSubtract
		}
		resource.Configs = append(resource.Configs, config)
	}
	return resource
}

func (c *conn) alterAll(validateOnly bool, resources ...kmsg.IncrementalAlterConfigsRequestResource) []kmsg.IncrementalAlterConfigsResponseResource {
	c.t.Helper()
	return call(c, &kmsg.IncrementalAlterConfigsRequest{Resources: resources, ValidateOnly: validateOnly}).Resources
}

func (c *conn) alter(kind kmsg.ConfigResourceType, name string, edits ...string) {
	c.t.Helper()
	wantCode(c.t, fmt.Sprint("altering ", edits), only(c.t, c.alterAll(false, alteration(kind, name, edits...))).ErrorCode, nil)
}

// wantSetting asks every node.
func (c cluster) wantSetting(kind kmsg.ConfigResourceType, name, config string, want setting) {
	c.t.Helper()
	for _, node := range c.dialEach() {
		atOnce(c.t, func() error { return differs(config, node.settings(kind, name, config)[config], want) })
	}
}

func exerciseAlterConfigs(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1, "retention.ms=1000", "segment.ms=2000")
	reply := call(c.dial().pin(kmsg.AlterConfigs, version), &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: ofTopic, ResourceName: tp.name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new("3000")}},
	}}})
	wantCode(t, "AlterConfigs", only(t, reply.Resources).ErrorCode, nil)
	c.wantSetting(ofTopic, tp.name, "segment.ms", setting{"3000", setOnTopic})
	c.wantSetting(ofTopic, tp.name, "retention.ms", setting{"604800000", untouched})
}

func exerciseIncrementalAlterConfigs(_ *testing.T, c cluster, version int16) {
	tp := c.newTopic(1, "retention.ms=1000", "segment.ms=2000")
	node := c.dial().pin(kmsg.IncrementalAlterConfigs, version)
	node.alter(ofTopic, tp.name, "segment.ms", "retention.bytes=-1", "cleanup.policy+=compact,delete", "no.such.config")
	c.wantSetting(ofTopic, tp.name, "cleanup.policy", setting{"delete,compact", setOnTopic})
	c.wantSetting(ofTopic, tp.name, "retention.ms", setting{"1000", setOnTopic})
	c.wantSetting(ofTopic, tp.name, "retention.bytes", setting{"-1", setOnTopic}) // equal to the default
	c.wantSetting(ofTopic, tp.name, "segment.ms", setting{"604800000", untouched})
	node.alter(ofTopic, tp.name, "cleanup.policy-=delete")
	c.wantSetting(ofTopic, tp.name, "cleanup.policy", setting{"compact", setOnTopic})
}

func exerciseListConfigResources(t *testing.T, c cluster, version int16) {
	tp, group, node := c.newTopic(1), target.UniqueName(t), c.dial().pin(kmsg.ListConfigResources, version)
	node.alter(ofGroup, group, "consumer.session.timeout.ms=50000")
	listed := func(kind kmsg.ConfigResourceType, name string, kinds ...int8) bool {
		reply := call(node, &kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
		wantCode(t, "ListConfigResources", reply.ErrorCode, nil)
		return slices.ContainsFunc(reply.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
			return r.Name == name && r.Type == int8(kind)
		})
	}
	if version == 0 { // lists client metrics subscriptions
		wantEqual(t, "resources", call(node, &kmsg.ListConfigResourcesRequest{}).ConfigResources, nil)
		return
	}
	atOnce(t, func() error {
		return differs("listed", []bool{
			listed(ofTopic, tp.name), listed(ofGroup, group), listed(ofNode, fmt.Sprint(c.dialedNode())),
			listed(ofGroup, group, int8(ofGroup)), listed(ofTopic, tp.name, int8(ofGroup)),
		}, []bool{true, true, true, true, false})
	})
	wantCode(t, "an unknown type", call(node, &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{3}}).ErrorCode, kerr.UnsupportedVersion)
}

func TestAlteredTopicConfigsAreInForce(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	leader, other := tp.leader(0), dial(t, c.brokers[len(c.brokers)-1])
	for range 3 {
		for _, step := range []struct {
			edit string
			want *kerr.Error
		}{{"max.message.bytes=10", kerr.MessageTooLarge}, {"max.message.bytes", nil}} {
			other.alter(ofTopic, tp.name, step.edit)
			atOnce(t, func() error { return codeDiffers(step.edit, leader.produce(tp, 0, batchOf("v")).ErrorCode, step.want) })
		}
	}
}

func TestRefusedAlterations(t *testing.T) {
	c := parallel(t)
	tp, node, self := c.newTopic(1), c.dial(), fmt.Sprint(c.dialedNode())
	null := alteration(ofTopic, tp.name, "retention.ms=1")
	null.Configs[0].Value = nil
	for _, test := range []struct {
		resource kmsg.IncrementalAlterConfigsRequestResource
		want     *kerr.Error
	}{
		{alteration(ofTopic, c.unknown().name, "retention.ms=1"), kerr.UnknownTopicOrPartition},
		{alteration(ofTopic, "", "retention.ms=1"), kerr.InvalidRequest},
		{alteration(ofTopic, tp.name, "segment.ms=5", "retention.ms=soon"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "retension.ms=1"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "\xff=\xfe"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "retention.ms+=1"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "cleanup.policy+=shred"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "compression.gzip.level=0"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "min.compaction.lag.ms=9", "max.compaction.lag.ms=8"), kerr.InvalidConfig},
		{alteration(ofTopic, tp.name, "segment.ms=1", "segment.ms=2"), kerr.InvalidRequest},
		{null, kerr.InvalidRequest},
		{alteration(ofNode, self, "auto.create.topics.enable=false"), kerr.InvalidRequest},
		{alteration(ofNode, "", "log.retention.hours=1"), kerr.InvalidRequest},
		{alteration(ofNode, "", "log.retention.ms=soon"), kerr.InvalidRequest},
		{alteration(ofNode, "4711", "log.retention.ms=1"), kerr.InvalidRequest},
		{alteration(ofNode, "one", "log.retention.ms=1"), kerr.InvalidRequest},
		{alteration(ofGroup, "", "consumer.session.timeout.ms=50000"), kerr.InvalidRequest},
		{alteration(ofGroup, tp.name, "consumer.session.timeout.ms=1"), kerr.InvalidConfig},
		{alteration(ofGroup, tp.name, "no.such.config=1"), kerr.InvalidConfig},
		{alteration(3, "x", "a=b"), kerr.InvalidRequest},
	} {
		got := only(t, node.alterAll(false, test.resource))
		if err := codeDiffers(fmt.Sprintf("%v %q %+v", got.ResourceType, got.ResourceName, test.resource.Configs[0].Name), got.ErrorCode, test.want); err != nil {
			t.Error(err)
		}
	}
	valid := alteration(ofTopic, tp.name, "segment.ms=5")
	for _, twice := range node.alterAll(false, valid, valid) {
		wantCode(t, "a resource named twice", twice.ErrorCode, kerr.InvalidRequest)
	}
	wantCode(t, "validating", only(t, node.alterAll(true, valid)).ErrorCode, nil)
	wantCode(t, "validating", only(t, node.alterAll(true, alteration(ofTopic, tp.name, "segment.ms=0"))).ErrorCode, kerr.InvalidConfig)
	c.wantSetting(ofTopic, tp.name, "segment.ms", setting{"604800000", untouched})
}

func TestGroupConfigs(t *testing.T) {
	c := parallel(t)
	const timeout = "consumer.session.timeout.ms"
	group := target.UniqueName(t)
	before := c.dial().settings(ofGroup, group, timeout)[timeout]
	wantEqual(t, "the default", before.Value, cmp.Or(shared.Settings["group."+timeout], "45000"))
	c.dial().alter(ofGroup, group, timeout+"=50000")
	c.wantSetting(ofGroup, group, timeout, setting{"50000", kmsg.ConfigSourceGroupConfig})
	c.dial().alter(ofGroup, group, timeout)
	c.wantSetting(ofGroup, group, timeout, before)
}

// The cluster is the test's own, as its defaults change.
func TestBrokerSettingsChangeAtRunTime(t *testing.T) {
	const (
		name, ofTopics = "message.max.bytes", "max.message.bytes"
		forAll, forOne = kmsg.ConfigSourceDynamicDefaultBrokerConfig, kmsg.ConfigSourceDynamicBrokerConfig
	)
	nodes := target.Start(t, len(parallel(t).brokers), map[string]string{name: "5000"})
	c := cluster{t, nodes.Brokers()}
	tp, own := c.newTopic(1), c.newTopic(1, ofTopics+"=5000")
	leader, id := tp.leader(0), fmt.Sprint(tp.partition(0).Leader)
	wantProduce := func(tp topic, want *kerr.Error) {
		t.Helper()
		atOnce(t, func() error {
			return codeDiffers("Produce", tp.leader(0).produce(tp, 0, batchOf(strings.Repeat("v", 2000))).ErrorCode, want)
		})
	}

	dial(t, c.brokers[len(c.brokers)-1]).alter(ofNode, "", name+"=1000")
	wantProduce(tp, kerr.MessageTooLarge)
	wantProduce(own, nil)
	c.wantSetting(ofTopic, tp.name, ofTopics, setting{"1000", forAll})
	c.wantSetting(ofNode, "", name, setting{"1000", forAll})

	leader.alter(ofNode, id, name+"=3000")
	wantProduce(tp, nil)
	described := only(t, leader.describeConfigs(ofNode, id, name).Configs)
	wantEqual(t, "read-only", described.ReadOnly, false)
	var synonyms []setting
	for _, s := range described.ConfigSynonyms {
		synonyms = append(synonyms, setting{*s.Value, s.Source})
	}
	wantEqual(t, "synonyms", synonyms, []setting{{"3000", forOne}, {"1000", forAll}, {"5000", setOnNode}, {"1048588", untouched}})
	wantEqual(t, "read-only", only(t, leader.describeConfigs(ofNode, id, "log.retention.hours").Configs).ReadOnly, true)

	leader.alter(ofNode, id, name)
	wantProduce(tp, kerr.MessageTooLarge)
	leader.alter(ofNode, "", name)
	wantProduce(tp, nil)
	c.wantSetting(ofTopic, tp.name, ofTopics, setting{"5000", setOnNode})
}
