package clients

import (
	"context"
	"errors"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

// produce uses the Writer's default of acks=0.
func (kafkaGo) produce(ctx context.Context, j job, messages []message) error {
	// The default transport is global, and would keep one test's metadata for the next.
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	for _, run := range byCodec(messages) {
		writer := &kafka.Writer{Addr: kafka.TCP(j.brokers...), Topic: j.topic, Transport: transport}
		if err := writer.Compression.UnmarshalText([]byte(run[0].Codec)); err != nil {
			return err
		}
		var batch []kafka.Message
		for _, m := range run {
			batch = append(batch, kafka.Message{
				Key: []byte(m.Key), Value: []byte(m.Value),
				Headers: []kafka.Header{{Key: codecHeader, Value: []byte(m.Codec)}},
			})
		}
		if err := errors.Join(writer.WriteMessages(ctx, batch...), writer.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (kafkaGo) consume(ctx context.Context, j job, count int) ([]record, error) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: j.brokers, Topic: j.topic, GroupID: j.group})
	defer reader.Close()
	var records []record
	for len(records) < count {
		// ReadMessage commits each record before it returns.
		m, err := reader.ReadMessage(ctx)
		if err != nil {
			return records, err
		}
		headers := joinHeaders(m.Headers, func(h kafka.Header) (string, []byte) { return h.Key, h.Value })
		records = append(records, record{int32(m.Partition), m.Offset, string(m.Key), string(m.Value), headers})
	}
	return records, nil
}
