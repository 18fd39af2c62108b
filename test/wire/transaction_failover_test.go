package wire

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func TestTransactionsThroughFailover(t *testing.T) {
	settings := map[string]string{"log.cleaner.backoff.ms": "100", "transaction.state.log.num.partitions": "5"}
	if target.IsKafka() {
		settings["leader.imbalance.check.interval.seconds"] = "1"
	} else {
		settings["splav.checkpoint.ms"] = "100"
	}
	nodes := target.Start(t, 3, settings)
	for _, test := range []struct {
		name string
		run  func(*testing.T, stoppable)
	}{
		{"data and offsets end together", dataAndOffsetsEndTogether},
		{"aborted data stays away from a replica that missed its compaction", abortedDataStaysAway},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := stoppable{cluster{t, nodes.Brokers()}, nodes}
			s.revive()
			test.run(t, s)
		})
	}
}

func dataAndOffsetsEndTogether(t *testing.T, s stoppable) {
	for _, commit := range []bool{true, false} {
		tp, x, name := s.newTopic(1), s.newTransactor(false, 2*patience), s.newGroup().name
		x.store(tp, 0, batchOf("a"))
		x.reconnect(s.kill(x.node))
		s.revive()
		x.reconnect(s.cluster)
		g := s.group(name)
		x.stage(g, tp, 1)

		rest := s.kill(g.coordinator)
		x.reconnect(rest)
		g = rest.group(name)
		_, code := g.stableOffset(tp)
		wantCode(t, "OffsetFetch on the new coordinator", code, kerr.UnstableOffsetCommit)
		if x.end(commit); commit {
			tp.through(rest).awaitCommitted("a")
			g.awaitStableOffset(tp, 1)
		} else {
			tp.through(rest).awaitCommitted()
			g.awaitStableOffset(tp, -1)
		}
		s.revive()
	}
}

func abortedDataStaysAway(t *testing.T, s stoppable) {
	if target.IsKafka() {
		t.Skip("Kafka keeps a marker for as long as its producer is known, and loses this race when it does not")
	}
	keyed := func(key string, value []byte) batch {
		return newBatch(time.Now().UnixMilli(), kmsg.Record{Key: []byte(key), Value: value})
	}
	tp := s.newTopic(1, "cleanup.policy=compact", "delete.retention.ms=100", "segment.ms=100", "min.cleanable.dirty.ratio=0")
	x := s.newTransactor(true, 2*patience)
	tp.leader(0).wantStored(tp, 0, keyed("deleted", []byte("deleted")), 0)
	x.store(tp, 0, keyed("aborted", []byte("aborted")))

	stopped := tp.partition(0).Leader
	rest := tp.through(s.terminate(stopped))
	x.reconnect(rest.cluster)
	x.finish(false)
	node := rest.leader(0)
	node.wantStored(tp, 0, keyed("deleted", nil), 3)
	x.store(rest, 0, keyed("kept", []byte("kept")))
	x.finish(true)
	eventually(t, func() error {
		wantCode(t, "Produce", node.produce(tp, 0, keyed("filler", []byte("filler"))).ErrorCode, nil)
		if offsets := baseOffsets(t, node.fetch(tp, 0, 0).RecordBatches); offsets[0] < 4 {
			return fmt.Errorf("the log still has batches at %v", offsets)
		}
		return nil
	})

	s.revive()
	wantEqual(t, "leader", tp.partition(0).Leader, stopped)
	node = tp.leader(0)
	eventually(t, func() error { // its own compaction may have some way to go
		return differs("values", slices.Compact(node.committedValues(tp, 0, 0, megabyte)), []string{"kept", "filler"})
	})
}
