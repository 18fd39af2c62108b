package cluster

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/disk/crashfs"
	"splav/partition"
	"splav/replication"
)

// crashAtEverySync runs test once for each sync of the victim's, with a function
// that arms a power cut there. Every step of a change ends in a sync, so the cuts
// fall between all of them. Node 1 leads the metadata, and node 2 the shard.
func crashAtEverySync(t *testing.T, test func(t *testing.T, c *testCluster, during func(func()) (survived bool))) {
	for name, victims := range map[string][]int32{"metadata leader": {1}, "shard leader": {2}, "all": {2, 1, 3}} {
		t.Run(name, func(t *testing.T) {
			for step, crashed := int32(1), true; crashed && !t.Failed(); step++ {
				withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
					test(t, c, func(change func()) bool {
						crashed = c.crashDuring(change, victims, step)
						if step == 1 && !crashed {
							t.Fatal("the change made no sync")
						}
						return len(victims) == 1
					})
				})
			}
		})
	}
}

func (c *testCluster) crashDuring(change func(), victims []int32, step int32) (crashed bool) {
	var nodes []*testNode
	for _, id := range victims {
		nodes = append(nodes, c.node(id))
	}
	var syncs atomic.Int32
	nodes[0].fs.Inject(func(op crashfs.Op) error {
		if op.Kind == crashfs.Sync && syncs.Add(1) == step {
			for _, n := range nodes {
				c.cutPower(n)
			}
		}
		return nil
	})
	change()
	nodes[0].fs.Inject(nil)
	crashed = syncs.Load() >= step
	c.restart(nodes...)
	c.awaitReconciled()
	return crashed
}

func TestCreationSurvivesACrashAtEveryStep(t *testing.T) {
	crashAtEverySync(t, func(t *testing.T, c *testCluster, during func(func()) bool) {
		var created Created
		survived := during(func() {
			created = c.node(3).CreateTopics(t.Context(), []NewTopic{assigned("new", []int32{2, 3, 1}, []int32{2, 1, 3})}, false)[0]
		})
		if survived {
			must(t, created.Err)
		}
		topic := c.node(3).Image().Topic("new")
		if created.Err == nil && (topic == nil || topic.ID != created.ID) {
			t.Fatalf("created %+v, and have %+v", created, topic)
		}
		if topic != nil {
			c.wantNextOffset(topic, 0)
		}
	})
}

func TestDeletionSurvivesACrashAtEveryStep(t *testing.T) {
	crashAtEverySync(t, func(t *testing.T, c *testCluster, during func(func()) bool) {
		doomed := c.create(c.node(3), assigned("doomed", []int32{2, 3, 1}))
		bystander := c.create(c.node(3), assigned("bystander", []int32{2, 3, 1}))
		c.wantNextOffset(doomed, 0)
		c.wantNextOffset(bystander, 0)
		var err error
		if survived := during(func() { err = c.delete(c.node(3), "doomed") }); survived {
			must(t, err)
		}
		c.wantNextOffset(bystander, 1)
		if err != nil && c.node(3).Image().Topic("doomed") != nil {
			c.wantNextOffset(doomed, 1)
			return
		}
		c.wantGone(doomed)
		again := c.create(c.node(3), assigned("doomed", []int32{2, 3, 1}))
		if again.ID == doomed.ID {
			t.Fatal("the topic came back under its old id")
		}
		c.wantNextOffset(again, 0)
	})
}

func TestShardThatWasDownLearnsOfChangesWhenItReturns(t *testing.T) {
	withCluster(t, 5, nil, func(t *testing.T, c *testCluster) {
		crew := []int32{3, 4, 5}
		doomed := c.create(c.node(1), assigned("doomed", crew))
		c.wantNextOffset(doomed, 0)
		c.powerOff(c.node(4), c.node(5))
		must(t, c.delete(c.node(1), "doomed"))
		waiting := c.create(c.node(1), assigned("waiting", crew))
		_, err := c.node(3).Local(waiting, 0)
		wantError(t, err, kerr.NotLeaderForPartition)

		time.Sleep(3 * tombstoneLife)
		c.start(c.node(4), c.node(5))
		c.awaitReconciled()
		c.wantGone(doomed)
		c.wantNextOffset(waiting, 0)
	})
}

func TestLeaderWithStaleMetadataChangesNothing(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n, crew := c.node(2), []int32{2, 3, 1}
		deleted := c.create(n, assigned("deleted", crew))
		stale := n.Image()
		must(t, c.delete(n, "deleted"))
		newer := c.create(n, assigned("newer", crew))
		c.wantNextOffset(newer, 0)
		c.eventually("the tombstone is dropped everywhere", func() bool {
			time.Sleep(time.Second)
			return !slices.ContainsFunc(c.nodes, func(n *testNode) bool {
				return len(n.Image().shard(deleted.Partitions[0].Shard).tombstones) > 0
			})
		})

		// This is what a node does that wins the shard's election while its metadata lags.
		r := n.replica(deleted.Partitions[0].Shard)
		wantError(t, n.reconcile(t.Context(), r.Shard, stale, 0), partition.ErrStaleMetadata)
		c.wantGone(deleted)
		c.wantNextOffset(newer, 1)
		if stale.Deleted(newer.ID) || !n.Image().Deleted(deleted.ID) || n.Image().Deleted(newer.ID) || n.Image().Deleted([16]byte{}) {
			t.Fatal("an image is wrong about what is deleted")
		}
	})
}

func TestNodeOnAnOldMetadataCheckpointKeepsNewerTopics(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		deleted := c.create(n, assigned("deleted", []int32{1}))
		time.Sleep(time.Minute) // for a checkpoint
		must(t, c.delete(n, "deleted"))
		newer := c.create(n, assigned("newer", []int32{1}))
		c.wantNextOffset(newer, 0)
		c.powerOff(c.nodes...)

		// Alone, it has only the checkpoint to go by, and leads the shard all the same.
		if c.tryStart(n) == nil {
			t.Fatal("started without a majority")
		}
		if n.peers.Leadership(newer.Partitions[0].Shard).Node == replication.NoLeader {
			t.Fatal("the shard was not opened while the metadata was stale")
		}
		c.restart(c.nodes...)
		c.wantNextOffset(newer, 1)
		c.wantGone(deleted)
	})
}

func TestNewDefaultsReachPartitionsButNotOverrides(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *testCluster) {
		wanted := topicOf("tuned", 1, 1)
		wanted.Configs = map[string]string{"retention.ms": "1000"}
		topic := c.create(c.node(1), wanted)
		c.given = map[string]string{"log.retention.ms": "5", "message.max.bytes": "777"}
		c.restart(c.node(1))
		if config := c.served(topic, 0).Config(); config.Retention != time.Second || config.MaxMessageBytes != 777 {
			t.Fatalf("config %+v", config)
		}
	})
}

func TestRequestsOutliveLostReplies(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		leader := c.metadataLeader()
		n := c.except(leader)[0]
		// Each change commits through the third node, and then its reply is lost.
		loseReply := func(request func() error) {
			t.Helper()
			c.network.Delay(leader.name(), n.name(), 100*time.Millisecond)
			version := leader.Image().version
			done := make(chan error)
			go func() { done <- request() }()
			leader.await(t.Context(), func() bool { return leader.Image().version > version })
			c.network.Cut(leader.name(), n.name())
			c.network.Heal()
			must(t, <-done)
			if changes := n.Image().version - version; changes != 1 {
				t.Fatalf("made %d changes", changes)
			}
		}
		loseReply(func() error { return n.CreateTopics(t.Context(), []NewTopic{topicOf("t", 1, 3)}, false)[0].Err })
		loseReply(func() error {
			return n.CreatePartitions(t.Context(), []NewPartitions{{Topic: "t", Count: 2}}, false)[0]
		})
		loseReply(func() error { return c.delete(n, "t") })
	})
}
