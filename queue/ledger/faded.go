package ledger

import (
	"slices"

	"splav/queue/ledger/ledgerpb"
)

// sweepPages is how many pages are settled between two looks at all summaries.
const sweepPages = 64

// Faded stands for all the summaries that were dropped because every group had settled
// their pages. A group that begins later finds the headers by reading those pages.
type Faded struct {
	// The pages from First up to Limit include them.
	First, Limit int64
	Priority     uint8 // the highest
}

func (f Faded) overlaps(first, limit int64) bool { return first < f.Limit && f.First < limit }

// Faded returns what had faded when a group began.
func (l *Ledger) Faded(name string) (faded Faded) {
	l.reading(name, func(g *group) { faded = g.faded })
	return faded
}

// fade follows the settling of a page of a queue, whose start an old job may hold back for a year.
func (l *Ledger) fade(page, nowMs int64) {
	if page%sweepPages == 0 {
		l.schedules = slices.DeleteFunc(l.schedules, func(s *schedule) bool { return l.absorb(s, nowMs) })
	} else if i, found := l.findSchedule(page); found && l.absorb(l.schedules[i], nowMs) {
		l.schedules = slices.Delete(l.schedules, i, i+1)
	}
}

// absorb reports whether a summary can go. Append times that the log lacks stay while they matter.
func (l *Ledger) absorb(s *schedule, nowMs int64) bool {
	if len(s.stamps) > 0 && max(s.LatestMs, s.lastExpiryMs) > nowMs {
		return false
	}
	for _, g := range l.groups {
		if !g.isFull(s.page) {
			return false
		}
	}
	if l.faded.Limit == 0 {
		l.faded.First = s.page
	}
	l.faded = Faded{min(l.faded.First, s.page), max(l.faded.Limit, s.page+1), max(l.faded.Priority, s.Priority)}
	return true
}

func (f Faded) encode() *ledgerpb.Faded {
	if f == (Faded{}) {
		return nil
	}
	return &ledgerpb.Faded{First: f.First, Limit: f.Limit, Priority: uint32(f.Priority)}
}

func loadFaded(saved *ledgerpb.Faded) Faded {
	return Faded{saved.GetFirst(), saved.GetLimit(), uint8(saved.GetPriority())}
}
