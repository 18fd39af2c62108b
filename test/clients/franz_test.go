package clients

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franz struct{ groupOptions []kgo.Opt }

func franzRecord(r *kgo.Record) record {
	headers := joinHeaders(r.Headers, func(h kgo.RecordHeader) (string, []byte) { return h.Key, h.Value })
	return record{r.Partition, r.Offset, string(r.Key), string(r.Value), headers}
}

func (franz) produce(ctx context.Context, j job, messages []message) error {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	for _, run := range byCodec(messages) {
		producer, err := kgo.NewClient(kgo.SeedBrokers(j.brokers...), kgo.ProducerBatchCompression(codecs[run[0].Codec]))
		if err != nil {
			return err
		}
		var records []*kgo.Record
		for _, m := range run {
			records = append(records, &kgo.Record{
				Topic: j.topic, Key: []byte(m.Key), Value: []byte(m.Value),
				Headers: []kgo.RecordHeader{{Key: codecHeader, Value: []byte(m.Codec)}},
			})
		}
		err = producer.ProduceSync(ctx, records...).FirstErr()
		producer.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (f franz) newConsumer(j job, options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(j.brokers...), kgo.ConsumerGroup(j.group), kgo.ConsumeTopics(j.topic))
	return kgo.NewClient(append(options, f.groupOptions...)...)
}

func (f franz) consume(ctx context.Context, j job, count int) ([]record, error) {
	consumer, err := f.newConsumer(j)
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	var records []record
	for len(records) < count {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return records, err
		}
		for r := range fetches.RecordsAll() {
			records = append(records, franzRecord(r))
		}
	}
	return records, consumer.CommitUncommittedOffsets(ctx)
}

// cooperate uses franz-go's default assignor, which is cooperative.
func (f franz) cooperate(ctx context.Context, j job, leave <-chan struct{}, report func(string)) error {
	as := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			for _, partition := range moved[j.topic] {
				report(fmt.Sprint(event, " ", partition))
			}
		}
	}
	consumer, err := f.newConsumer(j,
		kgo.OnPartitionsAssigned(as("assigned")), kgo.OnPartitionsRevoked(as("revoked")), kgo.OnPartitionsLost(as("lost")))
	if err != nil {
		return err
	}
	defer consumer.Close()
	select {
	case <-leave:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
