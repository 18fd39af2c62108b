package fault

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Workload prepares what it needs on a healthy cluster, and starts its tasks with
// GoWrite and GoRead. Faults begin once every Workload has returned.
type Workload func(ctx context.Context, t *Trial) error

var workloads = []Workload{plainTopic, bulkyTopic, consumerProtocol, compactedTopic, expiringTopic, administeredTopic, topicChurn, transactions, jobs}

func (t *Trial) chooseWorkloads() []Workload {
	if !t.Light {
		return append(slices.Clone(workloads), movingPartitions)
	}
	chosen := []Workload{workloads[0], workloads[1+t.Seed%uint64(len(workloads)-1)]}
	if t.random("whether partitions move").IntN(2) == 0 {
		chosen = append(chosen, movingPartitions)
	}
	return chosen
}

// plainTopic has a partition in each shard, and every kind of client.
func plainTopic(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("plain"), Partitions: 3}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	t.produceWithoutIdempotence("careless", topic)
	t.produceOnce("once", topic)
	t.tail("tail", topic)
	t.pollOffsets(topic)
	t.pollWatermarks(topic)
	return errors.Join(
		t.ProduceInOrder(ctx, "first", topic),
		t.ProduceInOrder(ctx, "second", topic, kgo.ProducerBatchCompression(kgo.NoCompression())),
		t.ConsumeAsGroup(ctx, t.Name("classic"), topic),
	)
}

// bulkyTopic keeps its records for good, or for so short a time that their
// segments go while the write-ahead log still refers to them.
func bulkyTopic(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("bulky"), Partitions: 2, Bulky: true}
	if t.random("bulky").IntN(2) == 0 {
		topic.Retention = time.Second
	}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	t.tail("bulky tail", topic)
	return t.ProduceInOrder(ctx, "bulky", topic, kgo.ProducerBatchCompression(kgo.NoCompression()))
}

func compactedTopic(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("compacted"), Partitions: 1, TombstoneRetention: 2 * time.Second}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	t.tail("compacted tail", topic)
	return t.ProduceInOrder(ctx, "updater", topic)
}

func expiringTopic(ctx context.Context, t *Trial) error {
	topic := &Topic{Name: t.Name("expiring"), Partitions: 1, Retention: 2 * time.Second}
	if err := t.CreateTopic(ctx, t.admin, topic); err != nil {
		return err
	}
	t.tail("expiring tail", topic)
	t.pollOffsets(topic)
	return t.ProduceInOrder(ctx, "ticker", topic)
}
