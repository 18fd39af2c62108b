package log

import (
	"errors"
	"fmt"
	"math"

	"splav/protocol"
	"splav/segment"
)

// errStop ends a walk early.
var errStop = errors.New("stop")

// hold returns the first segment with offsets at or after offset, or nil at the end.
func (l *Log) hold(offset int64) (*segment.Segment, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, ErrClosed
	}
	if start, end := l.Start(), l.End(); offset < start || offset > end {
		return nil, fmt.Errorf("%w: %d is not within %d to %d", ErrOutOfRange, offset, start, end)
	}
	segments := from(l.segments, offset)
	if len(segments) == 0 {
		return nil, nil
	}
	segments[0].Hold()
	return segments[0], nil
}

// walk visits the segments from offset to the present end. It looks each one up
// afresh, as compaction may replace them meanwhile.
func (l *Log) walk(offset int64, visit func(s *segment.Segment, offset int64) error) error {
	for end := l.End(); ; {
		s, err := l.hold(offset)
		if s == nil {
			return err
		}
		next := s.Info().End
		err = visit(s, offset)
		s.Release()
		if errors.Is(err, errStop) {
			return nil
		}
		if offset = next; err != nil || offset >= end {
			return err
		}
	}
}

// walkAll is walk from Start, begun again if retention overtakes it.
func (l *Log) walkAll(visit func(s *segment.Segment, offset int64) error) error {
	for {
		if err := l.walk(l.Start(), visit); !errors.Is(err, ErrOutOfRange) {
			return err
		}
	}
}

// Read returns whole batches of one segment, at most maxBytes, from the first that
// ends at or after offset; with atLeastOne, that one whatever its size. At End there
// are none. Bytes that this process has neither written nor read yet are verified.
// The Records hold no descriptor, and outlive retention and compaction.
func (l *Log) Read(offset int64, maxBytes int, atLeastOne bool) (protocol.Records, error) {
	records, _, err := l.readBefore(offset, math.MaxInt64, maxBytes, atLeastOne)
	return records, err
}

// readBefore stops at the batch boundary limit. The records hold no offset from end on.
func (l *Log) readBefore(offset, limit int64, maxBytes int, atLeastOne bool) (records protocol.Records, end int64, err error) {
	records = noRecords
	err = l.walk(offset, func(s *segment.Segment, offset int64) error {
		if offset >= limit {
			return errStop
		}
		found, reached, err := s.ReadBefore(offset, limit, int64(maxBytes), atLeastOne)
		if errors.Is(err, segment.ErrNoBatch) {
			return nil
		}
		if err != nil {
			return err
		}
		if segments := l.snapshot(); len(segments) > 0 && segments[len(segments)-1].Base() > s.Base() && reached < limit {
			found.SetShort()
		}
		records, end = found, reached
		return errStop
	})
	if err != nil {
		return nil, 0, err
	}
	return records, end, nil
}

var noRecords protocol.Records = new(segment.Range)

// ReadBytes returns verified, whole batches from the first that ends at or after
// offset: at most maxBytes, but at least one unless offset is at the end. It stops
// before damage; only damage to the first batch is an error.
func (l *Log) ReadBytes(offset int64, maxBytes int) (batches []byte, err error) {
	next := offset
	err = l.walk(offset, func(s *segment.Segment, offset int64) error {
		return s.Scan(max(offset, next), func(batch protocol.Batch) error {
			if len(batches) > 0 && len(batches)+len(batch) > maxBytes {
				return errStop
			}
			batches, next = append(batches, batch...), batch.LastOffset()+1
			return nil
		})
	})
	if len(batches) > 0 {
		return batches, nil // the next call meets the error, if it lasts
	}
	return nil, err
}

// Match is a record found by its time.
type Match = segment.Match

// OffsetForTime returns the first record whose timestamp is at least the one given.
func (l *Log) OffsetForTime(timestamp int64) (match Match, found bool, err error) {
	err = l.walkAll(func(s *segment.Segment, offset int64) (err error) {
		if match, found, err = s.FindTime(timestamp, offset); found {
			return errStop
		}
		return err
	})
	return match, found, err
}

// OffsetOfMaxTime returns the first record with the largest timestamp, if any has one.
func (l *Log) OffsetOfMaxTime() (match Match, found bool, err error) {
	// Time usually grows with the offset. Starting from the segment that claims the
	// most spares reading each of the others.
	claimed := int64(0)
	for _, s := range from(l.snapshot(), l.Start()) {
		claimed = max(claimed, s.Info().MaxTimestamp)
	}
	if match, found, err = l.OffsetForTime(claimed); found || err != nil {
		return match, found, err
	}
	match.Timestamp = protocol.NoTimestamp
	err = l.walkAll(func(s *segment.Segment, offset int64) error {
		if s.Info().MaxTimestamp <= match.Timestamp {
			return nil
		}
		latest, ok, err := s.FindMaxTime(offset)
		if ok && latest.Timestamp > match.Timestamp {
			match, found = latest, true
		}
		return err
	})
	return match, found, err
}

// Damage lists the damage found so far from Start on, in order. It reads nothing.
func (l *Log) Damage() (found []*segment.Damage) {
	start := l.Start()
	for _, s := range l.snapshot() {
		for _, damage := range s.Damage() {
			if damage.To > start {
				found = append(found, damage)
			}
		}
	}
	return found
}

// Verify is one step of a scrub: it reads about maxBytes from offset, or from Start
// if that is later, and adds what is wrong to Damage. The pass is over when next
// reaches End. The error is never about damage.
func (l *Log) Verify(offset, maxBytes int64) (next, bytes int64, err error) {
	end := l.End()
	next = min(max(offset, l.Start()), end)
	more := false
	err = l.walk(next, func(s *segment.Segment, offset int64) error {
		reached, read, err := s.Verify(offset, maxBytes-bytes)
		next, bytes = max(next, reached), bytes+read
		if more = bytes >= maxBytes; more && err == nil {
			return errStop
		}
		return err
	})
	if errors.Is(err, ErrOutOfRange) {
		return l.Start(), bytes, nil
	}
	if err == nil && !more {
		next = max(next, end)
	}
	return next, bytes, err
}
