package segment

import (
	"errors"
	"fmt"
	"syscall"

	"splav/disk"
)

// Damage is a stretch of a file that does not hold what was written. It wraps disk.ErrDamaged.
type Damage struct {
	File string
	// The offsets from From to before To cannot be read.
	From, To int64
	// Position and Bytes locate the stretch in the file.
	Position, Bytes int64
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%v: offsets %d to %d are corrupt or missing in %s (%d bytes at position %d)",
		disk.ErrDamaged, d.From, d.To-1, d.File, d.Bytes, d.Position)
}

func (d *Damage) Unwrap() error { return disk.ErrDamaged }

func (s *Segment) describe(bad span) *Damage {
	return &Damage{
		File: s.Name(), From: bad.from.offset, To: bad.to.offset,
		Position: bad.from.position, Bytes: bad.to.position - bad.from.position,
	}
}

// noteDamage returns the whole damaged stretch that bad is part of.
func (s *Segment) noteDamage(bad span) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.damaged = s.damaged.with(bad)
	whole, _ := s.damaged.firstAfter(bad.from.position)
	return s.describe(whole)
}

func (s *Segment) noteChecked(chunk span, bad spans) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked, s.damaged = s.checked.with(chunk), s.damaged.without(chunk)
	for _, batches := range bad {
		s.damaged = s.damaged.with(batches)
	}
}

// Damage lists what has been found so far.
func (s *Segment) Damage() (found []*Damage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, bad := range s.damaged {
		found = append(found, s.describe(bad))
	}
	return found
}

// NoteShort records that the file, if there is one, has only size bytes.
func (s *Segment) NoteShort(size int64) error {
	x, err := s.indexFrom(s.base)
	if err == nil {
		_ = s.noteDamage(span{x.at(x.chunkOfPosition(size)).point(), x.end.point()})
	}
	return err
}

// Verify reads about maxBytes from offset on, checked before or not, and adds what
// is wrong or unreadable to Damage. It returns the offset to go on from.
func (s *Segment) Verify(offset, maxBytes int64) (next, bytes int64, err error) {
	x, err := s.indexFrom(offset)
	if err != nil {
		return offset, 0, err
	}
	for i := x.chunkOfOffset(offset); i < x.chunks(); i++ {
		from, to := x.at(i).point(), x.at(i+1).point()
		err := s.readChunk(x, i, wholeBatches, offset, visitNothing)
		if errors.Is(err, syscall.EIO) { // a bad sector; a later pass that can read it withdraws this
			err = s.noteDamage(span{from, to})
		}
		if err != nil && !errors.Is(err, disk.ErrDamaged) {
			return from.offset, bytes, err
		}
		if bytes += to.position - from.position; bytes >= maxBytes {
			return to.offset, bytes, nil
		}
	}
	return x.end.offset, bytes, nil
}
