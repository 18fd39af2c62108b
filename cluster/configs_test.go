package cluster

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/replication"
	"splav/settings"
)

func (n *testNode) set(t *testing.T, resource Resource, name, value string) error {
	return n.AlterConfigs(t.Context(), []Alteration{{Resource: resource, Edits: []settings.Edit{{Name: name, Value: value}}}}, false)[0]
}

func topicResource(name string) Resource { return Resource{kmsg.ConfigResourceTypeTopic, name} }

func TestConfigsAreInForceAtOnceAndSurviveRestarts(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), topicOf("orders", 3, 3))
		must(t, c.node(2).set(t, topicResource("orders"), "retention.bytes", "7"))
		must(t, c.node(3).set(t, GroupResource("billing\xff"), "consumer.session.timeout.ms", "50000"))
		must(t, c.node(2).set(t, NodeResource(2), "max.connections", "9"))
		must(t, c.node(1).set(t, AllNodes, "log.retention.ms", "1000"))
		check := func(partition func(*Topic, int32) settings.Topic) {
			t.Helper()
			for index := range int32(3) {
				if config := partition(topic, index); config.Retention != time.Second || config.RetentionBytes != 7 {
					t.Errorf("partition %d has %+v", index, config)
				}
			}
			for _, n := range c.nodes {
				if group, limit := n.GroupConfig("billing\xff"), n.Settings().MaxConnections; group.SessionTimeout != 50*time.Second || (limit == 9) != (n.id == 2) {
					t.Errorf("node %d has %+v and max.connections %d", n.id, group, limit)
				}
			}
		}
		check(func(topic *Topic, index int32) settings.Topic { return c.served(topic, index).Config() })
		for range 2 { // from the log, and then from a checkpoint
			c.restart(c.nodes...)
			check(func(topic *Topic, index int32) settings.Topic { return c.awaitServed(topic, index).Config() })
			time.Sleep(time.Minute)
		}
	})
}

func TestConfigsThatWouldDoHarmAreRefused(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		_, err := n.EnsureOffsetsTopic(t.Context())
		must(t, err)
		wantError(t, n.set(t, topicResource(OffsetsTopic), "cleanup.policy", "compact,delete"), kerr.InvalidConfig)
		wantError(t, n.AlterConfigs(t.Context(), []Alteration{{Resource: topicResource(OffsetsTopic), Replace: true}}, false)[0], kerr.InvalidConfig)
		must(t, n.set(t, topicResource(OffsetsTopic), "max.compaction.lag.ms", "1000"))
		wantError(t, n.set(t, AllNodes, "log.cleaner.min.compaction.lag.ms", "2000"), kerr.InvalidConfig)
		wantError(t, n.set(t, GroupResource(string(make([]byte, MaxConfiguredGroupIDSize+1))), "consumer.session.timeout.ms", "50000"), kerr.InvalidRequest)
	})
}

func TestPreferredLeaderIsElectedWithoutTheUsualDelay(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), assigned("orders", []int32{3, 1, 2}))
		p, n := topic.Partitions[0], c.node(1)
		c.powerOff(c.node(3))
		c.wantNextOffset(topic, 0)
		wantError(t, n.ElectPreferred(t.Context(), topic.Partitions)[0], kerr.PreferredLeaderNotAvailable)

		c.start(c.node(3))
		c.eventually("node 3 is in sync", func() bool { return slices.Contains(n.Leadership(p).InSync, 3) })
		began := time.Now()
		must(t, n.ElectPreferred(t.Context(), topic.Partitions)[0])
		if took := time.Since(began); took > 500*time.Millisecond {
			t.Errorf("the election took %v", took)
		}
		for _, each := range c.nodes {
			if leader := each.Leadership(p).Leader; leader != 3 {
				t.Errorf("node %d names leader %d", each.id, leader)
			}
		}
		wantError(t, n.ElectPreferred(t.Context(), topic.Partitions)[0], kerr.ElectionNotNeeded)
	})
}

func TestPartitionPlacedBeforeAWipedNodeRegistersGetsItsNewDisk(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.node(3)
		c.wipe(n)
		// Only the node's replication starts, so it is reachable and does not register.
		listener, listenErr := c.network.Listen(n.name(), "node3:9192")
		host, err := replication.Start(t.Context(), replication.Options{
			Node: n.id, Dir: "data", FS: n.fs, Listener: listener, Dial: c.network.Dialer(n.name()),
			Peers: map[int32]string{1: "node1:9192", 2: "node2:9192", 3: "node3:9192"},
		})
		must(t, errors.Join(listenErr, err))
		c.eventually("node 3 is reachable", func() bool { return c.node(1).peers.Reachable(3) && c.node(2).peers.Reachable(3) })
		topic := c.create(c.node(1), assigned("alone", []int32{3}))
		must(t, host.Close())
		c.start(n)
		c.wantNextOffset(topic, 0)
	})
}
