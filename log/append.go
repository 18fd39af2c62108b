package log

import (
	"fmt"
	"sync"
	"time"

	"splav/protocol"
	"splav/segment"
)

// pending is what awaits a Flush. It is pooled, so that an idle log has none.
type pending struct {
	entries []segment.Entry
	origins []Origin
	now     int64
}

var pendingPool = sync.Pool{New: func() any { return new(pending) }}

// Next is the offset that the next Append assigns.
func (l *Log) Next() int64 { return l.next }

// Append gives a validated batch the next offsets, and returns the first. The batch
// is not changed, and must stay as it is until Flush returns. An appendTime other
// than protocol.NoTimestamp becomes the time of its records; now ages the segment.
func (l *Log) Append(batch protocol.Batch, leaderEpoch int32, appendTime int64, now time.Time) (baseOffset int64) {
	return l.AppendFrom(Origin{}, batch, leaderEpoch, appendTime, now)
}

// AppendFrom is Append for a batch that may have a Reservation.
func (l *Log) AppendFrom(origin Origin, batch protocol.Batch, leaderEpoch int32, appendTime int64, now time.Time) (baseOffset int64) {
	baseOffset = l.next
	header := batch.StampedHeader(baseOffset, leaderEpoch, appendTime)
	l.gather(segment.Entry{Header: header, Body: batch[protocol.BatchHeaderBytes:]}, now)
	l.pending.origins[len(l.pending.origins)-1] = origin
	l.next += int64(batch.LastOffsetDelta()) + 1
	return baseOffset
}

func (l *Log) gather(entry segment.Entry, now time.Time) {
	if l.pending == nil {
		l.pending = pendingPool.Get().(*pending)
	}
	l.pending.entries, l.pending.now = append(l.pending.entries, entry), now.UnixMilli()
	l.pending.origins = append(l.pending.origins, Origin{})
}

// Flush writes what Append gathered, with one system call for each segment, and
// shows it to readers. After a failure the log only serves reads until it is reopened.
func (l *Log) Flush() error {
	gathered := l.pending
	if gathered == nil {
		return l.failure
	}
	for entries, origins := gathered.entries, gathered.origins; len(entries) > 0 && l.failure == nil; {
		written, err := l.writeSome(entries, origins, gathered.now)
		if err != nil {
			l.failure = fmt.Errorf("append at offset %d: %w", entries[0].Batch().BaseOffset(), err)
		}
		entries, origins = entries[written:], origins[written:]
	}
	clear(gathered.entries)
	gathered.entries, gathered.origins, l.pending = gathered.entries[:0], gathered.origins[:0], nil
	pendingPool.Put(gathered)
	return l.failure
}

// writeSome writes as many entries as belong in one segment.
func (l *Log) writeSome(entries []segment.Entry, origins []Origin, now int64) (written int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return 0, ErrClosed
	}
	target := l.active
	rolls := target == nil || l.config.rolls(target.Info(), entries[0].Bytes(), now)
	if rolls {
		base := entries[0].Batch().BaseOffset()
		target = segment.New(l.store.files, segment.Name(l.dir, base, segment.LogSuffix), base, now)
		l.active, l.reserved = nil, reservations{wary: len(l.reserved.waiting) > 0}
	}
	position := target.Info().Bytes
	entries = fitting(entries, l.config.segmentBytes()-position)
	if entries = entries[:l.reserved.admit(entries, origins, position)]; len(entries) == 0 {
		l.active = nil
		return 0, nil
	}

	l.writing = target
	l.mu.Unlock()
	if rolls {
		err = l.store.fs.MkdirAll(l.dir)
	}
	if err == nil {
		err = target.Write(entries)
	}
	if err != nil && rolls {
		target.Close()
	}
	l.mu.Lock()
	l.writing = nil
	l.changed.Broadcast()
	if err != nil {
		return 0, err
	}

	if rolls {
		l.segments, l.active = append(l.segments, target), target
	}
	for i := range entries {
		if a, ok := abortedBy(entries[i].Batch(), entries[i].Body); ok {
			l.aborted.add(a)
		}
	}
	// End moves first, so that no reader holds records beyond it.
	l.end.Store(entries[len(entries)-1].Batch().LastOffset() + 1)
	target.Publish(entries, now)
	l.reserved.flushed = origins[len(entries)-1]
	return len(entries), nil
}

func (c Config) rolls(active segment.Info, addedBytes, now int64) bool {
	return active.Bytes+addedBytes > c.segmentBytes() || elapsed(active.Created, now, c.SegmentAge)
}

// elapsed reports whether more than limit has passed; never, if there is no limit.
func elapsed(since, now int64, limit time.Duration) bool {
	return limit > 0 && now-since > limit.Milliseconds()
}

// fitting returns the first entry, and those after it for which there is room.
func fitting(entries []segment.Entry, roomBytes int64) []segment.Entry {
	for i := range entries {
		if roomBytes -= entries[i].Bytes(); roomBytes < 0 {
			return entries[:max(i, 1)]
		}
	}
	return entries
}
