package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/partition"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/settings"
)

func (c *testCluster) reassign(name string, bytesPerSecond int64, replicas ...int32) {
	c.t.Helper()
	n := c.up()[0]
	var all []Reassignment
	for index := range int32(len(n.Image().Topic(name).Partitions)) {
		all = append(all, Reassignment{Topic: name, Index: index, Replicas: replicas})
	}
	for _, err := range n.Reassign(c.t.Context(), all, ReassignOptions{BytesPerSecond: bytesPerSecond}) {
		must(c.t, err)
	}
}

// awaitMoved returns the topic once nothing moves, and every node that is up agrees.
func (c *testCluster) awaitMoved(name string, replicas ...int32) *Topic {
	c.t.Helper()
	c.eventually("the moves are over", func() bool {
		return !slices.ContainsFunc(c.up(), func(n *testNode) bool { return len(n.Image().Moves()) > 0 })
	})
	topic := c.up()[0].Image().Topic(name)
	for index, p := range topic.Partitions {
		if !slices.Equal(p.Replicas, replicas) {
			c.t.Fatalf("%s-%d is on %v, want %v", name, index, p.Replicas, replicas)
		}
	}
	return topic
}

const bulkBytes = 16 << 10

func (c *testCluster) writeBulk(topic *Topic, batches int) {
	c.t.Helper()
	p := c.awaitServed(topic, 0)
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: bytes.Repeat([]byte("x"), bulkBytes)}})
	for range batches {
		must(c.t, p.Shard().Append(c.t.Context(), []partition.Append{{Partition: p, Batch: batch}}).Wait(c.t.Context())[0].Err)
	}
}

func (c *testCluster) wantRecords(topic *Topic, want int) {
	c.t.Helper()
	got := 0
	must(c.t, c.awaitServed(topic, 0).Scan(0, func(batch protocol.Batch) error {
		got++
		return batch.CheckCRC()
	}))
	if got != want {
		c.t.Fatalf("read %d records, want %d", got, want)
	}
}

// logsOf lists a node's directories of a topic.
func (n *testNode) logsOf(topic string) (dirs []string) {
	groups, _ := n.fs.List("data/groups")
	for _, group := range groups {
		names, _ := n.fs.List("data/groups/" + group + "/state")
		dirs = append(dirs, slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, topic+"-") })...)
	}
	return dirs
}

func TestMoveAwayAndBackKeepsRecordsAndRaisesEpochs(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		c.create(c.node(1), assigned("anchor", []int32{1})) // keeps the first shard alive
		topic := c.create(c.node(1), assigned("t", []int32{1}))
		epoch := int32(-1)
		for round, replicas := range [][]int32{{2, 3, 1}, {1}, {3}, {1}} {
			c.wantNextOffset(topic, int64(round))
			c.reassign("t", 0, replicas...)
			topic = c.awaitMoved("t", replicas...)
			c.wantRecords(topic, round+1)
			now, err := c.awaitServed(topic, 0).LeaderEpoch()
			if must(t, err); now <= epoch || now != c.node(2).Leadership(topic.Partitions[0]).Epoch {
				t.Fatalf("the epoch went from %d to %d, and Metadata says %+v", epoch, now, c.node(2).Leadership(topic.Partitions[0]))
			}
			epoch = now
		}
		c.restart(c.nodes...)
		c.wantRecords(topic, 4)
		c.eventually("only one copy and one shard are left", func() bool {
			return len(c.node(1).logsOf("t")) == 1 && len(c.node(1).peers.Held()) == 2 && len(c.node(2).peers.Held()) == 1 && len(c.node(3).peers.Held()) == 1
		})
		if image := c.node(1).Image(); image.Hosts(2) || image.Hosts(3) {
			t.Fatalf("the shards are %+v", image.shards)
		}
		if fresh := c.create(c.node(1), assigned("u", []int32{3})); fresh.Partitions[0].Shard != 4 {
			t.Fatalf("the fourth shard has id %d", fresh.Partitions[0].Shard)
		}
	})
}

func TestMoveIsThrottledAndResumesAfterAPowerCut(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		const batches = 100
		c.writeBulk(c.create(c.node(1), assigned("t", []int32{1})), batches)
		began := time.Now()
		c.reassign("t", bulkBytes, 2, 3, 1)
		time.Sleep(batches * time.Second / 2)
		c.restart(c.nodes...)
		topic := c.awaitMoved("t", 2, 3, 1)
		if took := time.Since(began).Seconds(); took < batches*0.9 || took > batches*1.2 {
			t.Fatalf("%d batches at one a second took %.0f s", batches, took)
		}
		c.wantRecords(topic, batches)
	})
}

func TestLiftingAThrottleTakesEffectAtOnce(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		c.writeBulk(c.create(c.node(1), assigned("t", []int32{1})), 10)
		setRate := func(rate string) {
			must(t, c.node(1).AlterConfigs(t.Context(), []Alteration{{Resource: NodeResource(1), Edits: []settings.Edit{{Name: settings.SendRate, Value: rate}}}}, false)[0])
		}
		setRate("1")
		c.reassign("t", 0, 2)
		if time.Sleep(time.Minute); len(c.node(1).Image().Moves()) != 1 {
			t.Fatal("the move was not throttled")
		}
		setRate("1000000000")
		c.wantRecords(c.awaitMoved("t", 2), 10)
	})
}

func TestCancellingOrDeletingDuringAMoveLeavesNoCopy(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		c.create(c.node(1), assigned("anchor", []int32{2}))
		c.writeBulk(c.create(c.node(1), assigned("t", []int32{1})), 20)
		start := func() {
			c.reassign("t", bulkBytes, 2)
			c.eventually("the copy has begun", func() bool { return len(c.node(2).logsOf("t")) == 1 })
		}
		start()
		c.reassign("t", 0)
		wantError(t, c.node(1).Reassign(t.Context(), []Reassignment{{Topic: "t"}}, ReassignOptions{})[0], kerr.NoReassignmentInProgress)
		c.wantNextOffset(c.awaitMoved("t", 1), 20)
		c.eventually("the copy is gone", func() bool { return len(c.node(2).logsOf("t")) == 0 })

		start()
		must(t, c.delete(c.node(3), "t"))
		c.eventually("both copies are gone", func() bool { return len(c.node(1).logsOf("t"))+len(c.node(2).logsOf("t")) == 0 })
		c.eventually("the emptied shard is gone", func() bool { return len(c.node(1).peers.Held()) == 1 })
	})
}

func TestReplicasThatMissedAMoveGetTheRecords(t *testing.T) {
	withCluster(t, 5, nil, func(t *testing.T, c *testCluster) {
		const batches = 300 // more than the write-ahead log keeps
		c.writeBulk(c.create(c.node(1), assigned("t", []int32{1, 2, 3})), batches)
		c.powerOff(c.node(2), c.node(5)) // one of the source, one of the target
		c.reassign("t", 0, 4, 3, 5)
		topic := c.awaitMoved("t", 4, 3, 5)
		c.eventually("the source is retired", func() bool { return !c.node(1).Image().Hosts(2) })
		time.Sleep(time.Minute)
		c.wipe(c.node(3))
		c.start(c.node(2), c.node(3), c.node(5))
		c.eventually("all replicas are in sync", func() bool { return len(c.node(4).Leadership(topic.Partitions[0]).InSync) == 3 })
		c.eventually("the node that was away has dropped the source", func() bool { return len(c.node(2).logsOf("t")) == 0 })
		c.powerOff(c.node(4))
		c.wantRecords(topic, batches)
	})
}

func TestSourceServesAgainWhenTheTargetDiesAfterTheSeal(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), assigned("t", []int32{1}))
		c.wantNextOffset(topic, 0)
		before, err := c.awaitServed(topic, 0).LeaderEpoch()
		must(t, err)
		source := c.node(1)
		source.storage.OnSeal(func() {
			c.cutPower(c.node(2))
			source.changed.fire()
		})
		c.reassign("t", 0, 2)
		c.eventually("the source is sealed", func() bool { return c.served(topic, 0) == nil })
		c.powerOff(c.node(2))
		source.storage.OnSeal(source.changed.fire)
		c.wantNextOffset(topic, 1)
		if after, _ := c.awaitServed(topic, 0).LeaderEpoch(); after <= before {
			t.Fatalf("the epoch went from %d to %d", before, after)
		}
		c.start(c.node(2))
		c.wantRecords(c.awaitMoved("t", 2), 2)
	})
}

func TestManySmallPartitionsMoveInBatches(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		const partitions = 1500
		topic := c.create(c.node(1), assigned("t", slices.Repeat([][]int32{{1}}, partitions)...))
		c.wantNextOffset(topic, 0)
		before := c.node(1).Image().version
		c.reassign("t", 0, 2)
		topic = c.awaitMoved("t", 2)
		if changes := c.node(1).Image().version - before; changes > 5 {
			t.Fatalf("the move took %d changes of the metadata", changes)
		}
		c.wantNextOffset(topic, 1)
	})
}

func TestBadReassignmentsAreRefused(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		n := c.node(1)
		c.create(n, assigned("t", []int32{1}))
		c.writeBulk(c.create(n, assigned("slow", []int32{3})), 10)
		c.startOperation(1, 3) // at a byte a second, node 3 goes on draining
		for _, bad := range []struct {
			Reassignment
			want error
		}{
			{Reassignment{"missing", 0, []int32{1}}, kerr.UnknownTopicOrPartition},
			{Reassignment{"t", 1, []int32{1}}, kerr.UnknownTopicOrPartition},
			{Reassignment{"t", 0, []int32{9}}, kerr.InvalidReplicaAssignment},
			{Reassignment{"t", 0, []int32{3}}, kerr.InvalidReplicaAssignment},
			{Reassignment{"t", 0, []int32{1, 2}}, kerr.InvalidReplicationFactor},
		} {
			wantError(t, n.Reassign(t.Context(), []Reassignment{bad.Reassignment}, ReassignOptions{KeepFactor: true})[0], bad.want)
		}
		if target := n.Image().Topic("t").Partitions[0].Target; target != nil {
			t.Fatalf("moving to %v", target.Replicas)
		}
		for _, p := range c.create(n, topicOf("u", 6, 1)).Partitions {
			if p.Replicas[0] == 3 {
				t.Fatal("a partition was placed on the draining node")
			}
		}
	})
}

func TestPlacementSpreadsReplicasOverRacks(t *testing.T) {
	for _, racks := range []string{"aabbcc", "aaaabc", "aab", "abcdab"} {
		c := newController(t, len(racks), 1)
		for id, rack := range racks {
			c.decide(&clusterpb.Request{Register: encodeNode(Node{ID: int32(id), Rack: string(rack)})})
		}
		want := min(3, len(slices.Compact(slices.Sorted(slices.Values([]byte(racks))))))
		for _, p := range c.create(fmt.Sprint("t", racks), 12, 3).Partitions {
			used := map[byte]bool{}
			for _, node := range p.Replicas {
				used[racks[node]] = true
			}
			if len(used) != want {
				t.Errorf("racks %s: replicas %v are in %d, want %d", racks, p.Replicas, len(used), want)
			}
		}
		if len(c.applied.shards) != len(racks) {
			t.Errorf("racks %s: %d shards", racks, len(c.applied.shards))
		}
	}
}

func TestTransactionsAndQueueStateSurviveAMove(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), assigned("t", []int32{1}))
		write := func(a partition.Append) partition.Result {
			a.Partition = c.awaitServed(topic, 0)
			result := a.Partition.Shard().Append(t.Context(), []partition.Append{a}).Wait(t.Context())[0]
			must(t, result.Err)
			return result
		}
		end := func(producer int64, commit bool) {
			p, marker := c.awaitServed(topic, 0), partition.Marker{ProducerID: producer, Commit: commit, Stamp: partition.Stamp{Serial: 2}}
			must(t, p.Shard().Mark(t.Context(), marker, []partition.ID{p.ID()}).Wait(t.Context())[0].Err)
		}
		records := []protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("v")}}
		job := partition.Append{Batch: protocol.NewBatch(records), Jobs: ledger.Tag{Token: ledger.Token{1}}}
		write(job)
		write(partition.Append{Batch: protocol.NewTransactionalBatch(7, 0, records), Consent: partition.Stamp{Serial: 1}})
		end(7, false)
		open := write(partition.Append{Batch: protocol.NewTransactionalBatch(8, 0, records), Consent: partition.Stamp{Serial: 1}})

		c.reassign("t", 0, 2, 3, 1)
		topic = c.awaitMoved("t", 2, 3, 1)
		read, aborted, offsets, err := c.awaitServed(topic, 0).ReadCommitted(0, 1<<20, true)
		must(t, errors.Join(err, read.Close()))
		if offsets.Stable != open.BaseOffset || len(aborted) != 1 || aborted[0].ProducerID != 7 {
			t.Fatalf("offsets %+v, aborted %+v", offsets, aborted)
		}
		if !write(job).Duplicate {
			t.Fatal("the ledger forgot a job's id")
		}
		end(8, true)
		if offsets, _ = c.awaitServed(topic, 0).Offsets(); offsets.Stable != offsets.End {
			t.Fatalf("after the commit: %+v", offsets)
		}
	})
}
