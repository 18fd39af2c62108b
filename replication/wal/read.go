package wal

import (
	"fmt"
	"math"
	"sync/atomic"

	"splav/buffer"
	"splav/disk"
)

// sharedBuffer goes back to its pool when the cache and all readers have let go.
type sharedBuffer struct {
	*buffer.Buffer
	holders atomic.Int32
}

func share(b *buffer.Buffer) *sharedBuffer {
	shared := &sharedBuffer{Buffer: b}
	shared.holders.Store(1)
	return shared
}

func (s *sharedBuffer) letGo() {
	if s.holders.Add(-1) == 0 {
		s.Release()
	}
}

// Range is consecutive entries, in borrowed memory.
type Range struct {
	Entries []Entry
	// Encoded is the same entries, in parts that DecodeEntries reads once joined.
	Encoded [][]byte
	held    []*sharedBuffer
}

// Release ends the use of the range's memory.
func (r *Range) Release() {
	for _, memory := range r.held {
		memory.letGo()
	}
	*r = Range{}
}

// add appends the entries at slots, which begin at index first and lie in one frame.
func (r *Range) add(first uint64, slots []slot, frame []byte) {
	for i, s := range slots {
		position := Position{Index: first + uint64(i), Term: s.term}
		r.Entries = append(r.Entries, Entry{position, s.entryType, frame[s.start+entryHeaderBytes : s.end]})
	}
	r.Encoded = append(r.Encoded, frame[slots[0].start:slots[len(slots)-1].end])
}

// Base is the position just before the first entry held.
func (l *Log) Base() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base
}

// Last is the position of the last entry, or Base if there is none.
func (l *Log) Last() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last()
}

func (l *Log) last() Position {
	if len(l.slots) == 0 {
		return l.base
	}
	return Position{Index: l.base.Index + uint64(len(l.slots)), Term: l.slots[len(l.slots)-1].term}
}

// Describe returns an entry without its data, and never touches the disk. For
// Base it knows the term alone.
func (l *Log) Describe(index uint64) (Entry, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if index == l.base.Index {
		return Entry{Position: l.base}, true
	}
	if index < l.base.Index || index > l.last().Index {
		return Entry{}, false
	}
	s := l.slots[index-l.base.Index-1]
	return Entry{Position: Position{Index: index, Term: s.term}, Type: s.entryType}, true
}

// Holds says whether position is in the log, or is its Base.
func (l *Log) Holds(position Position) bool {
	entry, ok := l.Describe(position.Index)
	return ok && entry.Position == position
}

// Read returns entries from first on: at least one, and as many up to last as
// come cheaply and fit in about maxBytes.
func (l *Log) Read(first, last uint64, maxBytes int) (Range, error) {
	l.mu.Lock()
	if first <= l.base.Index || first > min(last, l.last().Index) {
		l.mu.Unlock()
		return Range{}, ErrNotFound
	}
	slots := l.slots[first-l.base.Index-1 : min(last, l.last().Index)-l.base.Index]
	if slots[0].frame.memory != nil {
		defer l.mu.Unlock()
		return readCached(first, slots, maxBytes), nil
	}
	slots = append([]slot(nil), withinOneRead(slots, maxBytes)...)
	l.mu.Unlock()

	entries, err := l.readFromDisk(first, slots)
	if err != nil && first <= l.Base().Index {
		return Range{}, ErrNotFound
	}
	return entries, err
}

// ReadCached returns all the entries from first on, if they are in memory.
func (l *Log) ReadCached(first uint64) (Range, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first <= l.base.Index || first > l.last().Index+1 {
		return Range{}, false
	}
	slots := l.slots[first-l.base.Index-1:]
	r := readCached(first, slots, math.MaxInt)
	return r, len(r.Entries) == len(slots)
}

func readCached(first uint64, slots []slot, maxBytes int) Range {
	var r Range
	for len(slots) > 0 && slots[0].frame.memory != nil && maxBytes > 0 {
		run := firstFrame(slots)
		memory := run[0].frame.memory
		memory.holders.Add(1)
		r.held = append(r.held, memory)
		r.add(first+uint64(len(r.Entries)), run, memory.Bytes)
		maxBytes -= int(run[len(run)-1].end - run[0].start)
		slots = slots[len(run):]
	}
	return r
}

// firstFrame returns the leading slots that share a frame.
func firstFrame(slots []slot) []slot {
	count := 1
	for count < len(slots) && slots[count].frame == slots[0].frame {
		count++
	}
	return slots[:count]
}

func withinOneRead(slots []slot, maxBytes int) []slot {
	start, bytes := slots[0].frame, 0
	for i, s := range slots {
		// A frame that is in memory may not be on the disk yet.
		isFar := s.frame.file != start.file || s.frame.memory != nil || max(s.frame.offset-start.offset, int64(bytes)) >= int64(maxBytes)
		if isFar && i > 0 && s.frame != slots[i-1].frame {
			return slots[:i]
		}
		bytes += int(s.end - s.start)
	}
	return slots
}

func (l *Log) readFromDisk(first uint64, slots []slot) (Range, error) {
	start, end := slots[0].frame, slots[len(slots)-1].frame
	memory := share(buffer.Get(int(end.offset-start.offset) + end.size))
	r := Range{held: []*sharedBuffer{memory}}
	if _, err := start.file.handle.ReadAt(memory.Bytes, start.offset); err != nil {
		r.Release()
		return Range{}, fmt.Errorf("read %s: %w", start.file.name, err)
	}
	for len(slots) > 0 {
		run := firstFrame(slots)
		at := run[0].frame
		data := memory.Bytes[at.offset-start.offset:][:at.size]
		kind, body, ok := parseFrame(data, at.file.salt, at.offset)
		if !ok {
			r.Release()
			return Range{}, fmt.Errorf("%w: %s at byte %d", disk.ErrDamaged, at.file.name, at.offset)
		}
		if kind == kindSplit {
			whole, _, err := join(l.options, body)
			if err != nil {
				r.Release()
				return Range{}, err
			}
			r.held, data = append(r.held, share(whole)), whole.Bytes
		}
		r.add(first+uint64(len(r.Entries)), run, data)
		slots = slots[len(run):]
	}
	return r, nil
}

// Evict drops entries through index from memory. They can still be read.
func (l *Log) Evict(index uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.cached) > 0 && l.cached[0].lastIndex <= index {
		l.evictOldest()
	}
}

func (l *Log) evictOldest() {
	oldest := l.cached[0]
	l.cached[0] = nil
	l.cached = l.cached[1:]
	l.cachedBytes -= oldest.wholeSize
	oldest.memory.letGo()
	oldest.memory = nil
}
