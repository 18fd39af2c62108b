package segment

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sort"

	"splav/buffer"
	"splav/disk"
	"splav/protocol"
)

const (
	windowBytes = 64 << 10

	// A growing segment saves its index when this much, and a 16th of it, is not in there.
	minUnsavedBytes = 1 << 20
)

// index is a reader's view of the marks. Chunk i lies between at(i) and at(i+1).
type index struct {
	marks []mark
	end   mark
}

func (x index) chunks() int { return len(x.marks) }

func (x index) at(i int) mark {
	if i == len(x.marks) {
		return x.end
	}
	return x.marks[i]
}

// last returns the last chunk whose start is early enough, or else the first.
func (x index) last(earlyEnough func(mark) bool) int {
	return max(0, sort.Search(len(x.marks), func(i int) bool { return !earlyEnough(x.marks[i]) })-1)
}

func (x index) chunkOfOffset(offset int64) int {
	return x.last(func(m mark) bool { return m.offset <= offset })
}

func (x index) chunkOfPosition(position int64) int {
	return x.last(func(m mark) bool { return int64(m.position) <= position })
}

// indexFrom returns an index that reaches back to offset, loading it if need be.
func (s *Segment) indexFrom(offset int64) (index, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.searched = true
	for s.marks[0].position > 0 && offset < s.marks[0].offset {
		if err := s.load(); err != nil {
			return index{}, err
		}
	}
	return index{marks: s.marks, end: s.end}, nil
}

// load drops the lock while it reads, or waits for another reader to.
func (s *Segment) load() error {
	if done := s.loading; done != nil {
		s.mu.Unlock()
		<-done
		s.mu.Lock()
		return nil
	}
	s.loading = make(chan struct{})
	end := s.marks[0]
	s.mu.Unlock()
	older, savedTo, err := s.marksBefore(end)
	s.mu.Lock()
	close(s.loading)
	s.loading = nil
	if err == nil {
		s.marks, s.savedTo = slices.Concat(older, s.marks), min(s.savedTo, savedTo)
	}
	return err
}

// marksBefore takes what it can from the index file, and the rest from the headers.
// Where those are damaged it leaves a chunk that no check will pass. It also says
// at which position the index file falls short, if it does.
func (s *Segment) marksBefore(end mark) (marks []mark, savedTo uint32, err error) {
	saved := s.readIndexFile()
	saved = saved[:sort.Search(len(saved), func(i int) bool { return !saved[i].precedes(end) })]
	var whole bool
	if len(saved) > 0 {
		marks, whole, err = s.extend(saved, end)
		if whole && len(marks) == len(saved) {
			return marks, MaxBytes, nil
		}
		if whole || err != nil {
			return marks, saved[len(saved)-1].position, err
		}
	}
	rebuilt, whole, err := s.extend([]mark{firstMark(s.base)}, end)
	if !whole && len(saved) > 0 {
		return marks, MaxBytes, err // the file is at fault, not the index
	}
	return rebuilt, 0, err
}

// extend walks the headers from the last mark, and reports whether they lead to end.
func (s *Segment) extend(known []mark, end mark) (marks []mark, whole bool, err error) {
	scratch := buffer.Get(windowBytes)
	defer scratch.Release()
	var window []byte // the file from at on
	marks, at := known, known[len(known)-1]
	for at.position < end.position {
		if len(window) < protocol.BatchHeaderBytes {
			if window, err = s.readUpTo(scratch.Bytes, int64(at.position)); err != nil {
				return nil, false, err
			}
		}
		if len(window) < protocol.BatchHeaderBytes || !at.admits(window, end) {
			return marks, false, nil
		}
		header := protocol.Batch(window)
		marks, at, window = withMark(marks, at), at.after(header), window[min(header.Size(), len(window)):]
	}
	if at.checksum != end.checksum {
		return known, false, nil // any of the headers may be the wrong one
	}
	return marks, true, nil
}

// readUpTo returns fewer bytes where the file is short or missing.
func (s *Segment) readUpTo(p []byte, position int64) ([]byte, error) {
	var n int
	err := s.file.use(func(file disk.File) (err error) {
		n, err = file.ReadAt(p, position)
		return err
	})
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return p[:n], err
}

// readIndexFile returns nothing on any failure, as the index can be rebuilt.
func (s *Segment) readIndexFile() (marks []mark) {
	source := s.indexFile()
	defer source.close()
	_ = source.use(func(file disk.File) error {
		size, err := file.Size()
		if err != nil || size > maxIndexBytes {
			return err
		}
		record := make([]byte, size)
		if _, err := file.ReadAt(record, 0); err != nil {
			return err
		}
		marks, err = decodeMarks(record, s.base)
		return err
	})
	return marks
}

// SaveIndex writes the index file if it is behind. While the segment grows, it
// may stay behind by an amount that is quick to rebuild.
func (s *Segment) SaveIndex(growing bool) error {
	s.mu.Lock()
	unsaved := s.end.position - s.savedTo
	skip := unsaved == 0 || growing && unsaved < max(minUnsavedBytes, s.end.position/16) || len(s.damaged) > 0
	s.mu.Unlock()
	if skip {
		return nil
	}
	x, err := s.indexFrom(s.base)
	if err != nil {
		return err
	}
	target := s.indexFile()
	target.create = true
	defer target.close()
	record := encodeMarks(x.marks)
	err = target.use(func(file disk.File) error {
		if _, err := file.WriteAt(record, 0); err != nil {
			return err
		}
		return file.Truncate(int64(len(record)))
	})
	if err == nil {
		s.mu.Lock()
		s.savedTo = x.end.position
		s.mu.Unlock()
	}
	return err
}

// Trim frees the part of the index that is saved, unless a reader has used the
// index since the last Trim, and what only a busy segment needs.
func (s *Segment) Trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.searched && s.loading == nil && len(s.damaged) == 0 {
		if keep := (index{marks: s.marks}).chunkOfPosition(int64(s.savedTo)); keep > 0 {
			s.marks = slices.Clone(s.marks[keep:])
		}
	}
	if !s.written {
		s.recent = nil
	}
	s.searched, s.written = false, false
}
