package wire

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// keyed is one record; a nil value is a tombstone.
func keyed(key string, value []byte) batch {
	return newBatch(time.Now().UnixMilli(), kmsg.Record{Key: []byte(key), Value: value})
}

// storedRecords counts all that a partition holds, markers included.
func (c *conn) storedRecords(tp topic) (count int32) {
	c.t.Helper()
	for offset, end := c.offset(tp, 0, earliest), c.offset(tp, 0, latest); offset < end; {
		batches := decodeBatches(c.t, c.fetch(tp, 0, offset).RecordBatches)
		if len(batches) == 0 {
			c.t.Fatalf("a fetch from offset %d makes no progress towards %d", offset, end)
		}
		for _, b := range batches {
			count, offset = count+b.NumRecords, b.FirstOffset+int64(b.LastOffsetDelta)+1
		}
	}
	return count
}

func TestWhatCompactionRemovedDoesNotComeBackWithAnAbsentReplica(t *testing.T) {
	if target.IsKafka() {
		t.Skip("Kafka's replicas compact on their own, and one that is away for longer than delete.retention.ms can miss a tombstone")
	}
	t.Parallel()
	nodes := target.Start(t, 3, map[string]string{
		"log.cleaner.backoff.ms": "50", "splav.checkpoint.ms": "100", "splav.checkpoint.bytes": "65536", "transaction.state.log.num.partitions": "1",
	})
	s := stoppable{cluster{t, nodes.Brokers()}, nodes}
	// After the first round this ratio is never reached, so the lag must bring on the others.
	tp := s.newTopic(1, "cleanup.policy=compact", "delete.retention.ms=1", "max.compaction.lag.ms=50", "min.cleanable.dirty.ratio=1")
	x := s.newTransactor(true, 5*time.Minute)
	tp.leader(0).wantStored(tp, 0, keyed("kept", []byte("kept")), 0)
	tp.leader(0).wantStored(tp, 0, keyed("deleted", []byte("deleted")), 1)
	x.store(tp, 0, keyed("aborted", []byte("aborted")))

	absent := tp.partition(0).Replicas[0]
	rest := s.terminate(absent)
	node := tp.through(rest).leader(0)
	node.wantStored(tp, 0, keyed("deleted", nil), 3)
	x = x.restart(rest) // aborts
	eventually(t, func() error { return differs("last stable offset", node.committedOffset(tp, latest), 5) })
	// Enough to push the tombstone and the marker out of the write-ahead log too.
	for i := range int64(4) {
		node.wantStored(tp, 0, segmentFiller("filler", time.Now()), 5+i)
	}
	// A producer's last batch keeps its marker, so the aborted one must not be the last.
	x.store(tp.through(rest), 0, keyed("filler", []byte("last")))
	x.finish(true)
	eventually(t, func() error { return differs("latest offset", node.offset(tp, 0, latest), 11) })
	eventually(t, func() error { return differs("records and markers", node.storedRecords(tp), 3) })

	s.revive()
	node = tp.leader(0)
	wantEqual(t, "leader", tp.partition(0).Leader, absent)
	eventually(t, func() error {
		found := node.committedValues(tp, 0, 0, megabyte)
		deleted := slices.Index(found, "deleted")
		if slices.Contains(found, "aborted") || deleted >= 0 && !slices.Contains(found[deleted:], "") {
			t.Fatalf("the returned replica serves %.20q", found)
		}
		return differs("values", found, []string{"kept", "last"})
	})
}
