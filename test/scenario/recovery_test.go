package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// smallLog has the write-ahead log recycled after a few hundred records.
var smallLog = map[string]string{"splav.checkpoint.bytes": "65536"}

// By default these tests end before the first checkpoint.
var recoveries = map[string]map[string]string{"from the log": nil, "from a checkpoint": smallLog}

func TestRecordsAndOffsetsSurviveKillingAllNodes(t *testing.T) {
	t.Parallel()
	for name, settings := range recoveries {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, settings)
			owners := c.formGroup(group)
			load := c.startLoad()
			load.awaitMore(1000)
			offsets := load.progress().ends()
			c.commitAll(owners, offsets)
			for _, m := range owners {
				m.die()
			}

			c.Kill()
			c.must(c.Start(c.ctx))

			equal(c, "committed offsets", offsets, c.committed(group))
			load.awaitMore(200)
			written := load.stopAndVerify()
			for _, node := range c.Nodes() {
				c.awaitOnDisk(node.ID(), written)
			}
		})
	}
}

func TestSequencesSurviveKillingAllNodes(t *testing.T) {
	const remembered = 5
	c := newCluster(t, nil)
	producer := c.initProducer()
	var written history
	var batches [][]byte
	for sequence := range int32(remembered + 2) {
		e := entry{Offset: int64(sequence), Key: keyPrefix + "0", Value: fmt.Sprint("sequence ", sequence)}
		written[0] = append(written[0], e)
		batches = append(batches, c.newSequencedBatch(e, producer, sequence))
	}
	expectStored := func(batches [][]byte, firstOffset int64) {
		t.Helper()
		for i, batch := range batches {
			equal(c, "the answer", outcome{Offset: firstOffset + int64(i)}, c.sendToLeader(topic, 0, batch))
		}
	}
	expectStored(batches[:remembered], 0)

	c.Kill()
	c.must(c.Start(c.ctx))

	expectStored(batches[:remembered], 0)
	equal(c, "end offsets after resending", [partitions]int64{remembered}, c.endOffsets(topic))
	equal(c, "a skipped sequence", outcome{-1, kerr.OutOfOrderSequenceNumber}, c.sendToLeader(topic, 0, batches[remembered+1]))
	expectStored(batches[remembered:], remembered)
	c.expectLog(topic, written)
	if other := c.initProducer(); other.ProducerID == producer.ProducerID {
		t.Fatalf("producer id %d was granted again", other.ProducerID)
	}
}

func TestNodeBehindTheRecycledLogCatchesUp(t *testing.T) {
	c := newCluster(t, smallLog)
	load := c.startLoad()
	c.Node(3).Kill()
	// About 1 MB for each partition, which is more than a shard's log keeps for any follower.
	for range 10 {
		load.awaitMore(500)
	}
	earlier := c.logOf(3)
	c.restart(3)
	c.awaitHealthy(topic)
	if !strings.Contains(strings.TrimPrefix(c.logOf(3), earlier), "catching up") {
		t.Fatal("node 3 was never behind the log, so nothing was tested")
	}
	c.expectToStandIn(load, 3, 1)
}

func TestWipedNodeRebuildsItself(t *testing.T) {
	t.Parallel()
	for name, settings := range recoveries {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, settings)
			owners := c.formGroup(group)
			load := c.startLoad()
			load.awaitMore(1000)
			offsets := load.progress().ends()
			c.commitAll(owners, offsets)

			c.Node(1).Kill()
			c.must(c.Node(1).Wipe())
			c.awaitInSync(topic)
			c.restart(1)
			c.awaitHealthy(topic)
			c.awaitHealthy("__consumer_offsets")

			c.expectToStandIn(load, 1, 2)
			equal(c, "committed offsets", offsets, c.committed(group))
		})
	}
}

// expectToStandIn shows that a node is a full replica again: it makes a
// majority without another node, and holds every record.
func (c *cluster) expectToStandIn(load *load, node, other int32) {
	c.t.Helper()
	load.awaitMore(200)
	c.Node(other).Kill()
	c.awaitInSync(topic)
	load.awaitMore(200)
	c.awaitOnDisk(node, load.stopAndVerify())
}
