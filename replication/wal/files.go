package wal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"splav/buffer"
	"splav/disk"
)

const (
	liveSuffix  = ".wal"
	spareSuffix = ".spare"

	// A quiet log keeps small files. Each file that fills within busyFileAge is
	// followed by a larger one.
	minFileBytes = 128 << 10
	busyFileAge  = time.Minute
	fileGrowth   = 4

	// minStagedFrameBytes is where the copy that WritePartsAt makes pays for itself.
	minStagedFrameBytes = 128 << 10

	maxPrimingFrameBytes = 32 << 10
	primeBytes           = 256 << 10
)

type file struct {
	opening
	name    string
	handle  disk.File
	salt    uint64
	size    int64 // as preallocated
	started time.Time
	retired atomic.Bool

	// These are the writer's.
	end    int64 // where the next frame goes
	primed int64 // the blocks before it have been written at least once
}

func fileName(dir string, sequence uint64, suffix string) string {
	return filepath.Join(dir, fmt.Sprintf("%016d%s", sequence, suffix))
}

// isFull leaves a block for the closing frame. An empty file takes any frame.
func (f *file) isFull(frameBytes int) bool {
	return f.end > disk.BlockBytes && f.end+int64(frameBytes)+disk.BlockBytes > f.size
}

func (f *file) append(frame []byte) error {
	stampFrame(frame, f.salt, f.end)
	var err error
	if len(frame) < minStagedFrameBytes {
		_, err = f.handle.WriteAt(frame, f.end)
	} else {
		err = f.handle.WritePartsAt([][]byte{frame}, f.end)
	}
	if err == nil && len(frame) < maxPrimingFrameBytes {
		err = f.prime(f.end + int64(len(frame)))
	}
	if err == nil {
		err = f.handle.Sync()
	}
	if err != nil {
		return errors.Join(err, f.blankNextFrame())
	}
	f.end += int64(len(frame))
	return nil
}

// prime writes zeros ahead of small frames. The first write to a preallocated
// block changes the file's metadata, which would double the work of every sync.
func (f *file) prime(from int64) error {
	if from < f.primed || from >= f.size {
		return nil
	}
	f.primed = min(from+primeBytes, f.size)
	return f.writeZeros(from, int(f.primed-from))
}

func (f *file) writeZeros(offset int64, length int) error {
	zeros := buffer.Get(length)
	defer zeros.Release()
	clear(zeros.Bytes)
	_, err := f.handle.WriteAt(zeros.Bytes, offset)
	return err
}

// blankNextFrame spoils a frame whose sync failed. The page cache may go on
// showing it, and the next Open would take it for durable.
func (f *file) blankNextFrame() error { return f.writeZeros(f.end, disk.BlockBytes) }

func (f *file) appendSmall(kind frameKind, body []byte) error {
	frame := smallFrame(kind, body)
	defer frame.Release()
	return f.append(frame.Bytes)
}

// startFile makes the next file of a log out of spare, which need not exist. The
// file gets its name last, so every named file has a good opening.
func startFile(options Options, spare string, size int64, first opening) (*file, error) {
	handle, err := options.FS.Open(spare, disk.Create|disk.Direct)
	if err != nil {
		return nil, err
	}
	f := &file{
		opening: first, name: fileName(options.Dir, first.sequence, liveSuffix),
		handle: handle, salt: rand.Uint64() | 1, size: size, started: time.Now(),
	}
	// A file that is used again has been written all through.
	if f.primed, err = handle.Size(); err == nil {
		err = handle.Allocate(size)
	}
	if err == nil {
		err = f.appendSmall(kindOpening, first.encode())
	}
	if err == nil {
		err = options.FS.Rename(spare, f.name)
	}
	if err == nil {
		err = options.FS.SyncDir(options.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return f, nil
}

func (l *Log) activeFile() *file {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.files[len(l.files)-1]
}

func (l *Log) nextFileBytes(full *file) int64 {
	if time.Since(full.started) > busyFileAge {
		return min(full.size, l.FileBytes())
	}
	return min(full.size*fileGrowth, l.FileBytes())
}

func (l *Log) roll(size int64) error {
	old := l.activeFile()
	spare := fileName(l.options.Dir, old.sequence+1, spareSuffix)
	l.mu.Lock()
	first := opening{sequence: old.sequence + 1, nextIndex: l.last().Index + 1, vote: l.vote}
	// A crash in an earlier roll may have left a spare of that very name.
	l.spares = slices.DeleteFunc(l.spares, func(name string) bool { return name == spare })
	if last := len(l.spares) - 1; last >= 0 && size == l.options.MaxFileBytes {
		spare, l.spares = l.spares[last], l.spares[:last]
	}
	l.mu.Unlock()

	next, err := startFile(l.options, spare, size, first)
	if err != nil {
		return err
	}
	if err := old.appendSmall(kindClosing, nil); err != nil {
		return errors.Join(err, next.handle.Close())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, next)
	return nil
}

// Recycle lets go of the oldest files that hold no entry after index, while at
// least keepBytes of files remain. A durable checkpoint must cover index.
func (l *Log) Recycle(index uint64, keepBytes int64) error {
	var names []string
	var failure error
	for _, f := range l.retire(index, keepBytes) {
		names, failure = append(names, f.name), errors.Join(failure, f.handle.Close())
	}
	return errors.Join(failure, l.dispose(names))
}

// dispose keeps full-sized files as spares, which is quicker than deleting them, too.
func (l *Log) dispose(names []string) (failure error) {
	l.mu.Lock()
	spareRoom := l.maxSpares() - len(l.spares)
	l.mu.Unlock()
	var spares []string
	for _, name := range names {
		if size, _ := l.options.FS.Size(name); size != l.options.MaxFileBytes || len(spares) >= spareRoom {
			failure = errors.Join(failure, l.options.FS.Remove(name))
			continue
		}
		if stem, isLive := strings.CutSuffix(name, liveSuffix); isLive {
			failure = errors.Join(failure, l.options.FS.Rename(name, stem+spareSuffix))
			name = stem + spareSuffix
		}
		spares = append(spares, name)
	}
	if failure != nil || len(spares) == 0 {
		return failure
	}
	// A spare must not be overwritten while a crash could give it its old name back.
	if err := l.options.FS.SyncDir(l.options.Dir); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = append(l.spares, spares...)
	return nil
}

func (l *Log) retire(index uint64, keepBytes int64) (retired []*file) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var remaining int64
	for _, f := range l.files {
		remaining += f.size
	}
	for len(l.files) > 1 && l.files[1].nextIndex <= index+1 && remaining-l.files[0].size >= keepBytes {
		oldest := l.files[0]
		oldest.retired.Store(true)
		retired = append(retired, oldest)
		remaining -= oldest.size
		l.files = l.files[1:]
	}
	count := 0
	for count < len(l.slots) && l.slots[count].frame.file.retired.Load() {
		count++
	}
	l.forgetThrough(l.base.Index + uint64(count))
	return retired
}

func (l *Log) forgetThrough(index uint64) {
	if index = min(index, l.last().Index); index > l.base.Index {
		count := index - l.base.Index
		l.base = Position{Index: index, Term: l.slots[count-1].term}
		l.slots = slices.Clone(l.slots[count:])
	}
}

// Purge erases what it can of the entries through index, so that deleted records
// do not linger here and a log that fell quiet shrinks. The rest goes in a later
// Purge. A durable checkpoint must cover index.
func (l *Log) Purge(index uint64) error {
	if err := l.retireActiveFile(); err != nil {
		return err
	}
	err := errors.Join(l.Recycle(index, 0), l.ReturnFiles(index, 0))
	l.mu.Lock()
	spares := l.spares
	l.spares = nil
	l.mu.Unlock()
	for _, spare := range spares {
		err = errors.Join(err, l.options.FS.Remove(spare))
	}
	return err
}

func (l *Log) retireActiveFile() error {
	l.lockWriter()
	defer l.unlockWriter()
	if active := l.activeFile(); active.end == disk.BlockBytes || time.Since(active.started) <= busyFileAge {
		return nil
	}
	return l.guardWrite(func() error { return l.roll(min(minFileBytes, l.options.MaxFileBytes)) })
}
