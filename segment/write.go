package segment

import (
	"fmt"
	"sync"

	"splav/buffer"
	"splav/disk"
	"splav/protocol"
)

// Copying a body this small costs less than giving the kernel one more part.
const maxCopiedBodyBytes = 2 << 10

// Entry is a batch to be written. The header is apart, so that the body can be
// memory that others read.
type Entry struct {
	Header [protocol.BatchHeaderBytes]byte
	Body   []byte
	// The batch's bytes from StoredFrom to before StoredTo are in the file already.
	StoredFrom, StoredTo int
}

// EntryOf splits a batch that already has its offsets.
func EntryOf(batch protocol.Batch) Entry {
	return Entry{Header: [protocol.BatchHeaderBytes]byte(batch), Body: batch[protocol.BatchHeaderBytes:]}
}

// Batch gives access to the fields of the header.
func (e *Entry) Batch() protocol.Batch { return e.Header[:] }

// Bytes is the room that the entry takes in a file.
func (e *Entry) Bytes() int64 { return int64(len(e.Header) + len(e.Body)) }

var partLists = sync.Pool{New: func() any { return new([][]byte) }}

// Write puts entries after the end, in as few system calls as can be. Readers see them after Publish.
func (s *Segment) Write(entries []Entry) error {
	info := s.Info()
	next, size, copied := info.End, info.Bytes, 0
	for i := range entries {
		entry := &entries[i]
		if header := entry.Batch(); !Follows(header, next) || int64(header.Size()) != entry.Bytes() {
			return fmt.Errorf("%s: a malformed batch, or one before offset %d, cannot be appended", s.Name(), next)
		}
		next, size, copied = entry.Batch().LastOffset()+1, size+entry.Bytes(), copied+len(entry.Header)
		if len(entry.Body) <= maxCopiedBodyBytes {
			copied += len(entry.Body)
		}
	}
	if size > MaxBytes {
		return fmt.Errorf("%s: %d bytes is over the limit of %d", s.Name(), size, int64(MaxBytes))
	}

	scratch, parts := buffer.Get(copied), partLists.Get().(*[][]byte)
	defer scratch.Release()
	defer partLists.Put(parts)
	return s.file.use(func(file disk.File) error { return writeAround(file, info.Bytes, entries, scratch.Bytes[:0], parts) })
}

// writeAround writes all that is not stored yet. It joins headers and small bodies in
// scratch, and points at the large bodies.
func writeAround(file disk.File, position int64, entries []Entry, scratch []byte, parts *[][]byte) error {
	write := func() error {
		err := file.WritePartsAt(*parts, position)
		clear(*parts)
		*parts = (*parts)[:0]
		return err
	}
	end := position
	for i := range entries {
		entry := &entries[i]
		scratch = append(scratch, entry.Header[:]...)
		switch {
		case entry.StoredTo > 0:
			*parts, scratch = append(*parts, scratch, entry.Body[:entry.StoredFrom-len(entry.Header)]), scratch[len(scratch):]
			if err := write(); err != nil {
				return err
			}
			position = end + int64(entry.StoredTo)
			if rest := entry.Body[entry.StoredTo-len(entry.Header):]; len(rest) > 0 {
				*parts = append(*parts, rest)
			}
		case len(entry.Body) <= maxCopiedBodyBytes:
			scratch = append(scratch, entry.Body...)
		default:
			*parts, scratch = append(*parts, scratch, entry.Body), scratch[len(scratch):]
		}
		end += entry.Bytes()
	}
	if len(scratch) > 0 {
		*parts = append(*parts, scratch)
	}
	return write()
}

// Publish shows readers the entries of the last Write, appended at the time now.
func (s *Segment) Publish(entries []Entry, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent == nil {
		s.recent = new(recentWrites)
	}
	s.recent.add(s.end.point())
	for i := range entries {
		s.marks = withMark(s.marks, s.end)
		s.end = s.end.after(entries[i].Batch())
	}
	s.modified, s.written = now, true
}

// Cover makes a rewritten segment answer for the offsets before end, and gives it
// the time of the last append to the segments that it replaces.
func (s *Segment) Cover(end, modified int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end.offset, s.modified = max(s.end.offset, end), modified
}

// recentWrites remembers where the last writes began. A reader at the tail has
// read up to one of them, and so finds its place without touching the file.
type recentWrites struct {
	starts [16]point
	count  int
}

func (r *recentWrites) add(start point) {
	r.starts[r.count%len(r.starts)] = start
	r.count++
}

func (r *recentWrites) find(offset int64) (position int64, ok bool) {
	if r == nil {
		return 0, false
	}
	for _, start := range r.starts[:min(r.count, len(r.starts))] {
		if start.offset == offset {
			return start.position, true
		}
	}
	return 0, false
}
