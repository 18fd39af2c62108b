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

// The survivor's replica of the target has records that its replica of the source lacks.
func TestMoveDoesNotBringBackRecordsThatAForcedRecoveryLost(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		survivor := c.node(1)
		topic := c.create(survivor, assigned("t", []int32{2, 1, 3}))
		c.wantNextOffset(topic, 0)
		time.Sleep(time.Minute)
		source := fmt.Sprint("data/groups/", topic.Partitions[0].Shard)
		c.powerOff(survivor)
		copyTree(t, survivor.fs, source, "behind")
		c.start(survivor)

		c.writeBulk(topic, 2)
		for _, n := range c.nodes {
			must(t, n.storage.StepHold(t.Context(), n.id, 1, partitionpb.HoldStep_HOLD_STEP_BEGIN)) // puts off the seal
		}
		c.reassign("t", 0, 1, 2, 3)
		time.Sleep(5 * time.Second)
		if len(survivor.logsOf("t")) != 2 || len(survivor.Image().Moves()) != 1 {
			t.Fatal("the move is not half done")
		}
		c.powerOff(c.nodes...)
		must(t, survivor.fs.Remove(source))
		copyTree(t, survivor.fs, "behind", source)
		survey, err := TakeSurvey(survivor.fs, "data")
		must(t, err)
		must(t, errors.Join(survey.Salvage(), survey.Close()))
		c.start(survivor)

		const batches = 5
		for range batches - 1 {
			c.eventually("a write is taken", func() bool { return appendValue(t, c.awaitServed(topic, 0), "new") == nil })
		}
		for _, n := range c.nodes[1:] {
			c.wipe(n)
			c.start(n)
		}
		topic = c.awaitMoved("t", 1, 2, 3)
		c.wantRecords(topic, batches)
		must(t, c.awaitServed(topic, 0).Scan(1, func(batch protocol.Batch) error {
			if !bytes.Contains(batch, []byte("new")) {
				return errors.New("a record from before the recovery took the place of one from after it")
			}
			return nil
		}))
	})
}

func appendValue(t *testing.T, p *partition.Partition, value string) error {
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte(value)}})
	return p.Shard().Append(t.Context(), []partition.Append{{Partition: p, Batch: batch}}).Wait(t.Context())[0].Err
}
