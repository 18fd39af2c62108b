package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"testing"
	"time"

	"splav/disk"
	"splav/partition"
	"splav/partition/partitionpb"
	"splav/protocol"
)

func TestMoveStartsAgainWhenItsTargetLosesItsDisks(t *testing.T) {
	for _, replicas := range [][]int32{{2}, {3, 2}} {
		withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
			const batches = 20
			c.writeBulk(c.create(c.node(1), assigned("t", []int32{1})), batches)
			c.reassign("t", bulkBytes, replicas...)
			c.eventually("the copy has begun", func() bool { return len(c.node(2).logsOf("t")) == 1 })
			c.wipe(c.node(2))
			c.start(c.node(2))
			c.wantRecords(c.awaitMoved("t", replicas...), batches)
			c.eventually("the first target is gone", func() bool { return len(c.node(2).peers.Held()) == 2 })
		})
	}
}

func copyTree(t *testing.T, files disk.FS, from, to string) {
	t.Helper()
	if names, err := files.List(from); err == nil {
		must(t, disk.MakeDir(files, to))
		for _, name := range names {
			copyTree(t, files, path.Join(from, name), path.Join(to, name))
		}
		must(t, files.SyncDir(to))
		return
	}
	original, err := files.Open(from, disk.ReadOnly)
	must(t, err)
	size, err := original.Size()
	must(t, err)
	var content bytes.Buffer
	must(t, errors.Join(original.SendTo(&content, 0, size), original.Close()))
	twin, err := files.Open(to, disk.Create)
	must(t, err)
	_, err = twin.WriteAt(content.Bytes(), 0)
	must(t, errors.Join(err, twin.Sync(), twin.Close()))
}

// loseTailDuringMove stops the cluster when t-0 has been copied but not sealed, and leaves
// node 1's replica of the source with only the first record.
func (c *testCluster) loseTailDuringMove(from, to []int32) (*Topic, *Survey) {
	t, n := c.t, c.node(1)
	topic := c.create(n, assigned("t", from))
	c.wantNextOffset(topic, 0)
	time.Sleep(time.Minute)
	source := fmt.Sprint("data/groups/", topic.Partitions[0].Shard)
	c.powerOff(n)
	copyTree(t, n.fs, source, "behind")
	c.start(n)

	c.writeBulk(topic, 2)
	for _, n := range c.nodes {
		must(t, n.storage.StepHold(t.Context(), n.id, 1, partitionpb.HoldStep_HOLD_STEP_BEGIN)) // puts off the seal
	}
	c.reassign("t", 0, to...)
	time.Sleep(5 * time.Second)
	if len(n.Image().Moves()) != 1 {
		t.Fatal("the move is not half done")
	}
	c.powerOff(c.nodes...)
	must(t, n.fs.Remove(source))
	copyTree(t, n.fs, "behind", source)
	survey, err := TakeSurvey(n.fs, "data")
	must(t, err)
	return topic, survey
}

const newRecords = 4

func (c *testCluster) writeNew(topic *Topic) {
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte("new")}})
	for range newRecords {
		p := c.awaitServed(topic, 0)
		must(c.t, p.Shard().Append(c.t.Context(), []partition.Append{{Partition: p, Batch: batch}}).Wait(c.t.Context())[0].Err)
	}
}

func (c *testCluster) wantNew(topic *Topic) {
	c.t.Helper()
	c.wantRecords(topic, 1+newRecords)
	must(c.t, c.awaitServed(topic, 0).Scan(1, func(batch protocol.Batch) error {
		if !bytes.Contains(batch, []byte("new")) {
			return errors.New("a record that was lost took the place of one that was written since")
		}
		return nil
	}))
}

func TestMoveDoesNotBringBackRecordsThatAForcedRecoveryLost(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic, survey := c.loseTailDuringMove([]int32{2, 1, 3}, []int32{1, 2, 3})
		must(t, errors.Join(survey.Salvage(), survey.Close()))
		c.start(c.node(1))
		c.writeNew(topic)
		for _, n := range c.nodes[1:] {
			c.wipe(n)
			c.start(n)
		}
		c.wantNew(c.awaitMoved("t", 1, 2, 3))
	})
}

func TestMoveDoesNotBringBackRecordsThatARepairLost(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		topic, survey := c.loseTailDuringMove([]int32{1}, []int32{2})
		must(t, errors.Join(survey.SalvageReplica(survey.Replica(topic.Partitions[0].Shard)), survey.Close()))
		c.start(c.node(1), c.node(3))
		c.writeNew(topic)
		c.start(c.node(2))
		c.wantNew(c.awaitMoved("t", 2))
	})
}
