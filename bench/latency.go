package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

func latency(ctx context.Context, t *trial) error {
	loop, err := t.newOpenLoop(ctx)
	if err != nil {
		return err
	}
	before := loop.producer.sent.records
	spent, err := t.measure(func() error {
		return loop.runDuring(ctx, func(ctx context.Context) error { return sleep(ctx, t.Duration) })
	})
	if err != nil {
		return err
	}
	if err := loop.finish(ctx); err != nil {
		return err
	}
	t.reportCost(spent, float64(loop.producer.sent.records-before)/1e6, "s/million")
	return nil
}

// openLoop sends records on a fixed schedule and follows them to a consumer.
// Each record's key is the time it was due, and its delays count from then, so
// a stall is charged to every record it held up.
type openLoop struct {
	trial    *trial
	topic    string
	producer *producer
	reader   *reader
	origin   time.Time

	untilAcknowledged, untilConsumed *ddsketch.DDSketch // milliseconds
	reachedLimit                     bool
}

// newOpenLoop returns a loop that has had its lead-in.
func (t *trial) newOpenLoop(ctx context.Context) (l *openLoop, err error) {
	const relativeAccuracy = 0.005
	l = &openLoop{trial: t, origin: time.Now()}
	if l.topic, err = t.newTopic(ctx, t.Partitions); err != nil {
		return nil, err
	}
	if l.producer, err = t.newProducer(l.topic, kgo.ProducerLinger(0)); err != nil {
		return nil, err
	}
	if l.reader, err = t.newReader(l.topic); err != nil {
		return nil, err
	}
	if l.untilConsumed, err = ddsketch.NewDefaultDDSketch(relativeAccuracy); err != nil {
		return nil, err
	}
	l.untilAcknowledged = l.untilConsumed.Copy()
	l.producer.acknowledged = func(record *kgo.Record) { l.addDelay(l.untilAcknowledged, record) }
	l.reader.visit = func(record *kgo.Record) { l.addDelay(l.untilConsumed, record) }
	return l, l.runDuring(ctx, func(ctx context.Context) error { return sleep(ctx, t.leadIn()) })
}

func (l *openLoop) addDelay(delays *ddsketch.DDSketch, record *kgo.Record) {
	var key [8]byte
	copy(key[:], record.Key)
	delay := time.Since(l.origin) - time.Duration(binary.BigEndian.Uint64(key[:]))
	_ = delays.Add(delay.Seconds() * 1000) // any finite value is in range
}

// runDuring keeps the schedule for as long as work takes, and records the
// delays of just those records.
func (l *openLoop) runDuring(ctx context.Context, work func(context.Context) error) error {
	l.untilAcknowledged.Clear()
	l.untilConsumed.Clear()
	tasks, running := errgroup.WithContext(ctx)
	sending, stopReading := context.WithCancel(running)
	defer stopReading()
	ended := make(chan time.Time, 1)
	tasks.Go(func() error {
		defer func() { ended <- time.Now() }()
		return work(running)
	})
	tasks.Go(func() error {
		defer stopReading()
		return l.sendUntil(running, ended)
	})
	tasks.Go(func() error {
		for sending.Err() == nil {
			if err := l.reader.poll(sending); err != nil && !errors.Is(err, context.Canceled) {
				return err
			}
		}
		return nil
	})
	if err := tasks.Wait(); err != nil {
		return err
	}
	return l.reader.readAll(ctx, l.producer.sent)
}

// sendUntil sends every record that was due before the end, however late it has become.
func (l *openLoop) sendUntil(ctx context.Context, ended <-chan time.Time) error {
	interval := time.Second / time.Duration(l.trial.Rate)
	limit := l.trial.recordsIn(l.trial.MaxMB)
	var end time.Time
	for due := time.Now(); end.IsZero() || due.Before(end); due = due.Add(interval) {
		if l.reachedLimit = l.producer.sent.records >= limit; l.reachedLimit {
			break
		}
		time.Sleep(time.Until(due))
		record := l.producer.next(l.producer.sent.records % int64(l.trial.Partitions))
		record.Key = binary.BigEndian.AppendUint64(record.Key, uint64(due.Sub(l.origin)))
		if err := l.producer.send(ctx, record); err != nil {
			return err
		}
		select {
		case end = <-ended:
		default:
		}
	}
	return l.producer.flush(ctx)
}

// finish reports the delays of the last run.
func (l *openLoop) finish(ctx context.Context) error {
	if l.untilConsumed.IsEmpty() {
		return errors.New("the lead-in alone reached --max-mb")
	}
	if l.reachedLimit {
		l.trial.note(limitNote)
	}
	for _, figure := range []struct {
		name     string
		delays   *ddsketch.DDSketch
		quantile float64
	}{
		{"consumed p50", l.untilConsumed, 0.5},
		{"consumed p99", l.untilConsumed, 0.99},
		{"acknowledged p50", l.untilAcknowledged, 0.5},
		{"acknowledged p99", l.untilAcknowledged, 0.99},
	} {
		delay, err := figure.delays.GetValueAtQuantile(figure.quantile)
		if err != nil {
			return err
		}
		l.trial.report(figure.name, delay, "ms", Lower)
	}
	return l.trial.verifyCount(ctx, l.producer.sent, l.topic)
}
