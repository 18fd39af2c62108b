package segment

import (
	"errors"

	"splav/disk"
)

var errNotLent = errors.New("the segment takes no more batches")

// Link gives the file a second name, through which batches that are yet to be
// appended may be written past its end. Those bytes stay until the name is gone.
func (s *Segment) Link(name string) error {
	f := &s.file
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	for f.busy {
		f.files.changed.Wait()
	}
	if f.retired || f.closed || f.final {
		return errNotLent
	}
	f.overhangs = true
	return f.whileBusy(func() error { return f.files.fs.Link(f.name, name) })
}

// NoteOverhang says that the file is longer than the segment.
func (s *Segment) NoteOverhang() {
	s.file.files.mu.Lock()
	defer s.file.files.mu.Unlock()
	s.file.overhangs = true
}

// CutOverhang cuts the file to the segment's length, unless it has another name.
// The segment must take no more batches.
func (s *Segment) CutOverhang() error {
	f := &s.file
	f.files.mu.Lock()
	for f.busy {
		f.files.changed.Wait()
	}
	f.final = true
	name, overhangs := f.name, f.overhangs
	f.files.mu.Unlock()
	if !overhangs {
		return nil
	}
	if names, err := f.files.fs.Links(name); err != nil || names > 1 {
		return err
	}
	err := f.use(func(handle disk.File) error {
		if size, err := handle.Size(); err != nil || size <= s.Info().Bytes {
			return err
		}
		return handle.Truncate(s.Info().Bytes)
	})
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	f.overhangs = err != nil
	return err
}
