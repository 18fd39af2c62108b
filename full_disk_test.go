package splav_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/disk"
)

const smallDiskBytes = 24 << 20

// filled is a cluster whose topic "bulk" has taken every disk to the watermark.
func filled(t *testing.T) (s *simulated, admin *kadm.Client) {
	s = simulate(t)
	for _, volume := range s.disks {
		volume.SetCapacity(smallDiskBytes)
	}
	s.startAll()
	admin = kadm.NewClient(s.client())
	must(admin.CreateTopics(t.Context(), 3, 3, nil, "orders", "bulk"))(t)
	must(s.client().ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("kept")}).First())(t)
	producer := s.client(kgo.RecordRetries(1), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range smallDiskBytes / 100_000 {
		err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "bulk", Value: make([]byte, 100_000)}).FirstErr()
		if errors.Is(err, kerr.KafkaStorageError) {
			return s, admin
		}
		must(0, err)(t)
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatal("no produce was refused")
	return nil, nil
}

// wantAllButProduce reads and commits, and then deletes a topic for writes to resume.
func (s *simulated) wantAllButProduce(admin *kadm.Client, commits int64) {
	t := s.t
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if records := s.client(kgo.ConsumeTopics("orders")).PollFetches(ctx).Records(); len(records) != 1 {
		t.Fatalf("read %v", records)
	}
	for offset := range commits {
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, offset, -1)
		must(0, admin.CommitAllOffsets(ctx, "readers", offsets))(t)
	}
	must(admin.DeleteTopic(ctx, "bulk"))(t)
	must(s.client().ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: make([]byte, 100_000)}).First())(t)
}

func TestAtTheWatermarkOnlyProducersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, admin := filled(t)
		before := must(admin.ListTopics(t.Context(), "orders"))(t)["orders"].Partitions
		// Each commit takes a block of write-ahead log, which makes more than the reserve in all.
		s.wantAllButProduce(admin, smallDiskBytes/8/disk.BlockBytes)
		for index, p := range must(admin.ListTopics(t.Context(), "orders"))(t)["orders"].Partitions {
			if p.LeaderEpoch != before[index].LeaderEpoch {
				t.Errorf("a replica of partition %d failed", index)
			}
		}
	})
}

func TestNodesRestartWithNoByteFreeAndDeleteATopic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := filled(t)
		for i, volume := range s.disks {
			s.disks[i] = volume.Kill()
		}
		for i, volume := range s.disks {
			stop(t, s.nodes[i])
			filler := must(volume.Open("/filler", disk.Create))(t)
			must(0, errors.Join(filler.Allocate(must(volume.Space("/"))(t).FreeBytes), filler.Close()))(t)
		}
		s.startAll()
		s.wantAllButProduce(kadm.NewClient(s.client()), 10)
	})
}
