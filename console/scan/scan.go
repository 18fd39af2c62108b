// Package scan finds a page of records in a topic, forwards or backwards, at a
// bounded cost. It reads a stretch of each partition and merges them by time.
// Following the cursors visits every record once.
package scan

import (
	"container/heap"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/admin"
)

// What one page may cost. Bytes are counted after decompression.
const (
	maxOffsets   = 100_000
	maxReadBytes = 32 << 20
	maxTime      = 10 * time.Second

	// HeaderBytes and recordBytes are about what each takes in memory, besides its data.
	HeaderBytes = 40
	recordBytes = 200
)

// Request asks for a page. With neither From nor Cursor, the newest records come first.
type Request struct {
	Topic   string
	TopicID [16]byte
	// Leaders has the partitions to read, with -1 for those that have none.
	Leaders map[int32]int32
	From    *admin.Position
	Cursor  string
	// Match is nil for all records.
	Match       func(*kgo.Record) bool
	Limit       int
	Uncommitted bool
}

// Page is documented as the JSON API's RecordPage.
type Page struct {
	Records     []*kgo.Record
	Scanned     int64
	Next, Tail  string
	Unavailable []int32
}

// Size is the bytes of a record's key, value and headers.
func Size(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// stretch is the part of a partition that is read for one page.
type stretch struct {
	partition int32
	// start and end bound the partition, and at is the cursor.
	start, end, at int64
	// Reading began at from, has reached next, and stops at until.
	from, next, until int64
	matches           []*kgo.Record
	failed            bool
}

func (s *stretch) unread() bool { return !s.failed && s.next < s.until }

type scanner struct {
	Request
	client    *kgo.Client
	backwards bool
	stretches []*stretch
}

// Run fails only if the request is wrong or refused. Partitions that do not answer are named in the page.
func Run(ctx context.Context, client *kgo.Client, request Request) (page Page, err error) {
	s := &scanner{Request: request, client: client}
	given := cursor{backwards: s.From == nil, at: admin.Offsets{}}
	if s.Cursor != "" {
		if given, err = parseCursor(s.Cursor, s.TopicID); err != nil {
			return page, err
		}
	}
	s.backwards = given.backwards
	if err := s.locate(ctx, given.at); err != nil {
		return page, err
	}
	width := int64(max(maxOffsets/max(len(s.stretches), 1), 1))
	if s.Match == nil {
		// Markers take offsets too, at worst every other one.
		width = min(width, 2*int64(s.Limit))
	}
	// Backwards, a stretch is of use only if it is read to its end, so large records need narrower ones.
	for deadline := time.Now().Add(maxTime); ; width = max(width/8, 1) {
		s.mark(width)
		complete, err := s.read(ctx, deadline)
		if err != nil {
			return page, err
		}
		if complete || !s.backwards || width == 1 || time.Now().After(deadline) {
			break
		}
	}
	page.Records = s.merge()
	s.finish(&page, given.at)
	return page, nil
}

func (s *scanner) mark(width int64) {
	for _, p := range s.stretches {
		if p.from, p.until = p.at, min(p.at+width, p.end); s.backwards {
			p.from, p.until = max(p.at-width, p.start), p.at
		}
		p.next, p.matches = p.from, nil
	}
}

// merge takes the page's records out of the stretches.
func (s *scanner) merge() (records []*kgo.Record) {
	heads := &byHead{backwards: s.backwards}
	for _, p := range s.stretches {
		if s.backwards && p.next < p.until {
			p.matches = nil
		}
		if s.backwards {
			slices.Reverse(p.matches)
		}
		if len(p.matches) > 0 {
			heap.Push(heads, p)
		}
	}
	for len(records) < s.Limit && heads.Len() > 0 {
		p := heads.stretches[0]
		records, p.matches = append(records, p.matches[0]), p.matches[1:]
		if len(p.matches) > 0 {
			heap.Fix(heads, 0)
		} else {
			heap.Pop(heads)
		}
	}
	return records
}

// finish moves each cursor up to the first match that did not fit, or else past what was read.
func (s *scanner) finish(page *Page, given admin.Offsets) {
	next, tail, more := cursor{s.backwards, maps.Clone(given)}, cursor{false, maps.Clone(given)}, false
	for _, p := range s.stretches {
		at := p.at
		switch {
		case len(p.matches) > 0 && s.backwards:
			at = p.matches[0].Offset + 1
		case len(p.matches) > 0:
			at = p.matches[0].Offset
		case !s.backwards:
			at = min(p.next, p.end)
		case p.next >= p.until:
			at = p.from
		}
		page.Scanned += max(at-p.at, p.at-at)
		next.at[p.partition], tail.at[p.partition] = at, at
		if s.backwards {
			tail.at[p.partition] = p.end
		}
		more = more || !p.failed && (s.backwards && at > p.start || !s.backwards && at < p.end)
	}
	for partition := range s.Leaders {
		i, found := slices.BinarySearchFunc(s.stretches, partition, func(p *stretch, wanted int32) int { return int(p.partition - wanted) })
		if !found || s.stretches[i].failed {
			page.Unavailable = append(page.Unavailable, partition)
		}
	}
	slices.Sort(page.Unavailable)
	if page.Tail = tail.encode(s.TopicID); more {
		page.Next = next.encode(s.TopicID)
	}
}

// byHead is a heap of stretches, by the time of their next match.
type byHead struct {
	stretches []*stretch
	backwards bool
}

func (h *byHead) Len() int      { return len(h.stretches) }
func (h *byHead) Swap(i, j int) { h.stretches[i], h.stretches[j] = h.stretches[j], h.stretches[i] }
func (h *byHead) Push(p any)    { h.stretches = append(h.stretches, p.(*stretch)) }

func (h *byHead) Pop() any {
	h.stretches = h.stretches[:len(h.stretches)-1]
	return nil
}

func (h *byHead) Less(i, j int) bool {
	if h.backwards {
		i, j = j, i
	}
	return h.stretches[i].matches[0].Timestamp.Before(h.stretches[j].matches[0].Timestamp)
}
