package bench

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	recordsPerTransaction    = 10
	partitionsPerTransaction = 2
)

// transactions has each producer commit one small transaction after another.
func transactions(ctx context.Context, t *trial) error {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	producers := make([]*producer, t.Clients)
	for i := range producers {
		producers[i], err = t.newProducerWith(topic, kgo.TransactionalID(fmt.Sprintf("%s-%d", t.prefix, i)), kgo.ManualFlushing())
		if err != nil {
			return err
		}
	}
	limit := max(t.recordsIn(t.MaxMB)/recordsPerTransaction, 1)
	spent, count, err := t.runClosedLoop(ctx, limit, func(ctx context.Context, client int) error {
		return producers[client].transact(ctx, int64(client), int64(t.Partitions))
	})
	if err != nil {
		return err
	}
	t.reportCount(spent, count, "transactions")

	var written tally
	for _, p := range producers {
		written.merge(p.sent)
	}
	client, err := t.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	return (&reader{client: client}).readAll(ctx, written)
}

// transact writes to the next few partitions, so that successive transactions differ.
func (p *producer) transact(ctx context.Context, client, partitions int64) error {
	if err := p.client.BeginTransaction(); err != nil {
		return err
	}
	first := client + p.sent.records/recordsPerTransaction
	for i := range int64(recordsPerTransaction) {
		if err := p.send(ctx, p.next((first+i%partitionsPerTransaction)%partitions)); err != nil {
			return err
		}
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	return p.client.EndTransaction(ctx, kgo.TryCommit)
}
