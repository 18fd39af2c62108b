package wire

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) deleteRecords(tp topic, partition int32, before int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	return only(c.t, only(c.t, call(c, &kmsg.DeleteRecordsRequest{TimeoutMillis: forever, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: tp.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: before}},
	}}}).Topics).Partitions)
}

func (c *conn) wantDeleted(tp topic, before, start int64) {
	c.t.Helper()
	reply := c.deleteRecords(tp, 0, before)
	wantCode(c.t, "DeleteRecords", reply.ErrorCode, nil)
	wantEqual(c.t, "low watermark", reply.LowWatermark, start)
	wantEqual(c.t, "earliest offset", c.offset(tp, 0, earliest), start)
}

func (c *conn) awaitStart(tp topic, want int64) {
	c.t.Helper()
	eventually(c.t, func() error { return differs("earliest offset", c.offset(tp, 0, earliest), want) })
}

func exerciseDeleteRecords(t *testing.T, c cluster, version int16) {
	tp := c.newTopic(1, keepForever)
	node := tp.leader(0).pin(kmsg.DeleteRecords, version)
	node.wantStored(tp, 0, batchAt(10, 20, 30), 0)
	node.wantStored(tp, 0, batchAt(40), 3)

	node.wantDeleted(tp, 2, 2) // inside a batch
	wantCode(t, "Fetch below the start", node.fetch(tp, 0, 1).ErrorCode, kerr.OffsetOutOfRange)
	rest := node.fetch(tp, 0, 2)
	wantEqual(t, "log start", rest.LogStartOffset, 2)
	wantEqual(t, "batches", baseOffsets(t, rest.RecordBatches), []int64{0, 3})
	node.wantListed(tp, 0, 2, 30)

	node.wantDeleted(tp, 1, 2)
	node.wantDeleted(tp, latest, 4)
	node.wantListed(tp, 0, -1, -1)
	node.wantStored(tp, 0, batchAt(50), 4)
}

func TestRefusedDeletionsOfRecords(t *testing.T) {
	c := parallel(t)
	tp, compacted := c.newTopic(1), c.newTopic(1, "cleanup.policy=compact")
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a"), 0)
	refused := func(what string, reply kmsg.DeleteRecordsResponseTopicPartition, want *kerr.Error) {
		t.Helper()
		wantCode(t, what, reply.ErrorCode, want)
		wantEqual(t, "low watermark", reply.LowWatermark, -1)
	}
	refused("past the end", node.deleteRecords(tp, 0, 2), kerr.OffsetOutOfRange)
	refused("negative", node.deleteRecords(tp, 0, -2), kerr.OffsetOutOfRange)
	refused("unknown partition", node.deleteRecords(tp, 1, 0), kerr.UnknownTopicOrPartition)
	refused("unknown topic", node.deleteRecords(c.unknown(), 0, 0), kerr.UnknownTopicOrPartition)
	refused("compacted", node.deleteRecords(compacted, 0, 0), kerr.PolicyViolation)
	if len(c.brokers) > 1 {
		refused("at a follower", dial(t, c.brokers[1]).deleteRecords(tp, 0, 1), kerr.NotLeaderForPartition)
	}
	node.wantValues(tp, 0, "a")
	for _, policy := range []string{"compact,delete", ""} {
		node.wantDeleted(c.newTopic(1, "cleanup.policy="+policy), 0, 0)
	}
}

// segmentFiller is a keyed batch of which a segment of 1 MiB holds one.
func segmentFiller(key string, at time.Time) batch {
	return newBatch(at.UnixMilli(), kmsg.Record{Key: []byte(key), Value: []byte(strings.Repeat("v", 600_000))})
}

const smallSegments = "segment.bytes=1048576"

func TestRetentionByTime(t *testing.T) {
	c := parallel(t)
	now, old := time.Now(), time.Now().Add(-2*time.Hour)
	fill := func(policy string) (topic, *conn) {
		tp := c.newTopic(1, smallSegments, "retention.ms=3600000", "min.compaction.lag.ms=86400000", "cleanup.policy="+policy)
		node := tp.leader(0)
		for i, at := range []time.Time{old, old, now, old} {
			node.wantStored(tp, 0, segmentFiller("k", at), int64(i))
		}
		return tp, node
	}
	compacted, itsLeader := fill("compact")
	for _, policy := range []string{"delete", "compact,delete"} {
		tp, node := fill(policy)
		node.awaitStart(tp, 2) // a young segment shields the old one after it
		node.alter(ofTopic, tp.name, "retention.ms=1")
		node.awaitStart(tp, 4)
		node.wantStored(tp, 0, segmentFiller("k", now), 4)
	}
	wantEqual(t, "earliest offset without the delete policy", itsLeader.offset(compacted, 0, earliest), 0)
}

func TestRetentionBySize(t *testing.T) {
	tp := parallel(t).newTopic(1, smallSegments, "retention.bytes=1000000")
	node := tp.leader(0)
	for i := range int64(5) {
		node.wantStored(tp, 0, segmentFiller("k", time.Now()), i)
	}
	node.awaitStart(tp, 3)
}

func TestDeletingPartOfAnOpenTransaction(t *testing.T) {
	c := parallel(t)
	tp, x := c.newTopic(1), c.newTransactor(true, time.Minute)
	node := tp.leader(0)
	x.store(tp, 0, batchOf("deleted"))
	x.store(tp, 0, batchOf("aborted"))
	node.wantStored(tp, 0, batchOf("plain"), 2)
	node.wantDeleted(tp, 1, 1)
	wantEqual(t, "last stable offset", node.committedOffset(tp, latest), 1)
	x.finish(false)
	eventually(t, func() error { return differs("values", node.committedValues(tp, 0, 1, megabyte), []string{"plain"}) })
}

func logStartAndConfigsSurvive(t *testing.T, s stoppable) {
	tp := s.newTopic(1)
	node := tp.leader(0)
	node.wantStored(tp, 0, batchOf("a", "b", "c"), 0)
	node.alter(ofTopic, tp.name, "max.message.bytes=10")
	node.wantDeleted(tp, 2, 2)
	node = tp.through(s.kill(tp.partition(0).Leader)).leader(0)
	wantEqual(t, "earliest offset", node.offset(tp, 0, earliest), 2)
	node.wantRefusal(node.produce(tp, 0, batchOf("d")), kerr.MessageTooLarge)
}
