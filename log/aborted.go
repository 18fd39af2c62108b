package log

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"

	"splav/protocol"
)

// Aborted is a transaction whose records a read_committed consumer must skip.
type Aborted struct {
	ProducerID int64
	// FirstOffset is its first record's, and LastOffset its marker's.
	FirstOffset, LastOffset int64
	// stableAfter was the last stable offset after the marker. No later entry starts before it.
	stableAfter int64
}

// abortHeader begins the one record header of an abort marker; its value is the
// first offset and stableAfter. Because markers describe themselves, the index
// follows the batches through catch-up, repair and compaction, and can be rebuilt.
const abortHeader = "\x02\x0aabort\x20"

// AbortHeaders returns the Headers for the marker of a transaction that has records
// from firstOffset on, and after which stableAfter is the last stable offset.
func AbortHeaders(firstOffset, stableAfter int64) []byte {
	return appendInt64s([]byte(abortHeader), firstOffset, stableAfter)
}

// abortedBy reads a marker, of which the body may lie apart from the header.
func abortedBy(header protocol.Batch, body []byte) (Aborted, bool) {
	const valueBytes = 16
	if !header.IsControl() || len(body) < valueBytes {
		return Aborted{}, false
	}
	before, value := body[:len(body)-valueBytes], body[len(body)-valueBytes:]
	return Aborted{
		ProducerID: header.ProducerID(), LastOffset: header.BaseOffset(),
		FirstOffset: int64(binary.BigEndian.Uint64(value)), stableAfter: int64(binary.BigEndian.Uint64(value[8:])),
	}, bytes.HasSuffix(before, []byte(abortHeader))
}

// abortedPageEntries bounds what a checkpoint carries: full pages go to files.
const abortedPageEntries = 256

// abortedIndex lists the log's abort markers in order. A copy of it is a snapshot:
// only the open page grows in place, and nothing else changes.
type abortedIndex struct {
	closed []abortedPage
	open   []Aborted
	// version is the generation of the last rewrite that added or removed a marker.
	version int64
}

type abortedPage struct {
	entries  []Aborted // never empty
	filed    bool
	checksum uint32 // of the file's body
}

func (p abortedPage) last() int64 { return p.entries[len(p.entries)-1].LastOffset }

func (x *abortedIndex) add(a Aborted) {
	if x.open = append(x.open, a); len(x.open) == abortedPageEntries {
		x.closed, x.open = append(x.closed, abortedPage{entries: x.open}), nil
	}
}

func (x *abortedIndex) firstPage(offset int64) int {
	return sort.Search(len(x.closed), func(i int) bool { return x.closed[i].last() >= offset })
}

func markersFrom(entries []Aborted, offset int64) []Aborted {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].LastOffset >= offset }):]
}

// from yields the entries whose markers are at or after offset.
func (x *abortedIndex) from(offset int64) func(yield func(Aborted) bool) {
	return func(yield func(Aborted) bool) {
		for i := x.firstPage(offset); i <= len(x.closed); i++ {
			entries := x.open
			if i < len(x.closed) {
				entries = x.closed[i].entries
			}
			for _, a := range markersFrom(entries, offset) {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// overlapping lists the transactions that reach into the offsets from from until to.
func (x *abortedIndex) overlapping(from, to int64) (found []Aborted) {
	for a := range x.from(from) {
		if a.FirstOffset < to {
			found = append(found, a)
		}
		if a.stableAfter >= to {
			break
		}
	}
	return found
}

// between lists the entries whose markers lie from from until to.
func (x *abortedIndex) between(from, to int64) (found []Aborted) {
	for a := range x.from(from) {
		if a.LastOffset >= to {
			break
		}
		found = append(found, a)
	}
	return found
}

// trim forgets the markers before start, but for those that share a closed page with later ones.
func (x *abortedIndex) trim(start int64) {
	if first := x.firstPage(start); first > 0 {
		x.closed = slices.Clone(x.closed[first:])
	}
	x.open = markersFrom(x.open, start)
}

// replace puts entries in the place of the markers from from until to. The pages
// on either side keep their files.
func (x *abortedIndex) replace(from, to int64, entries []Aborted) {
	first, after := x.firstPage(from), x.firstPage(to)
	touched := abortedIndex{closed: x.closed[first:min(after+1, len(x.closed))]}
	if after == len(x.closed) {
		touched.open = x.open
	}
	next := abortedIndex{closed: slices.Clone(x.closed[:first]), version: x.version}
	for _, a := range slices.Concat(touched.between(0, from), entries, slices.Collect(touched.from(to))) {
		next.add(a)
	}
	if after < len(x.closed) {
		if len(next.open) > 0 {
			next.closed = append(next.closed, abortedPage{entries: next.open})
		}
		next.closed, next.open = append(next.closed, x.closed[after+1:]...), x.open
	}
	*x = next
}

func (l *Log) abortedSnapshot() abortedIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.aborted
}

// ReadCommitted is Read that stops at stable, a batch boundary before which every
// transaction has ended. It also lists the aborted ones among the records.
func (l *Log) ReadCommitted(offset, stable int64, maxBytes int, atLeastOne bool) (protocol.Records, []Aborted, error) {
	for {
		index := l.abortedSnapshot()
		records, end, err := l.readBefore(offset, stable, maxBytes, atLeastOne)
		if err != nil || records.Len() == 0 {
			return records, nil, err
		}
		if l.abortedSnapshot().version == index.version {
			return records, index.overlapping(offset, end), nil
		}
		// An entry without its marker would hide the producer's later records.
		if err := records.Close(); err != nil {
			return nil, nil, err
		}
	}
}
