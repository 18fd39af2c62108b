package segment

import (
	"errors"
	"io"

	"splav/disk"
	"splav/protocol"
)

// ErrNoBatch means that a segment has no batch at or after an offset.
var ErrNoBatch = errors.New("no batch at or after the offset")

// errStop ends a walk early.
var errStop = errors.New("stop")

// Range is whole batches in a segment's file. It holds the segment, but no descriptor.
type Range struct {
	segment         *Segment
	position, bytes int64
	short           bool
}

var _ protocol.Records = (*Range)(nil)

// Len is the number of bytes.
func (r *Range) Len() int { return int(r.bytes) }

// Short reports that there are batches after these, so waiting for more would not help.
func (r *Range) Short() bool { return r.short }

// SetShort is for a caller that knows of a later segment.
func (r *Range) SetShort() { r.short = true }

// WriteTo sends the bytes; to a socket, without copying them.
func (r *Range) WriteTo(w io.Writer) (int64, error) {
	if r.bytes == 0 {
		return 0, nil
	}
	if r.segment == nil {
		return 0, ErrClosed
	}
	if err := r.segment.file.send(w, r.position, r.bytes); err != nil {
		return 0, err
	}
	return r.bytes, nil
}

// Close lets go of the segment.
func (r *Range) Close() error {
	if r.segment != nil {
		r.segment.Release()
		r.segment = nil
	}
	return nil
}

// Read returns as many batches as fit in maxBytes, from the first that ends at or
// after offset. With atLeastOne, that batch is returned whatever its size. The range
// stops before damage; only damage to its first batch is an error.
func (s *Segment) Read(offset, maxBytes int64, atLeastOne bool) (*Range, error) {
	size := s.Info().Bytes
	from, to, ok := s.locateTail(offset, maxBytes)
	if !ok {
		var err error
		if from, to, err = s.locate(offset, min(maxBytes, MaxBytes), atLeastOne); err != nil {
			return nil, err
		}
	}
	s.Hold()
	return &Range{segment: s, position: from, bytes: to - from, short: to < size}, nil
}

func (s *Segment) locateTail(offset, maxBytes int64) (from, to int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, ok = s.recent.find(offset)
	to = int64(s.end.position)
	_, damaged := s.damaged.firstAfter(from)
	return from, to, ok && to-from <= maxBytes && !damaged
}

func (s *Segment) locate(offset, maxBytes int64, atLeastOne bool) (from, to int64, err error) {
	x, err := s.indexFrom(offset)
	if err != nil {
		return 0, 0, err
	}
	first, err := s.findBatch(x, offset)
	if err != nil {
		return 0, 0, err
	}
	from, to = first.from.position, min(first.from.position+maxBytes, int64(x.end.position))
	if to < first.to.position && !atLeastOne {
		return from, from, nil
	}
	if to <= first.to.position {
		to = first.to.position
	} else if to, err = s.boundaryBefore(x, to); err != nil {
		return 0, 0, err
	}
	to, err = s.soundUpTo(x, from, to)
	return from, to, err
}

func (s *Segment) findBatch(x index, offset int64) (found span, err error) {
	for i := x.chunkOfOffset(offset); i < x.chunks() && err == nil; i++ {
		err = s.readChunk(x, i, headersOnly, offset, func(before, after mark, _ protocol.Batch) error {
			found = span{before.point(), after.point()}
			return errStop
		})
	}
	if err == nil {
		return found, ErrNoBatch
	}
	return found, unlessStopped(err)
}

func unlessStopped(err error) error {
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}

// boundaryBefore rounds a position down to the end of a batch.
func (s *Segment) boundaryBefore(x index, position int64) (int64, error) {
	if position == int64(x.end.position) {
		return position, nil
	}
	i := x.chunkOfPosition(position)
	boundary := int64(x.at(i).position)
	err := s.readChunk(x, i, headersOnly, 0, func(_, after mark, _ protocol.Batch) error {
		if int64(after.position) <= position {
			boundary = int64(after.position)
		}
		return nil
	})
	if errors.Is(err, disk.ErrDamaged) {
		return position, nil // it is noted, so soundUpTo stops before this chunk
	}
	return boundary, err
}

// soundUpTo verifies what this process has not yet seen of a range, and returns
// how far it is free of damage.
func (s *Segment) soundUpTo(x index, from, to int64) (int64, error) {
	for i := x.chunkOfPosition(from); i < x.chunks() && int64(x.at(i).position) < to; i++ {
		s.mu.Lock()
		checked := s.checked.contain(int64(x.at(i).position), int64(x.at(i+1).position))
		s.mu.Unlock()
		if checked {
			continue
		}
		if err := s.readChunk(x, i, wholeBatches, 0, visitNothing); err != nil && !errors.Is(err, disk.ErrDamaged) {
			return 0, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	bad, found := s.damaged.firstAfter(from)
	switch {
	case !found:
		return to, nil
	case bad.from.position <= from:
		return 0, s.describe(bad)
	}
	return min(to, bad.from.position), nil
}

// Scan verifies and visits each batch that ends at or after offset, until the first
// error or damage. A batch is valid only during the call.
func (s *Segment) Scan(offset int64, visit func(protocol.Batch) error) error {
	x, err := s.indexFrom(offset)
	if err != nil {
		return err
	}
	return s.scanChunks(x, x.chunkOfOffset(offset), offset, visit)
}

func (s *Segment) scanChunks(x index, first int, offset int64, visit func(protocol.Batch) error) (err error) {
	for i := first; i < x.chunks() && err == nil; i++ {
		err = s.readChunk(x, i, wholeBatches, offset, func(_, _ mark, batch protocol.Batch) error { return visit(batch) })
	}
	return err
}

// InfoBefore describes the segment as if it had been cut at the batch boundary end.
func (s *Segment) InfoBefore(end int64) (Info, error) {
	x, err := s.indexFrom(s.base)
	if err != nil {
		return Info{}, err
	}
	i := x.chunkOfOffset(end)
	cut := x.at(i)
	err = s.readChunk(x, i, headersOnly, 0, func(_, after mark, _ protocol.Batch) error {
		if after.offset <= end {
			cut = after
		}
		return nil
	})
	cut.offset = end
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.infoAt(cut), err
}
