package wal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"splav/buffer"
	"splav/disk"
)

// Create starts an empty log that continues after checkpoint.
func Create(options Options, checkpoint Position) error {
	if err := disk.MakeDir(options.FS, options.Dir); err != nil {
		return err
	}
	first := opening{sequence: 1, nextIndex: checkpoint.Index + 1, vote: Vote{CurrentTerm: checkpoint.Term}}
	f, err := startFile(options, fileName(options.Dir, 1, spareSuffix), min(minFileBytes, options.MaxFileBytes), first)
	if err != nil {
		return err
	}
	return f.handle.Close()
}

// Open reads the part of a log that a durable checkpoint does not cover. A torn
// last write is dropped; anything else that is wrong is disk.ErrDamaged. Entries
// that do not lead through checkpoint, as after a catch-up, are discarded.
func Open(options Options, checkpoint Position) (*Log, error) {
	l := &Log{options: options, writer: make(chan struct{}, 1), loans: map[Lender]*loan{}}
	l.room.Store(unlimitedRoom)
	err := l.load(checkpoint)
	if err == nil {
		err = l.reviewLoans(checkpoint.Index)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) load(checkpoint Position) error {
	unneeded, err := l.openFiles(checkpoint.Index)
	if err != nil {
		return err
	}
	if err := l.replayFiles(); err != nil {
		return err
	}
	if l.options.ReadOnly {
		return l.joinTo(checkpoint)
	}
	// After a kill, the last name and the last frame may be in the page cache only.
	// That frame may be the closing of the file before the active one.
	for _, f := range l.files[max(len(l.files)-2, 0):] {
		if err := f.handle.Sync(); err != nil {
			return err
		}
	}
	if err := l.options.FS.SyncDir(l.options.Dir); err != nil {
		return err
	}
	if err := l.dispose(unneeded); err != nil {
		return err
	}
	return l.joinTo(checkpoint)
}

// openFiles opens the files back to the one with the checkpoint's own entry, if
// it is still there: that shows whether the later entries belong to the checkpoint.
func (l *Log) openFiles(checkpoint uint64) (unneeded []string, err error) {
	names, err := l.options.FS.List(l.options.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	wanted := func(name string) bool {
		return len(l.files) == 0 ||
			l.files[0].nextIndex > checkpoint && name == fileName(l.options.Dir, l.files[0].sequence-1, liveSuffix)
	}
	for _, name := range slices.Backward(names) {
		name = filepath.Join(l.options.Dir, name)
		switch isLive := strings.HasSuffix(name, liveSuffix); {
		case isLive && wanted(name):
			f, err := openFile(l.options, name)
			if err != nil {
				return nil, err
			}
			l.files = slices.Insert(l.files, 0, f)
		case isLive || strings.HasSuffix(name, spareSuffix):
			unneeded = append(unneeded, name)
		}
	}
	if len(l.files) == 0 || l.files[0].nextIndex > checkpoint+1 {
		return nil, fmt.Errorf("%w: %s lacks the file with entry %d", disk.ErrDamaged, l.options.Dir, checkpoint+1)
	}
	return unneeded, nil
}

func openFile(options Options, name string) (*file, error) {
	mode := disk.Direct
	if options.ReadOnly {
		mode |= disk.ReadOnly
	}
	handle, err := options.FS.Open(name, mode)
	if err != nil {
		return nil, err
	}
	f := &file{name: name, handle: handle, started: time.Now()}
	if err := f.readOpening(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), handle.Close())
	}
	return f, nil
}

func (f *file) readOpening() (err error) {
	if f.size, err = f.handle.Size(); err != nil {
		return err
	}
	f.size -= f.size % disk.BlockBytes
	if f.size == 0 {
		return fmt.Errorf("%w: the file is empty", disk.ErrDamaged)
	}
	block := buffer.Get(disk.BlockBytes)
	defer block.Release()
	if _, err := f.handle.ReadAt(block.Bytes, 0); err != nil {
		return err
	}
	f.salt = saltOf(block.Bytes)
	kind, body, ok := parseFrame(block.Bytes, f.salt, 0)
	if !ok || kind != kindOpening {
		return fmt.Errorf("%w: bad first block", disk.ErrDamaged)
	}
	f.opening, err = decodeOpening(body)
	return err
}

func (l *Log) replayFiles() error {
	for i, f := range l.files {
		closed, err := l.replayFile(f)
		switch {
		case err != nil:
			return err
		case closed:
			continue
		case i == len(l.files)-1:
			return nil
		case i == len(l.files)-2:
			return l.undoRoll()
		}
		return fmt.Errorf("%w: %s ends early, at byte %d", disk.ErrDamaged, f.name, f.end)
	}
	return fmt.Errorf("%w: the file after %s is missing", disk.ErrDamaged, l.activeFile().name)
}

// undoRoll removes a last file that a crash left before it came into use.
func (l *Log) undoRoll() error {
	unused, previous := l.files[len(l.files)-1], l.files[len(l.files)-2]
	if _, err := l.replayFile(unused); err != nil {
		return err
	}
	if unused.end > disk.BlockBytes {
		return fmt.Errorf("%w: %s ends early, at byte %d", disk.ErrDamaged, previous.name, previous.end)
	}
	l.files = l.files[:len(l.files)-1]
	if l.options.ReadOnly {
		return unused.handle.Close()
	}
	return errors.Join(unused.handle.Close(), l.options.FS.Remove(unused.name))
}

// replayFile reads f's frames, and says whether the last was its closing.
func (l *Log) replayFile(f *file) (closed bool, err error) {
	memory := buffer.Get(int(f.size))
	defer memory.Release()
	if _, err := f.handle.ReadAt(memory.Bytes, 0); err != nil && !errors.Is(err, io.EOF) {
		return false, fmt.Errorf("read %s: %w", f.name, err)
	}
	l.vote, l.sealed = f.vote, true
	l.truncateFrom(f.nextIndex)
	for f.end = disk.BlockBytes; f.end < f.size; {
		kind, body, ok := parseFrame(memory.Bytes[f.end:], f.salt, f.end)
		if !ok {
			break
		}
		at := &frame{file: f, offset: f.end, size: padded(frameHeaderBytes + len(body))}
		if err := l.replayFrame(at, kind, body); err != nil {
			return false, fmt.Errorf("%w: %s at byte %d: %w", disk.ErrDamaged, f.name, f.end, err)
		}
		if f.end += int64(at.size); kind == kindClosing {
			return true, nil
		}
	}
	for offset := f.end + disk.BlockBytes; offset < f.size; offset += disk.BlockBytes {
		if _, _, ok := parseFrame(memory.Bytes[offset:], f.salt, offset); ok {
			return false, fmt.Errorf("%w: %s at byte %d", disk.ErrDamaged, f.name, f.end)
		}
	}
	return false, nil
}

func (l *Log) replayFrame(at *frame, kind frameKind, body []byte) (err error) {
	l.sealed = kind == kindSeal
	switch kind {
	case kindEntries:
		return l.replayEntries(at, body, nil)
	case kindSplit:
		cuts, kept, err := decodeSplit(body)
		if err != nil {
			return err
		}
		return l.replayEntries(at, kept, cuts)
	case kindVote:
		l.vote, err = decodeVote(body)
	case kindReset:
		l.slots = nil
	case kindSeal, kindClosing:
	default:
		err = errMalformed
	}
	return err
}

// replayEntries is given a body less its cuts, which lie inside the entries' data.
func (l *Log) replayEntries(at *frame, body []byte, cuts []cut) error {
	if len(body) < firstIndexBytes || order.Uint64(body) == 0 {
		return errMalformed
	}
	first := order.Uint64(body)
	if l.truncateFrom(first); len(l.slots) == 0 {
		l.base = Position{Index: first - 1}
	} else if first != l.last().Index+1 {
		return fmt.Errorf("entry %d follows entry %d", first, l.last().Index)
	}
	start := int64(firstIndexBytes)
	for body = body[start:]; len(body) > 0; {
		if len(body) < entryHeaderBytes {
			return errMalformed
		}
		kept := entryHeaderBytes + int64(order.Uint32(body[9:]))
		end := start + kept
		for ; len(cuts) > 0 && int64(cuts[0].at) < end; cuts = cuts[1:] {
			if c := cuts[0]; int64(c.at) < start+entryHeaderBytes || int64(c.at)+int64(c.length) > end {
				return errMalformed
			}
			kept, at.loans = kept-int64(cuts[0].length), append(at.loans, cuts[0].loan)
		}
		if kept > int64(len(body)) {
			return errMalformed
		}
		l.slots = append(l.slots, slot{order.Uint64(body), at, uint32(frameHeaderBytes + start), uint32(frameHeaderBytes + end), body[8]})
		start, body = end, body[kept:]
	}
	if len(cuts) > 0 {
		return errMalformed
	}
	at.lastIndex, at.wholeSize = l.last().Index, padded(frameHeaderBytes+int(start))
	l.writtenBytes += int64(at.wholeSize)
	return nil
}

// joinTo makes the log continue from checkpoint, and gives its base a term.
func (l *Log) joinTo(checkpoint Position) error {
	switch {
	case len(l.slots) == 0 || l.base.Index == checkpoint.Index:
		l.base = checkpoint
	case l.base.Index > checkpoint.Index:
		return fmt.Errorf("%w: %s lacks entry %d", disk.ErrDamaged, l.options.Dir, checkpoint.Index+1)
	case l.Holds(checkpoint):
		l.base, l.slots = Position{Index: l.base.Index + 1, Term: l.slots[0].term}, l.slots[1:]
	default:
		if l.base, l.slots = checkpoint, nil; !l.options.ReadOnly {
			return l.writeSmall(kindReset, nil)
		}
	}
	return nil
}
