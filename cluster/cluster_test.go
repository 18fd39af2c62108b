package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/replication"
)

func TestNewClusterTakesAWriteWithoutWaitingForTimers(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				begun := time.Now()
				c := newTestCluster(t, size, nil)
				c.start(c.nodes...)
				for _, n := range c.nodes {
					if brokers := n.Brokers(); len(brokers) != size || brokers[0].Address != (Address{"node1", 9092}) {
						t.Fatalf("node %d lists brokers %v", n.id, brokers)
					}
				}
				last := c.nodes[size-1]
				must(t, last.AutoCreate(t.Context(), []string{"first"})[0])
				c.wantUsable("first", 1)
				_, err := last.NextProducerID(t.Context())
				must(t, err)
				topic := last.Image().Topic("first")
				must(t, appendRecord(t.Context(), c.served(topic, 0)).Err)
				if got := len(topic.Partitions[0].Replicas); got != min(size, 3) {
					t.Errorf("%d replicas by default", got)
				}
				if took := time.Since(begun); took > 500*time.Millisecond {
					t.Errorf("took %v on the bubble's clock", took)
				}
			})
		})
	}
}

func TestRestartedNodeStartsWithCurrentMetadata(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		old := c.create(c.node(1), topicOf("old", 3, 3))
		c.powerOff(c.node(3))
		must(t, c.delete(c.node(1), "old"))
		c.create(c.node(2), topicOf("new", 3, 3))
		c.wantUsable("new", 3)

		c.node(3).port = 9093
		c.start(c.node(3))
		if image := c.node(3).Image(); image.Topic("new") == nil || !image.Deleted(old.ID) {
			t.Fatalf("started with topics %v", image.Topics())
		}
		synctest.Wait()
		for _, n := range c.nodes {
			if node, _ := n.Image().Node(3); node.Port != 9093 {
				t.Errorf("node %d has node 3 as %v", n.id, node)
			}
		}
	})
}

func TestNodeDoesNotStartWithoutAMetadataMajority(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		c.powerOff(c.nodes...)
		wantError(t, c.tryStart(c.node(1)), context.DeadlineExceeded)
	})
}

func TestLateRegistrationFromAPreviousLifeIsUndone(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		previous := c.node(2).self
		previous.Port = 1
		_, err := c.node(1).ask(t.Context(), &clusterpb.Request{Register: encodeNode(previous)})
		must(t, err)
		c.eventually("the address is right again", func() bool { return slices.ContainsFunc(c.node(1).Brokers(), c.node(2).self.registeredAs) })
	})
}

func TestNodeRestartsOnAFullDisk(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		topic := c.create(n, topicOf("kept", 1, 1))
		c.wantNextOffset(topic, 0)
		space, err := n.fs.Space("data")
		must(t, err)
		c.powerOff(n)
		n.fs.SetCapacity(space.TotalBytes - space.FreeBytes)
		c.start(n)
		c.wantUsable("kept", 1)
	})
}

func TestWipedNodeRebuildsItself(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), topicOf("kept", 3, 3))
		alone := c.create(c.node(1), assigned("alone", []int32{2}))
		c.wantNextOffset(topic, 0)
		c.wantNextOffset(alone, 0)
		c.wipe(c.node(2))
		c.start(c.node(2))
		c.eventually("node 2 is in sync and leads again", func() bool {
			return len(c.node(2).Led("kept")) == 1 && len(c.node(2).peers.Leadership(metadataGroup).InSync) == 3 &&
				!slices.ContainsFunc(topic.Partitions, func(p Partition) bool { return len(c.node(2).Leadership(p).InSync) < 3 })
		})

		// Now it counts towards the majority, and new partitions avoid the shard it lost.
		c.powerOff(c.node(1))
		c.wantNextOffset(topic, 1)
		c.wantNextOffset(c.create(c.node(3), assigned("later", []int32{2})), 0)
		if l := c.node(2).Leadership(alone.Partitions[0]); l.Leader != replication.NoLeader || c.served(alone, 0) != nil {
			t.Fatalf("a partition whose only replica was lost came back: %+v", l)
		}
	})
}

func TestShardsServeAndFailOverWithoutAMetadataMajority(t *testing.T) {
	withCluster(t, 5, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), assigned("orders", []int32{3, 1, 2}, []int32{1, 2, 3}))
		c.wantNextOffset(topic, 0)
		before := c.node(2).Leadership(topic.Partitions[0])
		c.powerOff(c.nodes[2:]...)

		c.wantNextOffset(topic, 1)
		synctest.Wait()
		c.wantUsable("orders", 2)
		after := c.node(2).Leadership(topic.Partitions[0])
		if after.Epoch <= before.Epoch || !slices.Equal(after.InSync, []int32{1, 2}) || !slices.Equal(after.Offline, []int32{3}) {
			t.Errorf("leadership went from %+v to %+v", before, after)
		}
		n := c.node(2)
		if len(n.Brokers()) != 2 || n.Controller() > 2 {
			t.Errorf("brokers %v, controller %d", n.Brokers(), n.Controller())
		}
		_, err := n.NextProducerID(t.Context())
		must(t, err)
		wantError(t, n.CreateTopics(t.Context(), []NewTopic{topicOf("more", 1, 1)}, false)[0].Err, kerr.RequestTimedOut)
		wantError(t, c.delete(n, "orders"), kerr.RequestTimedOut)
		wantError(t, n.CreatePartitions(t.Context(), []NewPartitions{{Topic: "orders", Count: 3}}, false)[0], kerr.RequestTimedOut)
	})
}

func TestChangedAnnouncesWhatANodeLeads(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		n := c.node(2)
		seen := make(chan []Led)
		watch := func(count int) {
			var led []Led
			n.await(ctx, func() bool { led = n.Led("watched"); return len(led) == count })
			seen <- led
		}
		go watch(1)
		c.create(c.node(1), assigned("watched", []int32{1, 2, 3}, []int32{2, 3, 1}))
		first := <-seen
		for _, other := range c.except(n) {
			c.network.Block(n.name(), other.name())
			c.network.Block(other.name(), n.name())
		}
		go watch(0)
		<-seen
		c.awaitServed(n.Image().Topic("watched"), 1)
		c.network.Heal()
		go watch(1)
		second := <-seen
		if ctx.Err() != nil || first[0].Index != 1 || second[0].Index != 1 || second[0].Epoch <= first[0].Epoch {
			t.Fatalf("led %+v, then %+v", first, second)
		}
	})
}
