package ledger

import (
	"bytes"
	"maps"
	"slices"
)

// View is one page as one group has it.
type View struct {
	// Schedule counts a back-off as a delay.
	Schedule
	// Tried has the jobs with a Try, and Dying those of them that are given up.
	Settled, Tried, Dying Bits
	// MarksLetters says that Marked may have dead letters, whose headers do not count.
	MarksLetters bool

	appendMs int64
}

// Standing is how far a group has come.
type Standing struct {
	// Start is the first unsettled offset. Settled counts those before it too.
	Start, Settled int64
	Dying          int
}

// reading calls read with a group that exists.
func (l *Ledger) reading(name string, read func(*group)) (exists bool) {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	g := l.groups[name]
	if g != nil {
		read(g)
	}
	return g != nil
}

// Groups lists the groups by name.
func (l *Ledger) Groups() []string {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.groups))
}

// Standing reports on a group, if it has started.
func (l *Ledger) Standing(name string) (s Standing, exists bool) {
	exists = l.reading(name, func(g *group) { s = Standing{g.start, g.settled, g.dyingCount} })
	return s, exists
}

// View returns a copy of a page.
func (l *Ledger) View(name string, number int64) (v View) {
	l.reading(name, func(g *group) {
		if i, found := l.findSchedule(number); found {
			v.Schedule = l.schedules[i].Schedule
		} else if g.faded.overlaps(number, number+1) {
			v.Marked, v.Priority, v.MarksLetters = wholePage(), g.faded.Priority, len(l.sources) > 0
		}
		v.Settled = g.settledIn(number)
		if p := g.pages[number]; p != nil {
			for i := range p.tries {
				v.addTry(&p.tries[i])
			}
			v.EarliestMs = max(v.EarliestMs, p.quietMs)
		}
	})
	return v
}

func (v *View) addTry(try *Try) {
	_, place := Locate(try.Offset)
	v.Tried.Add(place)
	if try.Cause != Alive {
		v.Dying.Add(place)
	} else if try.DueMs > 0 {
		v.Delayed.Add(place)
		v.EarliestMs, v.LatestMs = Earlier(v.EarliestMs, try.DueMs), max(v.LatestMs, try.DueMs)
	}
}

// Try returns a job's, or the zero Try.
func (l *Ledger) Try(name string, offset int64) (try Try) {
	l.reading(name, func(g *group) {
		if found := g.try(offset); found != nil {
			try = *found
		}
	})
	return try
}

// NextUnsettled is the first offset from one on that the group has not settled.
func (l *Ledger) NextUnsettled(name string, offset int64) int64 {
	l.reading(name, func(g *group) { offset = g.nextUnsettled(offset) })
	return offset
}

// Notable lists the pages from one on that have headers, and are not wholly
// settled. With tried, it adds those that have a Try.
func (l *Ledger) Notable(name string, from int64, tried bool) (numbers []int64) {
	l.reading(name, func(g *group) {
		first, _ := l.findSchedule(from)
		for _, s := range l.schedules[first:] {
			if !g.isFull(s.page) {
				numbers = append(numbers, s.page)
			}
		}
		if !tried {
			return
		}
		for number, p := range g.pages {
			if number >= from && len(p.tries) > 0 {
				numbers = append(numbers, number)
			}
		}
	})
	return numbers
}

// Dying returns the first of the jobs that are given up, by serial.
func (l *Ledger) Dying(name string, most int) (tries []Try) {
	l.reading(name, func(g *group) {
		for _, offset := range g.dying {
			if len(tries) == most {
				return
			}
			if try := g.try(offset); try != nil {
				tries = append(tries, *try)
			}
		}
	})
	return tries
}

// Route returns the partition of a topic that the group's dead letters go to, if it has chosen one.
func (l *Ledger) Route(name string, topic [16]byte) (partition int32, chosen bool) {
	l.reading(name, func(g *group) {
		partition, chosen = g.route.GetPartition(), bytes.Equal(g.route.GetTopicId(), topic[:])
	})
	return partition, chosen
}

// Floor is the first offset that any group has not settled. It is zero until the
// queue's own group has started.
func (l *Ledger) Floor(queue string) (floor int64) {
	l.reading(queue, func(own *group) {
		floor = own.start
		for _, g := range l.groups {
			floor = min(floor, g.start)
		}
	})
	return floor
}

// Needed counts the offsets from first up to limit that a group has not settled,
// the queue's own included, and stops counting at most.
func (l *Ledger) Needed(queue string, first, limit, most int64) int64 {
	var count int64
	started := l.reading(queue, func(*group) {
		for count < most {
			next := limit
			for _, g := range l.groups {
				next = min(next, g.nextUnsettled(first))
			}
			if next == limit {
				return
			}
			number, place := Locate(next)
			first = min(limit, (number+1)*PageSize)
			var needed Bits
			for _, g := range l.groups {
				needed = needed.Or(Span(place, place+int(first-next)).Without(g.settledIn(number)))
			}
			count += int64(needed.Count())
		}
	})
	if !started {
		count = limit - first
	}
	return min(count, most)
}

// HasHeaders reports whether a record from first up to limit may have splav's headers.
func (l *Ledger) HasHeaders(name string, first, limit int64) (may bool) {
	l.reading(name, func(g *group) {
		i, _ := l.findSchedule(first / PageSize)
		may = i < len(l.schedules) && l.schedules[i].page*PageSize < limit || g.faded.overlaps(first/PageSize, (limit-1)/PageSize+1)
	})
	return may
}
