package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"splav/buffer"
	"splav/disk"
)

const (
	lentSuffix = ".lent"
	cutBytes   = 28
	// maxPlacingFiles are written at once, so that their syncs share the journal's.
	maxPlacingFiles = 8
)

// Lender is a file that has room for parts of entries. It must leave them as they
// are for as long as a link to it exists.
type Lender interface {
	Link(name string) error
}

// Placement stores a part of an entry's data where its reader will want it, in
// place of the log. Length and Offset are multiples of disk.BlockBytes.
type Placement struct {
	At, Length int
	File       Lender
	Offset     int64
	// Cached keeps the part in the page cache.
	Cached bool
	// Written is set once the part is durable. A file that cannot be linked is not used.
	Written *atomic.Bool
}

// loan is the log's own name for a lent file, which keeps the bytes from being deleted.
type loan struct {
	id uint64
	// lastIndex ends the last frame that needs the file, and usedAt is writtenBytes then.
	lastIndex uint64
	usedAt    int64
}

// cut is a stretch of a frame's body that is in a lent file.
type cut struct {
	at, length uint32
	loan       uint64
	offset     int64
	checksum   uint32
}

// placing is a cut that has yet to be written.
type placing struct {
	Placement
	loan uint64
	data []byte
}

func loanName(dir string, id uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%016x%s", id, lentSuffix))
}

// borrow links file unless it is linked already. A new link has yet to be synced.
func (l *Log) borrow(file Lender, lastIndex uint64) (id uint64, isNew bool, err error) {
	l.mu.Lock()
	held := l.loans[file]
	if held != nil {
		held.lastIndex, held.usedAt = max(held.lastIndex, lastIndex), l.writtenBytes
	}
	l.mu.Unlock()
	if held != nil {
		return held.id, false, nil
	}
	id = rand.Uint64()
	if err := file.Link(loanName(l.options.Dir, id)); err != nil {
		return 0, false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loans[file] = &loan{id: id, lastIndex: lastIndex, usedAt: l.writtenBytes}
	return id, true, nil
}

// split is a frame of entries, some parts of which go to lent files.
type split struct {
	parts    []placing
	newLinks bool
}

// plan borrows the files for the placements of drafts, which are in whole at slots.
func (l *Log) plan(drafts []Draft, slots []slot, whole []byte) (s split) {
	for i := range drafts {
		for _, p := range drafts[i].Placed {
			id, isNew, err := l.borrow(p.File, drafts[len(drafts)-1].Index)
			if err != nil {
				continue // the part stays in the log
			}
			p.At += int(slots[i].start) + entryHeaderBytes
			s.parts, s.newLinks = append(s.parts, placing{p, id, whole[p.At:][:p.Length]}), s.newLinks || isNew
		}
	}
	return s
}

// frame returns what the log itself stores of a frame with bodyBytes.
func (s split) frame(whole []byte, bodyBytes int) *buffer.Buffer {
	keptBytes := bodyBytes
	for _, p := range s.parts {
		keptBytes -= p.Length
	}
	memory, body := newFrame(kindSplit, 4+len(s.parts)*cutBytes+keptBytes)
	body = order.AppendUint32(body, uint32(len(s.parts)))
	for _, p := range s.parts {
		body = order.AppendUint32(order.AppendUint32(body, uint32(p.At-frameHeaderBytes)), uint32(p.Length))
		body = order.AppendUint64(order.AppendUint64(body, p.loan), uint64(p.Offset))
		body = order.AppendUint32(body, crc32.Checksum(p.data, castagnoli))
	}
	from := frameHeaderBytes
	for _, p := range s.parts {
		body, from = append(body, whole[from:p.At]...), p.At+p.Length
	}
	copy(body[len(body):cap(body)], whole[from:frameHeaderBytes+bodyBytes])
	return memory
}

// place makes the parts durable. The frame that refers to them is written afterwards.
func (s split) place(options Options) error {
	byLoan := map[uint64][]placing{}
	for _, p := range s.parts {
		byLoan[p.loan] = append(byLoan[p.loan], p)
	}
	var files errgroup.Group
	files.SetLimit(maxPlacingFiles)
	for id, parts := range byLoan {
		files.Go(func() error { return placeInFile(options.FS, loanName(options.Dir, id), parts) })
	}
	if err := files.Wait(); err != nil || !s.newLinks {
		return err
	}
	return options.FS.SyncDir(options.Dir)
}

func placeInFile(fileSystem disk.FS, name string, parts []placing) (err error) {
	mode := disk.Direct
	if parts[0].Cached {
		mode = 0
	}
	handle, err := fileSystem.Open(name, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, handle.Close()) }()
	for _, p := range parts {
		if err := handle.WritePartsAt([][]byte{p.data}, p.Offset); err != nil {
			return err
		}
	}
	if err := handle.Sync(); err != nil {
		return err
	}
	for _, p := range parts {
		p.Written.Store(true)
	}
	return nil
}

// decodeSplit returns a split frame's cuts, and what is left of the body without them.
func decodeSplit(body []byte) (cuts []cut, kept []byte, err error) {
	if len(body) < 4 || int64(order.Uint32(body))*cutBytes > int64(len(body)-4) {
		return nil, nil, errMalformed
	}
	cuts, kept = make([]cut, order.Uint32(body)), body[4:]
	for i := range cuts {
		cuts[i] = cut{order.Uint32(kept), order.Uint32(kept[4:]), order.Uint64(kept[8:]), int64(order.Uint64(kept[16:])), order.Uint32(kept[24:])}
		kept = kept[cutBytes:]
	}
	var end, missing int64
	for _, c := range cuts {
		if at := int64(c.at); at < end || at-missing > int64(len(kept)) || c.offset < 0 || missing+int64(c.length) > maxPlacedBytes {
			return nil, nil, errMalformed
		}
		end, missing = int64(c.at)+int64(c.length), missing+int64(c.length)
	}
	return cuts, kept, nil
}

// join returns the frame of entries that a split frame's body stands for.
func join(options Options, body []byte) (whole *buffer.Buffer, wholeBody []byte, err error) {
	cuts, kept, err := decodeSplit(body)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", disk.ErrDamaged, err)
	}
	bodyBytes := len(kept)
	for _, c := range cuts {
		bodyBytes += int(c.length)
	}
	whole, wholeBody = newFrame(kindEntries, bodyBytes)
	for _, c := range cuts {
		before := int(c.at) - len(wholeBody)
		wholeBody, kept = append(wholeBody, kept[:before]...), kept[before:]
		wholeBody = wholeBody[:len(wholeBody)+int(c.length)]
		if err := c.read(options, wholeBody[c.at:]); err != nil {
			whole.Release()
			return nil, nil, err
		}
	}
	return whole, append(wholeBody, kept...), nil
}

func (c cut) read(options Options, into []byte) error {
	name := loanName(options.Dir, c.loan)
	handle, err := options.FS.Open(name, disk.ReadOnly)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", disk.ErrDamaged, err)
	}
	if err != nil {
		return err
	}
	defer handle.Close()
	n, err := handle.ReadAt(into, c.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read %s: %w", name, err)
	}
	if n < len(into) || crc32.Checksum(into, castagnoli) != c.checksum {
		return fmt.Errorf("%w: %s at byte %d", disk.ErrDamaged, name, c.offset)
	}
	return nil
}

// ReturnFiles gives back the lent files that hold no entry after index, and since whose
// last use keepBytes have been written. A durable checkpoint must cover index.
func (l *Log) ReturnFiles(index uint64, keepBytes int64) (err error) {
	var returned []uint64
	l.mu.Lock()
	for key, held := range l.loans {
		if held.lastIndex <= index && l.writtenBytes-held.usedAt >= keepBytes {
			delete(l.loans, key)
			l.forgetThrough(held.lastIndex)
			returned = append(returned, held.id)
		}
	}
	l.mu.Unlock()
	for _, id := range returned {
		err = errors.Join(err, l.options.FS.Remove(loanName(l.options.Dir, id)))
	}
	return err
}

// foundLoan stands in for the lender of a file that Open found.
type foundLoan uint64

func (foundLoan) Link(string) error { return errors.ErrUnsupported }

// reviewLoans verifies the lent files that entries after the checkpoint need, and
// gives back the others.
func (l *Log) reviewLoans(checkpoint uint64) error {
	if slices.ContainsFunc(l.slots, func(s slot) bool { return len(s.frame.loans) > 0 }) {
		l.forgetThrough(checkpoint)
	}
	needed := map[string]bool{}
	for first, slots := l.base.Index+1, l.slots; len(slots) > 0; {
		run := firstFrame(slots)
		if at := run[0].frame; len(at.loans) > 0 {
			read, err := l.readFromDisk(first, run)
			if err != nil {
				return err
			}
			read.Release()
			for _, id := range at.loans {
				held := &loan{id: id, lastIndex: at.lastIndex, usedAt: l.writtenBytes}
				if earlier := l.loans[foundLoan(id)]; earlier != nil {
					held.lastIndex = max(held.lastIndex, earlier.lastIndex)
				}
				l.loans[foundLoan(id)], needed[loanName(l.options.Dir, id)] = held, true
			}
		}
		first, slots = first+uint64(len(run)), slots[len(run):]
	}
	if l.options.ReadOnly {
		return nil
	}
	names, err := l.options.FS.List(l.options.Dir)
	for _, name := range names {
		if name = filepath.Join(l.options.Dir, name); strings.HasSuffix(name, lentSuffix) && !needed[name] {
			err = errors.Join(err, l.options.FS.Remove(name))
		}
	}
	return err
}
