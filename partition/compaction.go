package partition

import (
	"context"
	"time"

	"splav/log"
	"splav/protocol"
)

const (
	// While the node stores records, compaction works for a stint and then rests
	// for restFactor times as long.
	stint      = time.Millisecond
	restFactor = 3
	// maxRest keeps a stint that was mostly a wait for the disk from counting in full.
	maxRest = 50 * time.Millisecond
	// quietAfter is how long the node must have stored nothing for compaction to run flat out.
	quietAfter = 250 * time.Millisecond
)

// compactLoop backs off only when no log is due: one with more keys than a round
// can hold needs several.
func (s *Store) compactLoop(ctx context.Context) {
	for pauseUnless(ctx, max(s.settings.Load().CleanerBackoff, minUpkeepInterval), s.reconfigured) {
		for s.compactAll(ctx) && pause(ctx, minUpkeepInterval) {
			continue
		}
	}
}

func (s *Store) compactAll(ctx context.Context) (compactedAny bool) {
	pacer := pacer{resumed: time.Now()}
	pace := func(bytes int) time.Duration {
		return pacer.rest(time.Now(), bytes, s.flushes.Load(), s.settings.Load().CleanerBytesPerSecond)
	}
	defer s.holds.cleaning.Store(false)
	for p := range s.partitions {
		if ctx.Err() != nil {
			return false
		}
		if !s.cleanable(p, time.Now()) {
			continue
		}
		if p.config.Load().Compact {
			compacted, err := p.compact(ctx, time.Now(), pace)
			s.report(ctx, "compaction failed", p, err)
			compactedAny = compactedAny || compacted
		} else if p.config.Load().Queue {
			s.report(ctx, "could not free the disk of settled jobs", p, p.sift(ctx, pace))
		}
	}
	return compactedAny
}

// compact stays below the durable checkpoint. Recovery cuts the log back to there,
// and must not find a record gone for the sake of a later one that it cut off.
func (p *Partition) compact(ctx context.Context, now time.Time, pace func(bytes int) time.Duration) (bool, error) {
	p.rewrites.Add(1)
	defer p.rewrites.Add(-1)
	config := p.config.Load()
	compacted, err := p.log.Compact(ctx, log.Compaction{
		Below: p.durableEnd.Load(), Now: now, DirtyRatio: config.MinCleanableDirtyRatio,
		MinLag: config.MinCompactionLag, MaxLag: config.MaxCompactionLag, DeleteRetention: config.DeleteRetention,
		Pace: pace,
		Keep: func(batch protocol.Batch) bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.producers.isLatest(batch.ProducerID(), batch.BaseOffset())
		},
	})
	if compacted {
		p.changed.Store(true)
	}
	return compacted, err
}

// pacer keeps compaction out of the way of producers, and within its byte rate.
type pacer struct {
	resumed time.Time
	bytes   int // read since then

	flushes   uint64
	busyUntil time.Time
}

// rest says how long to pause after reading some bytes. flushes counts the node's writes.
func (p *pacer) rest(now time.Time, bytes int, flushes uint64, bytesPerSecond float64) time.Duration {
	p.bytes += bytes
	worked := max(now.Sub(p.resumed), 0)
	rest := time.Duration(float64(p.bytes)/bytesPerSecond*float64(time.Second)) - worked
	if worked < stint && rest < stint {
		return 0
	}
	if flushes != p.flushes {
		p.flushes, p.busyUntil = flushes, now.Add(quietAfter)
	}
	if now.Before(p.busyUntil) {
		rest = max(rest, min(restFactor*worked, maxRest))
	}
	rest = max(rest, 0)
	p.resumed, p.bytes = now.Add(rest), 0
	return rest
}
