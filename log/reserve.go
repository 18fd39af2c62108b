package log

import (
	"cmp"
	"sync/atomic"

	"splav/disk"
	"splav/protocol"
	"splav/segment"
)

// waryShare is the part of a segment that is filled without reservations after one
// went wrong. Each that does ends a segment, and a client can make them go wrong.
const waryShare = 16

// Origin names a batch by where it is in the owner's own log.
type Origin struct {
	Index, Term    uint64
	Command, Batch int
}

func (o Origin) isAfter(other Origin) bool {
	return cmp.Or(cmp.Compare(o.Index, other.Index), cmp.Compare(o.Command, other.Command), cmp.Compare(o.Batch, other.Batch)) > 0
}

// Expected is a batch that will probably be appended.
type Expected struct {
	Origin Origin
	Bytes  int
}

// Reservation is the whole blocks that an expected batch will fill, if all goes as
// expected. Whoever holds it may write them ahead of time, through a link to the
// segment's file, and so spare the Flush.
//
// The log never overwrites those blocks, and does not cut them off while the link
// exists. If another batch comes first, it goes into a new segment.
type Reservation struct {
	Segment *segment.Segment
	// Position is where the batch starts in the file. From and To count from there.
	Position int64
	From, To int
	// Written is for the holder to set.
	Written atomic.Bool

	origin Origin
}

// reservations are those of the active segment.
type reservations struct {
	waiting []*Reservation
	// free is the position from which the file is neither written nor meant for a reserved batch.
	free int64
	// flushed is the last batch that the segment's length accounts for.
	flushed Origin
	wary    bool
}

// Reserve expects the batches in this order, and returns a Reservation for the
// last of them, or nil. The first few may have been appended already.
func (l *Log) Reserve(expected []Expected) *Reservation {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active == nil || l.closed {
		return nil
	}
	last, position := expected[len(expected)-1], l.active.Info().Bytes
	if l.reserved.wary && position < l.config.segmentBytes()/waryShare {
		return nil
	}
	for _, earlier := range expected[:len(expected)-1] {
		if earlier.Origin.isAfter(l.reserved.flushed) {
			position += int64(earlier.Bytes)
		}
	}
	// The header is left out, as its offset is not decided yet.
	end := position + int64(last.Bytes)
	from, to := blockStart(position+protocol.BatchHeaderBytes+disk.BlockBytes-1), blockStart(end)
	if from >= to || from < l.reserved.free || end > l.config.segmentBytes() {
		return nil
	}
	r := &Reservation{Segment: l.active, Position: position, From: int(from - position), To: int(to - position), origin: last.Origin}
	l.reserved.waiting, l.reserved.free = append(l.reserved.waiting, r), end
	return r
}

func blockStart(position int64) int64 { return position - position%disk.BlockBytes }

// admit says how many of the entries can go at position without overwriting what is
// reserved for another, and tells each what has been written for it.
func (r *reservations) admit(entries []segment.Entry, origins []Origin, position int64) (count int) {
	for ; count < len(entries); count++ {
		end := position + entries[count].Bytes()
		if len(r.waiting) > 0 {
			switch next := r.waiting[0]; {
			case next.origin == origins[count] && next.Position == position:
				if next.Written.Load() {
					entries[count].StoredFrom, entries[count].StoredTo = next.From, next.To
				}
				r.waiting[0], r.waiting = nil, r.waiting[1:]
			case end > next.Position+int64(next.From):
				return count
			}
		}
		position, r.free = end, max(r.free, end)
	}
	return count
}
