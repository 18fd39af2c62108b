package wal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"splav/disk"
)

const (
	// maxFrameBytes ends a group commit; a larger entry gets a frame of its own.
	maxFrameBytes = 8 << 20
	// maxPlacedBytes is above any entry.
	maxPlacedBytes = 256 << 20
	// maxCachedBytes bounds the frames kept in memory for readers.
	maxCachedBytes = 64 << 20
)

var (
	// ErrNotFound means that the log does not hold an entry, or no longer does.
	ErrNotFound = errors.New("entry is not in the write-ahead log")

	errClosed = errors.New("the write-ahead log is closed")
)

// Options say where a log is and how much disk it may keep.
type Options struct {
	FS  disk.FS
	Dir string
	// MaxFileBytes is the size that files grow to while the log is busy.
	MaxFileBytes int64
	// MaxSpareFiles is how many full-sized files wait for reuse.
	MaxSpareFiles int
	// ReadOnly makes Open change nothing. Writes then fail.
	ReadOnly bool
}

// Log is safe for concurrent use, and readers never wait for a sync. After one
// failed write, all writes fail until the log is opened again.
type Log struct {
	options Options
	room    atomic.Int64

	// writer is held, as a lock, across disk writes. It guards the fields below it.
	writer chan struct{}
	failed error
	sealed bool

	mu           sync.Mutex
	files        []*file
	spares       []string
	vote         Vote
	base         Position // the entry before slots[0]
	slots        []slot
	cached       []*frame // oldest first
	cachedBytes  int
	loans        map[Lender]*loan
	writtenBytes int64
	framedBytes  int64
	unsynced     *unsynced
	writingSince time.Time
	busy         time.Duration
}

// slot says where an entry is. The entries of a frame are adjacent in it.
type slot struct {
	term       uint64
	frame      *frame
	start, end uint32
	entryType  uint8
}

type frame struct {
	file      *file
	offset    int64
	size      int // in the file
	wholeSize int // with what is in lent files
	lastIndex uint64
	loans     []uint64      // of a split frame that Open found
	memory    *sharedBuffer // nil once evicted
}

func (l *Log) lockWriter()   { l.writer <- struct{}{} }
func (l *Log) unlockWriter() { <-l.writer }

// TruncateFrom forgets the entries from index on. That becomes durable with the
// next Append; a crash before it leaves the log as it was, which Raft allows.
func (l *Log) TruncateFrom(index uint64) {
	l.lockWriter()
	defer l.unlockWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.truncateFrom(index)
	// A checkpoint at index shows that the entries are replaced. A quiet log might never pass them.
	for _, held := range l.loans {
		held.lastIndex = min(held.lastIndex, index)
	}
}

func (l *Log) truncateFrom(index uint64) {
	if keep := max(index, l.base.Index+1) - l.base.Index - 1; keep < uint64(len(l.slots)) {
		clear(l.slots[keep:])
		l.slots = l.slots[:keep]
	}
}

// SaveVote durably replaces the term and the vote, both or neither.
func (l *Log) SaveVote(vote Vote) error {
	l.lockWriter()
	defer l.unlockWriter()
	if err := l.writeSmall(kindVote, vote.appendTo(nil)); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.vote = vote
	return nil
}

// Seal marks the last write as complete, so that rot in it cannot be mistaken
// for a torn write and dropped. Call it when the log falls idle.
func (l *Log) Seal() error {
	l.lockWriter()
	defer l.unlockWriter()
	if l.sealed {
		return nil
	}
	err := l.writeSmall(kindSeal, nil)
	l.sealed = err == nil
	return err
}

func (l *Log) writeSmall(kind frameKind, body []byte) error {
	memory := smallFrame(kind, body)
	defer memory.Release()
	to, err := l.fileFor(len(memory.Bytes))
	if err != nil {
		return err
	}
	return l.guardWrite(func() error { return to.append(memory.Bytes) })
}

// fileFor returns the file that the next frame goes to.
func (l *Log) fileFor(frameBytes int) (*file, error) {
	l.sealed = false
	to := l.activeFile()
	if !to.isFull(frameBytes) {
		return to, l.failed
	}
	err := l.guardWrite(func() error { return l.roll(l.nextFileBytes(to)) })
	return l.activeFile(), err
}

// Err waits for the write in progress, and returns the failure of any.
func (l *Log) Err() error {
	l.lockWriter()
	defer l.unlockWriter()
	return l.failed
}

func (l *Log) guardWrite(write func() error) error {
	if l.failed != nil {
		return l.failed
	}
	l.setWritingSince(time.Now())
	defer l.setWritingSince(time.Time{})
	if err := write(); err != nil {
		l.failed = fmt.Errorf("write-ahead log %s: %w", l.options.Dir, err)
	}
	return l.failed
}

func (l *Log) setWritingSince(since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.writingSince.IsZero() {
		l.busy += time.Since(l.writingSince)
	}
	l.writingSince = since
}

// Busy is how long all writes have taken so far.
func (l *Log) Busy(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writingSince.IsZero() {
		return l.busy
	}
	return l.busy + now.Sub(l.writingSince)
}

// Stalled says how long the write in progress has taken so far.
func (l *Log) Stalled(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writingSince.IsZero() {
		return 0
	}
	return now.Sub(l.writingSince)
}

// Vote returns the term and vote last saved.
func (l *Log) Vote() Vote {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.vote
}

// WrittenBytes counts the frames of entries found by Open and written since.
func (l *Log) WrittenBytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writtenBytes
}

// FramedBytes counts what this Log has written of entries, less what went to lent files.
func (l *Log) FramedBytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.framedBytes
}

// Close releases the log's files. It writes nothing.
func (l *Log) Close() error {
	l.lockWriter()
	defer l.unlockWriter()
	l.failed = errClosed
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.cached) > 0 {
		l.evictOldest()
	}
	l.base, l.slots = l.last(), nil
	var err error
	for _, f := range l.files {
		err = errors.Join(err, f.handle.Close())
	}
	return err
}
