package ledger

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"splav/queue/ledger/ledgerpb"
)

// maxReasonsBytes bounds the reasons that one group keeps in a partition. Past it, new ones are dropped.
const maxReasonsBytes = 16 << 20

// Cause is why a job was given up.
type Cause int8

// The causes are stored, so their values never change.
const (
	Alive Cause = iota
	Rejected
	Exhausted
	Expired
)

// Try is a job that has been delivered or given up, and is not settled.
type Try struct {
	Offset int64
	DueMs  int64
	// Serial orders the jobs that are given up, and tells their dead letters from copies.
	Serial   int64
	Reason   string
	Attempts int16
	// Alone says that the job was among others when their worker was lost.
	Alone bool
	Cause Cause
}

// group is what one group has settled. Offsets that it does not mention are untouched jobs.
type group struct {
	start int64 // the first unsettled offset
	pages map[int64]*page
	full  []run // the wholly settled pages after the start's
	route *ledgerpb.Route
	// faded is the ledger's when the group began. It has settled what faded since.
	faded Faded

	settled      int64 // counting all before start
	reasonsBytes int
	dying        []int64 // by serial; some may be settled
	dyingCount   int
}

// page is partly settled or tried.
type page struct {
	settled Bits
	tries   []Try // by offset
	// quietMs spares a new leader the reading of a page whose earliest jobs are settled.
	quietMs int64
	saved   []byte
}

type run struct{ first, limit int64 }

func newGroup(start int64) *group {
	g := &group{pages: map[int64]*page{}}
	g.skipTo(start)
	return g
}

// runAfter finds the first run that ends after a page.
func (g *group) runAfter(number int64) int {
	return sort.Search(len(g.full), func(i int) bool { return g.full[i].limit > number })
}

func (g *group) isFull(number int64) bool {
	i := g.runAfter(number)
	return number < g.start/PageSize || i < len(g.full) && g.full[i].first <= number
}

func (g *group) settledIn(number int64) Bits {
	if p := g.pages[number]; p != nil {
		return p.settled
	}
	if g.isFull(number) {
		return wholePage()
	}
	return Bits{}
}

// edit returns nil for a page that is wholly settled.
func (g *group) edit(number int64) *page {
	p := g.pages[number]
	if p == nil {
		if g.isFull(number) {
			return nil
		}
		p = new(page)
		g.pages[number] = p
	}
	p.saved = nil
	return p
}

func (g *group) nextUnsettled(offset int64) int64 {
	for offset = max(offset, g.start); ; {
		number, place := Locate(offset)
		if i := g.runAfter(number); i < len(g.full) && g.full[i].first <= number {
			offset = g.full[i].limit * PageSize
			continue
		}
		first := Span(place, PageSize).Without(g.settledIn(number)).First()
		if offset = number*PageSize + int64(first); first < PageSize {
			return offset
		}
	}
}

// settle reports each page that it fills. Call advance afterwards.
func (g *group) settle(first, limit int64, filled func(number int64)) {
	for first < limit {
		number, place := Locate(first)
		count := int(min(limit-first, int64(PageSize-place)))
		first += int64(count)
		p := g.edit(number)
		if p == nil {
			continue
		}
		added := Span(place, place+count).Without(p.settled)
		p.settled, g.settled = p.settled.Or(added), g.settled+int64(added.Count())
		from, _ := p.find(first - int64(count))
		to, _ := p.find(first)
		for _, try := range p.tries[from:to] {
			g.count(&try, -1)
		}
		if p.tries = slices.Delete(p.tries, from, to); p.settled.Count() == PageSize {
			delete(g.pages, number)
			g.addFull(number)
			filled(number)
		}
	}
}

func (g *group) count(try *Try, sign int) {
	if g.reasonsBytes += sign * len(try.Reason); try.Cause != Alive {
		g.dyingCount += sign
	}
}

func (g *group) addFull(number int64) {
	joined, from := run{number, number + 1}, g.runAfter(number-1)
	to := from
	for ; to < len(g.full) && g.full[to].first <= joined.limit; to++ {
		joined = run{min(joined.first, g.full[to].first), max(joined.limit, g.full[to].limit)}
	}
	g.full = slices.Replace(g.full, from, to, joined)
}

func (g *group) advance() {
	g.start = g.nextUnsettled(g.start)
	g.full = g.full[g.runAfter(g.start/PageSize):]
	for len(g.dying) > 0 && g.try(g.dying[0]) == nil {
		g.dying = g.dying[1:]
	}
}

// skipTo settles all before an offset, in time that does not grow with their number.
func (g *group) skipTo(offset int64) {
	if offset <= g.start {
		return
	}
	first := offset / PageSize
	maps.DeleteFunc(g.pages, func(number int64, _ *page) bool { return number < first })
	if g.full = g.full[g.runAfter(first):]; len(g.full) > 0 {
		g.full[0].first = max(g.full[0].first, first)
	}
	g.start = first * PageSize
	g.settle(g.start, offset, func(int64) {})
	g.advance()
	g.recount()
}

// recount works out what is not saved.
func (g *group) recount() {
	g.settled, g.reasonsBytes, g.dyingCount, g.dying = g.start/PageSize*PageSize, 0, 0, nil
	for _, r := range g.full {
		g.settled += (r.limit - r.first) * PageSize
	}
	for _, p := range g.pages {
		g.settled += int64(p.settled.Count())
		for _, try := range p.tries {
			if g.count(&try, 1); try.Cause != Alive {
				g.dying = append(g.dying, try.Offset)
			}
		}
	}
	slices.SortFunc(g.dying, func(a, b int64) int { return cmp.Compare(g.try(a).Serial, g.try(b).Serial) })
}

func (p *page) find(offset int64) (int, bool) {
	return slices.BinarySearchFunc(p.tries, offset, func(t Try, offset int64) int { return cmp.Compare(t.Offset, offset) })
}

func (g *group) try(offset int64) *Try {
	if p := g.pages[offset/PageSize]; p != nil {
		if i, found := p.find(offset); found {
			return &p.tries[i]
		}
	}
	return nil
}

// note records a try, unless the job is settled or given up. An empty reason keeps the last.
func (g *group) note(try Try) {
	number, place := Locate(try.Offset)
	p := g.edit(number)
	if p == nil || p.settled.Has(place) {
		return
	}
	i, found := p.find(try.Offset)
	if !found {
		p.tries = slices.Insert(p.tries, i, Try{})
	}
	last := &p.tries[i]
	if last.Cause != Alive {
		return
	}
	g.count(last, -1)
	try.Attempts = max(try.Attempts, last.Attempts)
	if try.Reason = cmp.Or(try.Reason, last.Reason); g.reasonsBytes+len(try.Reason) > maxReasonsBytes {
		try.Reason = ""
	}
	*last = try
	if g.count(last, 1); try.Cause != Alive {
		g.dying = append(g.dying, try.Offset)
	}
}
