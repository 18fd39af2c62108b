package queue

import (
	"container/heap"
	"slices"

	"splav/queue/ledger"
)

const (
	noRank = -1
	// maxOrderedJobs bounds the unsettled jobs whose keys are kept. Later ones wait until they fit.
	maxOrderedJobs = 1_000_000
)

// index orders one group's unsettled jobs by priority and by time. It has a page
// wherever headers or tries make one special, and for plain ones up to the frontier.
// A job that waits costs eight bytes once its page has been read, and none before.
type index struct {
	pages          map[int64]*page
	byRank, byWake pageHeap

	// The log is known from start up to limit.
	start, limit int64
	// frontier is the first page that may be missing although it has jobs.
	frontier int64
	// faded is the part of the group's that has not been entered.
	faded ledger.Faded

	// Under key order, chains has the unsettled offsets of each key's hash, of all before orderedTo.
	chains    map[uint64][]int64
	chained   int
	orderedTo int64
}

// page is what is known of 1,024 offsets. Of those before read, an unsettled job
// is ready, parked, or out of the index's hands: locked, doomed or dying.
type page struct {
	number int64
	read   int

	ready, parked ledger.Bits
	// blocked jobs are behind another with their key, and foreign ones are not for this group.
	blocked, foreign, expired, tried ledger.Bits
	dues, expiries                   alarms
	priorities                       *[ledger.PageSize]uint8
	keys                             *[ledger.PageSize]uint64

	// What the ledger says of the part that is not read.
	unreadRank                  int
	unreadDueMs, unreadExpiryMs int64

	// readRank is the highest priority that can be delivered without reading.
	readRank, rank int
	wakeMs         int64
	rankAt, wakeAt int // places in the heaps, counted from one
}

func newIndex() *index {
	return &index{
		pages: map[int64]*page{}, chains: map[uint64][]int64{}, limit: -1,
		byRank: pageHeap{
			before: func(a, b *page) bool { return a.rank > b.rank || a.rank == b.rank && a.number < b.number },
			place:  func(p *page) *int { return &p.rankAt },
		},
		byWake: pageHeap{
			before: func(a, b *page) bool { return a.wakeMs < b.wakeMs },
			place:  func(p *page) *int { return &p.wakeAt },
		},
	}
}

func (p *page) offset(place int) int64 { return p.number*ledger.PageSize + int64(place) }

func (p *page) priority(place int) int {
	if p.priorities == nil {
		return 0
	}
	return int(p.priorities[place])
}

func (p *page) eligible() ledger.Bits { return p.ready.Without(p.blocked) }

// enqueue makes a job ready, now or when it is due.
func (p *page) enqueue(place int, dueMs, nowMs int64) {
	if dueMs <= nowMs {
		p.ready.Add(place)
	} else {
		p.parked.Add(place)
		p.dues.add(dueMs, place)
	}
}

// withdraw reports whether the job was ready or parked.
func (p *page) withdraw(place int) bool {
	was := p.ready.Has(place) || p.parked.Has(place)
	p.ready.Remove(place)
	p.parked.Remove(place)
	return was
}

// find returns nil for an offset that has not been read.
func (x *index) find(offset int64) (*page, int) {
	number, place := ledger.Locate(offset)
	if p := x.pages[number]; p != nil && place < p.read {
		return p, place
	}
	return nil, place
}

// visible is how much of a page the log has.
func (x *index) visible(p *page) int { return int(min(max(x.limit-p.offset(0), 0), ledger.PageSize)) }

// refile follows every change to a page.
func (x *index) refile(p *page) {
	if x.pages[p.number] != p {
		return // reading showed it to be wholly settled
	}
	p.readRank = noRank
	for place := range p.eligible().All {
		if p.readRank = max(p.readRank, p.priority(place)); p.priorities == nil {
			break
		}
	}
	p.rank = max(p.readRank, p.unreadRank)
	p.wakeMs = ledger.Earlier(ledger.Earlier(p.dues.next(), p.expiries.next()), ledger.Earlier(p.unreadDueMs, p.unreadExpiryMs))
	x.byRank.file(p, p.rank != noRank)
	x.byWake.file(p, p.wakeMs != 0)
}

func (x *index) nextWake() int64 {
	if p := x.byWake.top(); p != nil {
		return p.wakeMs
	}
	return 0
}

// chain puts a job behind the earlier ones with its key, whose hash is not zero.
func (x *index) chain(p *page, place int, key uint64) {
	if p.keys == nil {
		p.keys = new([ledger.PageSize]uint64)
	}
	p.keys[place] = key
	earlier := x.chains[key]
	if len(earlier) > 0 {
		p.blocked.Add(place)
	}
	x.chains[key], x.chained = append(earlier, p.offset(place)), x.chained+1
}

// forget takes out a settled job, and lets the next with its key go. The caller refiles p.
func (x *index) forget(p *page, place int) {
	p.withdraw(place)
	if p.keys == nil || p.keys[place] == 0 {
		return
	}
	key := p.keys[place]
	p.keys[place], x.chained = 0, x.chained-1
	chain := x.chains[key]
	switch at, _ := slices.BinarySearch(chain, p.offset(place)); {
	case len(chain) == 1:
		delete(x.chains, key)
	case at > 0:
		x.chains[key] = slices.Delete(chain, at, at+1)
	default:
		x.chains[key] = chain[1:]
		next, place := x.find(chain[1])
		next.blocked.Remove(place)
		x.refile(next)
	}
}

func (x *index) remove(p *page) {
	for place := 0; p.keys != nil && place < p.read; place++ {
		x.forget(p, place)
	}
	x.byRank.file(p, false)
	x.byWake.file(p, false)
	delete(x.pages, p.number)
}

// alarms are times and places, each pair in one number.
type alarms struct {
	entries  []int64
	unsorted bool
}

func (a *alarms) add(ms int64, place int) {
	entry := ms*ledger.PageSize + int64(place)
	a.unsorted = a.unsorted || len(a.entries) > 0 && entry < a.entries[len(a.entries)-1]
	if len(a.entries) == cap(a.entries) { // append would overshoot a page by a quarter
		a.entries = append(make([]int64, 0, max(min(2*len(a.entries), ledger.PageSize), len(a.entries)+4)), a.entries...)
	}
	a.entries = append(a.entries, entry)
}

// next is the earliest time, or zero.
func (a *alarms) next() int64 {
	if len(a.entries) == 0 {
		a.entries = nil
		return 0
	}
	if a.unsorted {
		slices.Sort(a.entries)
		a.unsorted = false
	}
	return a.entries[0] / ledger.PageSize
}

// ring takes out the places whose time has come.
func (a *alarms) ring(nowMs int64, visit func(place int)) {
	for ms := a.next(); ms != 0 && ms <= nowMs; ms = a.next() {
		place := int(a.entries[0] % ledger.PageSize)
		a.entries = a.entries[1:]
		visit(place)
	}
}

// pageHeap is a heap.Interface whose pages know their place.
type pageHeap struct {
	pages  []*page
	before func(a, b *page) bool
	place  func(*page) *int
}

func (h *pageHeap) top() *page {
	if len(h.pages) == 0 {
		return nil
	}
	return h.pages[0]
}

// file puts a page in, moves it or takes it out.
func (h *pageHeap) file(p *page, belongs bool) {
	switch at := *h.place(p); {
	case at == 0 && belongs:
		heap.Push(h, p)
	case belongs:
		heap.Fix(h, at-1)
	case at > 0:
		heap.Remove(h, at-1)
	}
}

func (h *pageHeap) Len() int           { return len(h.pages) }
func (h *pageHeap) Less(i, j int) bool { return h.before(h.pages[i], h.pages[j]) }

func (h *pageHeap) Swap(i, j int) {
	h.pages[i], h.pages[j] = h.pages[j], h.pages[i]
	*h.place(h.pages[i]), *h.place(h.pages[j]) = i+1, j+1
}

func (h *pageHeap) Push(p any) {
	h.pages = append(h.pages, p.(*page))
	*h.place(p.(*page)) = len(h.pages)
}

func (h *pageHeap) Pop() any {
	last := len(h.pages) - 1
	p := h.pages[last]
	h.pages[last], h.pages, *h.place(p) = nil, h.pages[:last], 0
	return p
}
