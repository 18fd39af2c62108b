package bench

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const limitNote = "the run ended early, on reaching --max-mb"

func bulk(ctx context.Context, t *trial) error {
	spent, records, err := t.runStream(ctx, false)
	if err != nil {
		return err
	}
	bytes := records * int64(t.RecordBytes)
	t.reportBytes(spent, bytes)
	if written := spent.brokers.WrittenBytes; written > 0 {
		t.report("disk writes", float64(written)/float64(bytes), "bytes/byte", Lower)
	}
	return nil
}

func wide(ctx context.Context, t *trial) error {
	spent, records, err := t.runStream(ctx, true)
	if err == nil {
		t.reportBytes(spent, records*int64(t.RecordBytes))
	}
	return err
}

func small(ctx context.Context, t *trial) error {
	spent, records, err := t.runStream(ctx, false)
	if err == nil {
		t.reportCount(spent, records, "records")
	}
	return err
}

// runStream measures one producer that sends as fast as the cluster acknowledges.
func (t *trial) runStream(ctx context.Context, keyed bool) (spent cost, records int64, err error) {
	s, err := t.newStream(ctx, keyed)
	if err != nil {
		return cost{}, 0, err
	}
	limit := t.recordsIn(t.MaxMB)
	if _, err := s.sendFor(ctx, t.leadIn(), limit/10); err != nil {
		return cost{}, 0, err
	}
	spent, err = t.measure(func() error {
		records, err = s.sendFor(ctx, t.Duration, limit)
		return err
	})
	if err != nil {
		return cost{}, 0, err
	}
	if records == limit {
		t.note(limitNote)
	}
	return spent, records, t.verify(ctx, s.sent, s.topic)
}

// stream spreads records over a new topic: by key, or a batch to each partition in turn.
type stream struct {
	*producer
	topic           string
	keyed           bool
	partitions      int64
	recordsPerBatch int64
}

func (t *trial) newStream(ctx context.Context, keyed bool) (*stream, error) {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return nil, err
	}
	var options []kgo.Opt
	if keyed {
		options = append(options, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	}
	p, err := t.newProducer(topic, options...)
	return &stream{
		producer: p, topic: topic, keyed: keyed, partitions: int64(t.Partitions),
		recordsPerBatch: int64(max(1, t.BatchBytes/(t.RecordBytes+recordOverheadBytes))),
	}, err
}

// sendFor sends until the time or the limit is reached, and waits for the acknowledgements.
func (s *stream) sendFor(ctx context.Context, duration time.Duration, limit int64) (records int64, err error) {
	const recordsPerClockReading = 64
	began := time.Now()
	for records < limit {
		record := s.next(s.sent.records / s.recordsPerBatch % s.partitions)
		if s.keyed {
			record.Key = binary.BigEndian.AppendUint64(record.Key, uint64(s.sent.records))
		}
		if err := s.send(ctx, record); err != nil {
			return 0, err
		}
		if records++; records%recordsPerClockReading == 0 && time.Since(began) >= duration {
			break
		}
	}
	return records, s.flush(ctx)
}
