package log

import (
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"splav/disk"
	"splav/segment"
)

var (
	// ErrOutOfRange means that an offset is before Start or after End.
	ErrOutOfRange = errors.New("offset out of range")
	// ErrClosed is returned after Close or Delete.
	ErrClosed = segment.ErrClosed
)

const (
	maxOpenFiles = 1 << 16

	defaultSegmentBytes = 1 << 30
	maxSegmentBytes     = math.MaxInt32
)

// Store is what the logs of one node share.
type Store struct {
	// CheckRoom is asked before compaction or repair writes so many bytes, and may
	// refuse. Replace it before opening any log.
	CheckRoom func(bytes int) error

	fs     disk.FS
	files  *segment.Files
	logger *slog.Logger
}

// defaultOpenFiles leaves three quarters of the process's descriptors to connections.
func defaultOpenFiles() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only on bad arguments
	return int(min(limit.Cur/4, maxOpenFiles))
}

// NewStore keeps at most openFiles segment and index files open; zero goes by the
// process's limit. The logger may be nil.
func NewStore(fs disk.FS, openFiles int, logger *slog.Logger) *Store {
	if openFiles <= 0 {
		openFiles = defaultOpenFiles()
	}
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &Store{CheckRoom: func(int) error { return nil }, fs: fs, files: segment.NewFiles(fs, 0, openFiles), logger: logger}
}

// FS is the file system that the logs are on.
func (s *Store) FS() disk.FS { return s.fs }

// Config says when a log starts a new segment.
type Config struct {
	// SegmentBytes is at most 2 GiB; zero is 1 GiB. A larger batch gets a segment to itself.
	SegmentBytes int64
	// SegmentAge is counted from a segment's first append; zero is no limit.
	SegmentAge time.Duration
}

func (c Config) segmentBytes() int64 {
	if c.SegmentBytes <= 0 {
		return defaultSegmentBytes
	}
	return min(c.SegmentBytes, maxSegmentBytes)
}

// Log is the records of one partition.
type Log struct {
	store      *Store
	dir        string
	start, end atomic.Int64 // changed under mu

	// The appender's.
	next    int64
	pending *pending
	failure error

	// Whoever has begun upkeep may use these. The layout is nil until the first rewrite.
	layout       *layout
	deletedBelow int64
	abortedFiles []int64
	kept         map[int64]int64 // the records that Sift left, by segment

	mu       sync.Mutex // never held across I/O
	changed  sync.Cond
	config   Config
	segments []*segment.Segment // readers keep the slice, so its elements never change
	active   *segment.Segment   // the last segment, while it takes appends
	writing  *segment.Segment   // the one that Flush is busy with
	reserved reservations
	loss     loss
	aborted  abortedIndex
	syncedTo int64 // the offsets before it are durable,
	namedTo  int64 // and so are the names of segments that start before this one
	inUpkeep bool
	closed   bool
}

// Start is the first offset that may be read. It takes no lock.
func (l *Log) Start() int64 { return l.start.Load() }

// End is the offset after the last that may be read. It takes no lock, and covers
// whatever an earlier read returned.
func (l *Log) End() int64 { return l.end.Load() }

// Dir is the log's directory.
func (l *Log) Dir() string { return l.dir }

// Bytes is the size of all segments.
func (l *Log) Bytes() (bytes int64) {
	for _, s := range l.snapshot() {
		bytes += s.Info().Bytes
	}
	return bytes
}

// Configure applies to appends from now on.
func (l *Log) Configure(config Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config = config
}

// Checkpoint captures what has been flushed. The State is fit for Open once the
// names have been through FS.SyncAll. Names are returned again until Synced.
func (l *Log) Checkpoint() (state State, dirty []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state = State{Start: l.Start(), End: l.End(), Compacted: l.loss.compacted, PurgedBelow: l.loss.purgedBelow}
	state.Aborted = l.aborted.encode()
	newNames := false
	for _, s := range l.segments {
		info := s.Info()
		state.Segments = append(state.Segments, info)
		if info.End > l.syncedTo {
			dirty = append(dirty, s.Name())
		}
		newNames = newNames || info.Base >= l.namedTo
	}
	if newNames {
		dirty = append(dirty, l.dir, filepath.Dir(l.dir))
	}
	return state, dirty
}

// Synced tells the log that the names that came with state have been synced.
func (l *Log) Synced(state State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(state.Segments) > 0 {
		last := state.Segments[len(state.Segments)-1]
		l.syncedTo, l.namedTo = max(l.syncedTo, last.End), max(l.namedTo, last.Base+1)
	}
}

// Close ends Compact and Repair, waits until no file changes any more, and makes
// later calls fail, as well as Records that are not yet being sent. It syncs nothing.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.changed.Broadcast()
	for l.inUpkeep || l.writing != nil {
		l.changed.Wait()
	}
	segments := l.segments
	l.mu.Unlock()
	for _, s := range segments {
		s.Close()
	}
}

// Delete closes the log and removes its directory. If an older State is opened
// afterwards, its segments show as Damage.
func (l *Log) Delete() error {
	l.Close()
	return l.store.fs.Remove(l.dir)
}

func (l *Log) snapshot() []*segment.Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments
}

// from returns the segments that have offsets at or after offset.
func from(segments []*segment.Segment, offset int64) []*segment.Segment {
	return segments[sort.Search(len(segments), func(i int) bool { return segments[i].Info().End > offset }):]
}

// beginUpkeep waits for the sole right to replace and delete segments.
func (l *Log) beginUpkeep() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.inUpkeep && !l.closed {
		l.changed.Wait()
	}
	if l.closed {
		return ErrClosed
	}
	l.inUpkeep = true
	return nil
}

func (l *Log) endUpkeep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inUpkeep = false
	l.changed.Broadcast()
}

// seal returns once s will never grow again.
func (l *Log) seal(s *segment.Segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active == s {
		l.active = nil
	}
	for l.writing == s {
		l.changed.Wait()
	}
}

// replace puts segments in the place of old, which are neighbours. Readers see
// what also changes at the same moment.
func (l *Log) replace(old, segments []*segment.Segment, also func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := slices.Index(l.segments, old[0])
	l.segments = slices.Concat(l.segments[:first], segments, l.segments[first+len(old):])
	also()
}
