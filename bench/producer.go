package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	producerBufferBytes = 32 << 20 // the Java producer's buffer.memory
	recordOverheadBytes = 12
)

// producer sends the trial's payloads in turn, and tallies them. One goroutine uses it.
type producer struct {
	client   *kgo.Client
	payloads []payload
	sent     tally

	// acknowledged, if set, sees each stored record, on another goroutine.
	acknowledged func(*kgo.Record)

	records sync.Pool // reused, since the client's garbage costs the brokers CPU
	promise func(*kgo.Record, error)
	failure atomic.Pointer[error]
}

// newProducer leaves the choice of partition to the caller, unless options say otherwise.
func (t *trial) newProducer(topic string, options ...kgo.Opt) (*producer, error) {
	return t.newProducerWith(topic, append(options, kgo.AllowIdempotentProduceCancellation())...)
}

// newProducerWith also takes the options of a transactional producer.
func (t *trial) newProducerWith(topic string, options ...kgo.Opt) (*producer, error) {
	client, err := t.newClient(append([]kgo.Opt{
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codecs[t.Codec]),
		kgo.ProducerBatchMaxBytes(int32(t.BatchBytes)),
		kgo.MaxBufferedRecords(producerBufferBytes/(t.RecordBytes+recordOverheadBytes) + 1),
		kgo.UnknownTopicRetries(-1),
		kgo.RecordDeliveryTimeout(stallTimeout),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	p := &producer{client: client, payloads: t.payloads}
	p.promise = p.finish
	return p, nil
}

// next returns the next record, which counts as sent. Its key is empty, with
// the capacity of its last use.
func (p *producer) next(partition int64) *kgo.Record {
	record, reused := p.records.Get().(*kgo.Record)
	if !reused {
		record = new(kgo.Record)
	}
	payload := p.payloads[p.sent.records%int64(len(p.payloads))]
	*record = kgo.Record{Key: record.Key[:0], Value: payload.value, Partition: int32(partition)}
	p.sent.add(payload.checksum)
	return record
}

// send waits only for room in the client's buffer. Its error is that of any
// earlier record.
func (p *producer) send(ctx context.Context, record *kgo.Record) error {
	p.client.Produce(ctx, record, p.promise)
	return p.err()
}

// flush waits until everything sent is acknowledged.
func (p *producer) flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	return p.err()
}

func (p *producer) finish(record *kgo.Record, err error) {
	if err != nil {
		failure := fmt.Errorf("produce to %s partition %d: %w", record.Topic, record.Partition, err)
		p.failure.CompareAndSwap(nil, &failure)
		return
	}
	if p.acknowledged != nil {
		p.acknowledged(record)
	}
	p.records.Put(record)
}

func (p *producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
