package clients

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
)

type saramaClient struct{}

func (saramaClient) produce(_ context.Context, j job, messages []message) error {
	for _, run := range byCodec(messages) {
		config := sarama.NewConfig()
		config.Producer.Return.Successes = true // A SyncProducer requires it.
		if err := config.Producer.Compression.UnmarshalText([]byte(run[0].Codec)); err != nil {
			return err
		}
		producer, err := sarama.NewSyncProducer(j.brokers, config)
		if err != nil {
			return err
		}
		var batch []*sarama.ProducerMessage
		for _, m := range run {
			batch = append(batch, &sarama.ProducerMessage{
				Topic: j.topic, Key: sarama.StringEncoder(m.Key), Value: sarama.StringEncoder(m.Value),
				Headers: []sarama.RecordHeader{{Key: []byte(codecHeader), Value: []byte(m.Codec)}},
			})
		}
		if err := errors.Join(producer.SendMessages(batch), producer.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (saramaClient) consume(ctx context.Context, j job, count int) ([]record, error) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup(j.brokers, j.group, config)
	if err != nil {
		return nil, err
	}
	session, done := context.WithCancel(ctx)
	defer done()
	handler := &saramaHandler{count: count, done: done}
	// Consume returns at each rebalance, and commits when it does.
	for err == nil && session.Err() == nil {
		err = group.Consume(session, []string{j.topic}, handler)
	}
	return handler.records, errors.Join(err, group.Close(), ctx.Err())
}

type saramaHandler struct {
	count int
	done  func()

	mu      sync.Mutex
	records []record
}

func (*saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h *saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		session.MarkMessage(m, "")
		headers := joinHeaders(m.Headers, func(h *sarama.RecordHeader) (string, []byte) { return string(h.Key), h.Value })
		h.mu.Lock()
		h.records = append(h.records, record{m.Partition, m.Offset, string(m.Key), string(m.Value), headers})
		if len(h.records) == h.count {
			h.done()
		}
		h.mu.Unlock()
	}
	return nil
}
