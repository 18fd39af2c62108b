package segment

import (
	"errors"
	"math"
	"path/filepath"
	"sync"

	"splav/disk"
	"splav/protocol"
)

// MaxBytes is the most that one file can hold.
const MaxBytes = math.MaxUint32

// Info describes a segment's content exactly. Times are Unix milliseconds.
type Info struct {
	// The segment answers for the offsets from Base to before End, though
	// compaction may have left none of them.
	Base, End    int64
	Bytes        int64
	MaxTimestamp int64
	// Created and Modified are the times of the first and the last append.
	Created, Modified int64
	// Checksum covers the headers of all batches.
	Checksum uint32
}

// Segment has one writer and any number of readers.
type Segment struct {
	base int64
	file file

	mu                sync.Mutex
	end               mark
	created, modified int64
	// marks is the newest part of the index: all of it if it starts at position 0.
	// Readers keep slices of it, so its elements never change.
	marks    []mark
	loading  chan struct{}
	savedTo  uint32 // the index file reaches this position
	searched bool   // the index was used since the last Trim
	written  bool   // so was Publish
	recent   *recentWrites
	checked  spans // written or verified by this process
	damaged  spans
}

// Open returns the segment that info describes. It touches no file.
func Open(files *Files, name string, info Info) *Segment {
	end := mark{offset: info.End, maxTimestamp: info.MaxTimestamp, position: uint32(info.Bytes), checksum: info.Checksum}
	return &Segment{
		base: info.Base, file: file{files: files, name: name},
		end: end, created: info.Created, modified: info.Modified,
		marks: []mark{end}, savedTo: end.position,
		checked: spans{{from: end.point(), to: point{position: math.MaxInt64}}},
	}
}

// New returns an empty segment. Its first Write or Sync creates the file.
func New(files *Files, name string, base, created int64) *Segment {
	s := Open(files, name, Info{Base: base, End: base, MaxTimestamp: protocol.NoTimestamp, Created: created, Modified: created})
	s.file.create = true
	return s
}

// Info describes what readers can see.
func (s *Segment) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.infoAt(s.end)
}

func (s *Segment) infoAt(end mark) Info {
	return Info{
		Base: s.base, End: end.offset, Bytes: int64(end.position), MaxTimestamp: end.maxTimestamp,
		Created: s.created, Modified: s.modified, Checksum: end.checksum,
	}
}

// Base is the offset that the segment is named after.
func (s *Segment) Base() int64 { return s.base }

// Name is the path of the file.
func (s *Segment) Name() string { return s.file.path() }

func (s *Segment) indexFile() *file {
	return &file{files: s.file.files, name: Name(filepath.Dir(s.Name()), s.base, IndexSuffix)}
}

// Sync makes the file's bytes durable.
func (s *Segment) Sync() error { return s.file.use(disk.File.Sync) }

// Rename moves the file, without disturbing readers.
func (s *Segment) Rename(to string) error { return s.file.rename(to) }

// Hold keeps the segment readable until Release, even if it is retired. It
// takes no descriptor.
func (s *Segment) Hold() { s.file.hold() }

// Release ends a Hold.
func (s *Segment) Release() {
	_ = s.file.letGo() // a retired file that stays behind is swept up when the log is next opened
}

// Retire deletes the segment as soon as nobody holds it. Its name is free at once.
func (s *Segment) Retire() error {
	return errors.Join(s.file.files.fs.Remove(s.indexFile().name), s.file.retire())
}

// Close gives up the descriptor. Ranges that have not begun to be sent fail.
func (s *Segment) Close() { s.file.close() }
