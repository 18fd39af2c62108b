package bench

import (
	"context"
	"errors"
	"time"
)

// partitionsPerTopic stays under Kafka's limit on what one request may create.
const partitionsPerTopic = 1000

func footprint(ctx context.Context, t *trial) error {
	making, err := t.measure(func() error {
		for left := t.Partitions; left > 0; left -= partitionsPerTopic {
			if _, err := t.createTopic(ctx, min(left, partitionsPerTopic)); err != nil {
				return err
			}
		}
		return t.awaitLeaders(ctx, t.Partitions, t.topics...)
	})
	if err != nil {
		return err
	}
	t.report("time to make the partitions", making.elapsed.Seconds(), "s", Lower)

	// A write to each shows that it exists on its followers too, so that they
	// are not still making it while the cluster should be idle.
	p, err := t.newProducer(t.topics[0])
	if err != nil {
		return err
	}
	writing, err := t.measure(func() error {
		for i := range t.Partitions {
			record := p.next(int64(i % partitionsPerTopic))
			record.Topic = t.topics[i/partitionsPerTopic]
			if err := p.send(ctx, record); err != nil {
				return err
			}
		}
		return p.flush(ctx)
	})
	if err != nil {
		return err
	}
	t.report("time to write to each", writing.elapsed.Seconds(), "s", Lower)
	if err := t.measureIdle(ctx); err != nil {
		return err
	}
	return t.verify(ctx, p.sent, t.topics...)
}

func (t *trial) measureIdle(ctx context.Context) error {
	if t.target.Cluster == nil {
		t.note("the brokers' idle CPU and memory can be read only on their own machines")
		return nil
	}
	if err := sleep(ctx, t.Duration/2); err != nil {
		return err
	}
	idle, err := t.measure(func() error { return sleep(ctx, t.Duration) })
	if err != nil {
		return err
	}
	t.report("idle broker CPU", 100*idle.brokers.CPU.Seconds()/idle.elapsed.Seconds(), "% of a core", Lower)
	t.reportMemory(idle)
	return nil
}

// FirstWrite creates a topic, writes one record and returns when that was acknowledged.
func FirstWrite(ctx context.Context, target Target) (acknowledged time.Time, err error) {
	t, err := newTrial(Workload{Name: "first-write"}, target, Options{RecordBytes: 1, Partitions: 1}.or(commonDefaults))
	if err != nil {
		return time.Time{}, err
	}
	defer func() { err = errors.Join(err, t.close(ctx)) }()
	topic, err := t.createTopic(ctx, t.Partitions)
	if err != nil {
		return time.Time{}, err
	}
	p, err := t.newProducer(topic)
	if err != nil {
		return time.Time{}, err
	}
	if err := p.client.ProduceSync(ctx, p.next(0)).FirstErr(); err != nil {
		return time.Time{}, err
	}
	return time.Now(), t.verify(ctx, p.sent, topic)
}
