package fault

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The times are virtual, as for a failover. The producer keeps its default back-offs.
func TestAMoveBarelyPausesAWriter(t *testing.T) {
	const goal = 500 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		f := newFailover(t)
		dial := func(ctx context.Context, _, address string) (net.Conn, error) { return f.cluster.Dial(ctx, address) }
		producer, err := kgo.NewClient(kgo.SeedBrokers(f.cluster.Brokers()...), kgo.Dialer(dial), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
		if err != nil {
			t.Fatal(err)
		}
		defer producer.Close()
		write := func() (*kgo.Record, time.Duration) {
			began := time.Now()
			record, err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic.Name}).First()
			if err != nil {
				t.Fatal(err)
			}
			return record, time.Since(began)
		}
		last, _ := write()
		for _, replicas := range [][]int32{{2, 3, 1}, {2}, {2, 1, 3}, {3}, {1, 2, 3}} {
			var request kadm.AlterPartitionAssignmentsReq
			for index := range f.topic.Partitions {
				request.Assign(f.topic.Name, index, replicas)
			}
			admin, moved := kadm.NewClient(producer), make(chan error, 1)
			go func() {
				_, err := admin.AlterPartitionAssignments(t.Context(), request)
				if err == nil {
					err = f.awaitMoves(t.Context(), f.admin)
				}
				time.Sleep(time.Second)
				moved <- err
			}()
			var longest time.Duration
			for len(moved) == 0 {
				record, took := write()
				if record.Offset != last.Offset+1 {
					t.Fatalf("offset %d follows %d", record.Offset, last.Offset)
				}
				last, longest = record, max(longest, took)
			}
			if err := <-moved; err != nil {
				t.Fatal(err)
			}
			if t.Logf("to %v: the slowest write took %v", replicas, longest); longest > goal {
				t.Errorf("the goal is %v", goal)
			}
		}
	})
}
