package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// replay reads one log over and over. Verifying it first brings it into the page cache.
func replay(ctx context.Context, t *trial) error {
	log, err := t.fillLog(ctx)
	if err != nil {
		return err
	}
	if err := t.verify(ctx, log.sent, log.topic); err != nil {
		return err
	}
	var records int64
	spent, err := t.measure(func() error {
		for began := time.Now(); records == 0 || time.Since(began) < t.Duration; records += log.sent.records {
			if err := t.scan(ctx, log.topic, log.sent.records); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		t.reportBytes(spent, records*int64(t.RecordBytes))
	}
	return err
}

// backlog measures latency for as long as a reader takes to drain a cold log.
func backlog(ctx context.Context, t *trial) error {
	log, err := t.fillLog(ctx)
	if err != nil {
		return err
	}
	if err := t.evictPageCache(); err != nil {
		return err
	}
	loop, err := t.newOpenLoop(ctx)
	if err != nil {
		return err
	}
	var drain cost
	err = loop.runDuring(ctx, func(ctx context.Context) (err error) {
		drain, err = t.measure(func() error { return t.scan(ctx, log.topic, log.sent.records) })
		return err
	})
	if err != nil {
		return err
	}
	t.reportBytes(drain, log.sent.records*int64(t.RecordBytes))
	return loop.finish(ctx)
}

func (t *trial) fillLog(ctx context.Context) (*stream, error) {
	s, err := t.newStream(ctx, false)
	if err != nil {
		return nil, err
	}
	_, err = s.sendFor(ctx, math.MaxInt64, t.recordsIn(t.LogMB))
	return s, err
}

func (t *trial) evictPageCache() error {
	const warning = "the log may have been read from memory, not disk: "
	if t.target.Cluster == nil {
		t.note(warning + "only the brokers' own machines can evict their page cache")
		return nil
	}
	err := t.target.Cluster.EvictPageCache()
	if errors.Is(err, errors.ErrUnsupported) {
		t.note(warning + err.Error())
	} else if err != nil {
		return fmt.Errorf("evict the page cache: %w", err)
	}
	return nil
}
