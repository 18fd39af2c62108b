package wal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"splav/buffer"
	"splav/disk"
)

const (
	// maxFrameBytes ends a group commit; a larger entry gets a frame of its own.
	maxFrameBytes = 8 << 20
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
	writtenBytes int64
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
	size      int
	lastIndex uint64
	memory    *sharedBuffer // nil once evicted
}

func (l *Log) lockWriter()   { l.writer <- struct{}{} }
func (l *Log) unlockWriter() { <-l.writer }

// Append durably adds entries that continue the log.
func (l *Log) Append(drafts []Draft) error {
	l.lockWriter()
	defer l.unlockWriter()
	for len(drafts) > 0 {
		count, bodyBytes := 0, firstIndexBytes
		for ; count < len(drafts); count++ {
			entryBytes := entryHeaderBytes + drafts[count].dataBytes()
			if count > 0 && bodyBytes+entryBytes > maxFrameBytes {
				break
			}
			bodyBytes += entryBytes
		}
		if err := l.appendFrame(drafts[:count], bodyBytes); err != nil {
			return err
		}
		drafts = drafts[count:]
	}
	return nil
}

func (l *Log) appendFrame(drafts []Draft, bodyBytes int) error {
	if last := l.Last().Index; drafts[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", drafts[0].Index, last)
	}
	memory, body := newFrame(kindEntries, bodyBytes)
	body = order.AppendUint64(body, drafts[0].Index)
	written := &frame{size: len(memory.Bytes), lastIndex: drafts[len(drafts)-1].Index, memory: share(memory)}
	slots := make([]slot, len(drafts))
	for i := range drafts {
		start := frameHeaderBytes + len(body)
		body = drafts[i].appendTo(body)
		slots[i] = slot{drafts[i].Term, written, uint32(start), uint32(frameHeaderBytes + len(body)), drafts[i].Type}
	}
	var err error
	if written.file, written.offset, err = l.write(memory); err != nil {
		memory.Release()
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.slots = append(l.slots, slots...)
	l.cached = append(l.cached, written)
	l.cachedBytes += written.size
	l.writtenBytes += int64(written.size)
	for l.cachedBytes > maxCachedBytes && len(l.cached) > 1 {
		l.evictOldest()
	}
	return nil
}

// TruncateFrom forgets the entries from index on. That becomes durable with the
// next Append; a crash before it leaves the log as it was, which Raft allows.
func (l *Log) TruncateFrom(index uint64) {
	l.lockWriter()
	defer l.unlockWriter()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.truncateFrom(index)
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
	_, _, err := l.write(memory)
	return err
}

// write syncs one frame, and says where it went.
func (l *Log) write(frame *buffer.Buffer) (to *file, offset int64, err error) {
	err = l.guardWrite(func() error {
		if to = l.activeFile(); to.isFull(len(frame.Bytes)) {
			if err := l.roll(l.nextFileBytes(to)); err != nil {
				return err
			}
			to = l.activeFile()
		}
		offset = to.end
		l.sealed = false
		return to.append(frame.Bytes)
	})
	return to, offset, err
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
