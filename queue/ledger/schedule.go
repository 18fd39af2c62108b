package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"

	"splav/protocol"
)

// Schedule sums up the headers in one page, so that a leader need not read the
// page before something in it may be due.
type Schedule struct {
	// Marked has the records whose headers count, and Delayed those that were not due on arrival.
	Marked, Delayed Bits
	// The times are zero when no record has one.
	EarliestMs, LatestMs, ExpiryMs int64
	Priority                       uint8 // the highest

	// stamps keeps the append times that the log does not; see ledgerpb.Schedule.
	stamps []byte
}

type schedule struct {
	Schedule
	page         int64
	stampedMs    int64
	lastExpiryMs int64
	saved        []byte // nil once it has changed
}

// Earlier is the earlier of two times, of which zero is none.
func Earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (l *Ledger) findSchedule(page int64) (int, bool) {
	return slices.BinarySearchFunc(l.schedules, page, func(s *schedule, page int64) int { return cmp.Compare(s.page, page) })
}

// schedule notes the headers of a batch that was checked before it was proposed.
func (l *Ledger) schedule(batch protocol.Batch, base, nowMs int64, logHasTime bool) {
	_ = batch.Records(func(record protocol.Record) error {
		terms, found, err := ParseTerms(record.Headers)
		if !found || err != nil {
			return err
		}
		page, place := Locate(base + record.Offset - batch.BaseOffset())
		if n := len(l.schedules); n == 0 || l.schedules[n-1].page != page {
			l.schedules = append(l.schedules, &schedule{page: page})
		}
		l.schedules[len(l.schedules)-1].add(place, &terms, nowMs, logHasTime)
		return nil
	})
}

func (s *schedule) add(place int, terms *Terms, nowMs int64, logHasTime bool) {
	s.saved = nil
	s.Marked.Add(place)
	dueMs, expiryMs := terms.Times(nowMs)
	s.Priority, s.ExpiryMs = max(s.Priority, terms.Priority), Earlier(s.ExpiryMs, expiryMs)
	s.lastExpiryMs = max(s.lastExpiryMs, expiryMs)
	if dueMs > nowMs {
		s.Delayed.Add(place)
		s.EarliestMs, s.LatestMs = Earlier(s.EarliestMs, dueMs), max(s.LatestMs, dueMs)
	}
	if (terms.Delay > 0 || terms.TTL > 0) && !logHasTime && nowMs != s.stampedMs {
		s.stamps = binary.AppendVarint(binary.AppendVarint(s.stamps, int64(place)), nowMs-s.stampedMs)
		s.stampedMs = nowMs
	}
}

// AppendTime is that of a record which has a delay or a time to live, in a batch
// without the log's time. Ask in order of place: it uses up the earlier stamps.
// In a faded page it is zero, as all such times are over.
func (v *View) AppendTime(place int) int64 {
	for {
		from, width := binary.Varint(v.stamps)
		if width <= 0 || from > int64(place) {
			return v.appendMs
		}
		later, more := binary.Varint(v.stamps[width:])
		v.appendMs, v.stamps = v.appendMs+later, v.stamps[width+max(more, 0):]
	}
}
