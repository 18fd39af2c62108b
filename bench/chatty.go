package bench

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// chatty gives each producer its own connection and one record in flight.
func chatty(ctx context.Context, t *trial) error {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	producers := make([]*producer, t.Clients)
	for i := range producers {
		if producers[i], err = t.newProducer(topic, kgo.ProducerLinger(0)); err != nil {
			return err
		}
	}
	limit := t.recordsIn(t.MaxMB)
	spent, records, err := t.runClosedLoop(ctx, limit, func(ctx context.Context, client int) error {
		p := producers[client]
		return p.client.ProduceSync(ctx, p.next(int64(client%t.Partitions))).FirstErr()
	})
	if err != nil {
		return err
	}
	t.reportCount(spent, records, "records")
	var written tally
	for _, p := range producers {
		written.merge(p.sent)
	}
	return t.verify(ctx, written, topic)
}

// runClosedLoop has each client repeat a request, one at a time, and counts the requests.
func (t *trial) runClosedLoop(ctx context.Context, limit int64, request func(ctx context.Context, client int) error) (cost, int64, error) {
	var requests atomic.Int64
	repeatFor := func(duration time.Duration, limit int64) error {
		requests.Store(0)
		began := time.Now()
		clients, ctx := errgroup.WithContext(ctx)
		for client := range t.Clients {
			clients.Go(func() error {
				for {
					if err := request(ctx, client); err != nil {
						return err
					}
					if requests.Add(1) >= limit || time.Since(began) >= duration {
						return nil
					}
				}
			})
		}
		return clients.Wait()
	}
	if err := repeatFor(t.leadIn(), limit/10); err != nil {
		return cost{}, 0, err
	}
	spent, err := t.measure(func() error { return repeatFor(t.Duration, limit) })
	if requests.Load() >= limit {
		t.note(limitNote)
	}
	return spent, requests.Load(), err
}
