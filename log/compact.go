package log

import (
	"context"
	"errors"
	"fmt"
	"time"

	"splav/protocol"
	"splav/segment"
)

// maxRounds bounds the layout. Past it, tombstones stay longer than asked, never shorter.
const maxRounds = 256

// Compaction says what Compact may remove, and when it is worth it.
type Compaction struct {
	// Below is the last stable offset at the last durable checkpoint. Only segments that
	// lie wholly before it are read or rewritten.
	Below int64
	Now   time.Time
	// DirtyRatio is the share of bytes not yet compacted at which a round begins.
	DirtyRatio float64
	// MinLag spares segments with younger records. After MaxLag, unless it is zero, a
	// segment is compacted whatever the ratio.
	MinLag, MaxLag time.Duration
	// DeleteRetention is how long a tombstone outlives the round that first saw it.
	DeleteRetention time.Duration
	// Keep names the batches that stay even when empty: each producer's last. May be nil.
	Keep func(protocol.Batch) bool
	// MaxKeys bounds memory, at 25 bytes a key; zero is DefaultMaxKeys. With more
	// keys, a round covers less of the log.
	MaxKeys int
	// Pace is told of each batch that is read, and says how long to rest. May be nil.
	Pace func(bytes int) time.Duration
}

// Compact runs one round if one is due, and reports whether it was. A round leaves
// each key's latest record at its offset, drops aborted records and those without a key,
// and merges small segments. An error or a crash keeps the segments already done.
func (l *Log) Compact(ctx context.Context, c Compaction) (compacted bool, err error) {
	if err := l.beginUpkeep(); err != nil {
		return false, err
	}
	defer l.endUpkeep()
	if err := l.deleteBeforeStart(); err != nil {
		return false, err
	}
	r := &cleaning{Compaction: c, log: l, now: c.Now.UnixMilli()}
	if !r.plan() {
		return false, nil
	}
	if err = r.mapKeys(ctx); err == nil {
		err = r.rewriteAll(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("compact %s: %w", l.dir, err)
	}
	return true, nil
}

// cleaning is one round of compaction.
type cleaning struct {
	Compaction
	log          *Log
	now          int64
	segmentBytes int64
	segments     []*segment.Segment

	// The tombstones before purgeBelow are due. The keys from dirtyFrom to end are in latest.
	purgeBelow, dirtyFrom, end int64
	latest                     *keyMap
	lastBatch                  int64 // its base offset; it stays, so that readers get to end
	sawTombstone               bool
	purgedBelow                int64

	aborted *abortFilter
	// unmarked has the producers whose records the rewrite has met, but not yet their marker.
	unmarked map[int64]bool
}

// plan picks the segments, and decides whether a round is due.
func (r *cleaning) plan() (due bool) {
	l := r.log
	l.mu.Lock()
	segments, active, config := l.segments, l.active, l.config
	l.mu.Unlock()
	r.segmentBytes, r.dirtyFrom = config.segmentBytes(), l.Start()
	var rounds []round
	if l.layout != nil {
		r.dirtyFrom = max(r.dirtyFrom, l.layout.cleanedBelow)
		rounds = l.layout.rounds
	}
	var totalBytes, dirtyBytes int64
	for _, s := range segments {
		if s == active {
			// A log that has gone quiet would otherwise never have its last segment compacted.
			created := s.Info().Created
			if !elapsed(created, r.now, config.SegmentAge) && !elapsed(created, r.now, r.MaxLag) {
				break
			}
			l.seal(s)
		}
		info := s.Info()
		dirty := info.End > r.dirtyFrom
		if info.End > r.Below || dirty && r.MinLag > 0 && !elapsed(newest(info), r.now, r.MinLag) {
			break
		}
		r.segments, r.end, totalBytes = append(r.segments, s), info.End, totalBytes+info.Bytes
		if dirty {
			dirtyBytes += info.Bytes
			due = due || elapsed(info.Created, r.now, r.MaxLag)
		}
	}
	for _, earlier := range rounds {
		if earlier.end <= r.end && r.now-earlier.time >= r.DeleteRetention.Milliseconds() {
			r.purgeBelow = max(r.purgeBelow, earlier.end)
		}
	}
	due = due || r.purgeBelow > l.Start() || dirtyBytes > 0 && float64(dirtyBytes) >= r.DirtyRatio*float64(totalBytes)
	return due && len(r.segments) > 0
}

// mapKeys finds each key's latest offset, and ends the round where the map is full.
func (r *cleaning) mapKeys(ctx context.Context) error {
	r.latest, r.lastBatch = newKeyMap(r.MaxKeys), -1
	// Starting one offset early finds the last batch also when nothing is dirty.
	first := min(r.dirtyFrom, r.end) - 1
	aborted := r.log.newAbortFilter(first, r.end)
	for _, s := range from(r.segments, first) {
		err := r.scan(ctx, s, first, func(batch protocol.Batch) error {
			r.lastBatch = batch.BaseOffset()
			r.sawTombstone = r.sawTombstone || batch.IsControl() && batch.BaseOffset() >= r.dirtyFrom
			if batch.IsControl() || aborted.covers(batch) {
				return nil
			}
			return batch.Records(r.mapKey)
		})
		if errors.Is(err, errStop) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *cleaning) mapKey(record protocol.Record) error {
	if record.Offset < r.dirtyFrom || record.Key == nil {
		return nil
	}
	if !r.latest.put(record.Key, record.Offset) {
		r.end = record.Offset
		return errStop
	}
	r.sawTombstone = r.sawTombstone || record.Value == nil
	return nil
}

// rewriteAll goes from old to new, so that a key's older records are durably gone
// before its tombstone is.
func (r *cleaning) rewriteAll(ctx context.Context) (err error) {
	r.aborted, r.unmarked = r.log.newAbortFilter(0, r.end), map[int64]bool{}
	for rest := r.segments; r.reaches(rest) && err == nil; {
		rest, err = r.rewriteSome(ctx, rest)
	}
	return err
}

func (r *cleaning) reaches(segments []*segment.Segment) bool {
	return len(segments) > 0 && segments[0].Base() < r.end
}

// rewriteSome merges the first segments into one, and returns the others.
func (r *cleaning) rewriteSome(ctx context.Context, segments []*segment.Segment) ([]*segment.Segment, error) {
	w := r.log.beginRewrite(segments[0])
	defer w.abandon()
	for {
		err := r.scan(ctx, segments[0], 0, func(batch protocol.Batch) error { return r.clean(batch, w) })
		if err != nil {
			return nil, err
		}
		segments = segments[1:]
		if !r.reaches(segments) || w.bytes() > 0 && w.bytes()+segments[0].Info().Bytes > r.segmentBytes {
			break
		}
		w.old = append(w.old, segments[0])
	}
	return segments, w.commit(func(y *layout) {
		y.loss = y.loss.and(loss{compacted: true, purgedBelow: r.purgedBelow})
		if !r.reaches(segments) {
			r.conclude(y)
		}
	})
}

func (r *cleaning) clean(batch protocol.Batch, w *rewrite) error {
	switch {
	case batch.BaseOffset() >= r.end, batch.IsControl() && r.keepsMarker(batch):
		return w.add(batch)
	case batch.IsControl():
		return nil
	case batch.IsTransactional():
		r.unmarked[batch.ProducerID()] = true
	}
	keeps := r.keeps
	if r.aborted.covers(batch) {
		keeps = func(protocol.Record) bool { return false }
	}
	filtered, err := batch.Filter(keeps)
	if err != nil {
		return fmt.Errorf("the batch at offset %d: %w", batch.BaseOffset(), err)
	}
	if filtered.RecordCount() == 0 && batch.BaseOffset() != r.lastBatch && (r.Keep == nil || !r.Keep(batch)) {
		return nil
	}
	return w.add(filtered)
}

func (r *cleaning) keeps(record protocol.Record) bool {
	switch {
	case record.Offset >= r.end:
		return true
	case record.Key == nil || r.latest.get(record.Key) > record.Offset:
		return false
	case record.Value == nil && record.Offset < r.purgeBelow:
		r.purgedBelow = max(r.purgedBelow, record.Offset+1)
		return false
	}
	return true
}

// conclude records a finished round.
func (r *cleaning) conclude(y *layout) {
	y.cleanedBelow = max(y.cleanedBelow, r.end)
	var waiting []round
	for i, earlier := range y.rounds {
		thinned := len(y.rounds) >= maxRounds && i%2 == 1 && i < len(y.rounds)-1 // a later round speaks for it
		if earlier.end > max(r.purgeBelow, r.log.Start()) && !thinned {
			waiting = append(waiting, earlier)
		}
	}
	if y.rounds = waiting; r.sawTombstone {
		y.rounds = append(y.rounds, round{end: r.end, time: r.now})
	}
}
