package queue

import (
	"splav/partition"
	"splav/queue/ledger"
)

// followLog enters the pages that may hold an urgent, delayed or expiring job.
func (d *Dispatcher) followLog(bounds partition.Offsets) {
	x, limit := d.index, bounds.End
	if d.config.ReadCommitted {
		limit = bounds.Stable
	}
	if bounds.Start > x.start {
		x.start = bounds.Start
		for _, p := range x.pages {
			if p.offset(ledger.PageSize) <= x.start {
				x.remove(p)
			}
		}
	}
	if limit <= x.limit {
		return
	}
	fresh, last := x.limit < 0, max(x.limit, 0)/ledger.PageSize
	x.limit = limit
	if p := x.pages[last]; p != nil {
		d.survey(p)
	}
	for _, number := range d.jobs.Notable(d.group, last, fresh) {
		if number*ledger.PageSize < limit {
			d.page(number)
		}
	}
}

// page enters a page if it is missing.
func (d *Dispatcher) page(number int64) *page {
	p := d.index.pages[number]
	if p == nil {
		p = &page{number: number}
		d.index.pages[number] = p
		d.survey(p)
	}
	return p
}

// survey asks the ledger what to expect in the part of a page that is not read.
func (d *Dispatcher) survey(p *page) {
	p.unreadRank, p.unreadDueMs, p.unreadExpiryMs = noRank, 0, 0
	if visible := d.index.visible(p); p.read < visible {
		view := d.jobs.View(d.group, p.number)
		unsettled := ledger.Span(p.read, visible).Without(view.Settled)
		switch p.read = min(unsettled.First(), visible); {
		case unsettled.Empty():
		case unsettled.Without(view.Delayed).Empty() && view.EarliestMs > d.nowMs:
			p.unreadDueMs, p.unreadExpiryMs = view.EarliestMs, view.ExpiryMs
		default:
			p.unreadRank, p.unreadExpiryMs = int(view.Priority), view.ExpiryMs
		}
	}
	d.index.refile(p)
}

// nextPage is where the next job is, or may turn out to be once it is read.
func (d *Dispatcher) nextPage() *page {
	x := d.index
	d.enterFaded()
	best := x.byRank.top()
	for best == nil || best.rank == 0 && best.number > x.frontier {
		next := d.jobs.NextUnsettled(d.group, x.frontier*ledger.PageSize)
		if next >= x.limit {
			break
		}
		x.frontier = d.page(next/ledger.PageSize).number + 1
		best = x.byRank.top()
	}
	if best == nil || best.readRank == best.rank || x.chained < maxOrderedJobs {
		return best
	}
	// No more can be read, so the best of what has been goes first.
	best = nil
	for _, p := range x.byRank.pages {
		if p.readRank != noRank && (best == nil || p.readRank > best.readRank || p.readRank == best.readRank && p.number < best.number) {
			best = p
		}
	}
	return best
}

// enterFaded enters the pages whose summary is gone, one at a time, as long as they may have the next job.
func (d *Dispatcher) enterFaded() {
	x := d.index
	for faded := &x.faded; faded.Priority > 0 && faded.First < faded.Limit; {
		if best := x.byRank.top(); best != nil && (best.rank > int(faded.Priority) || best.rank == int(faded.Priority) && best.number < faded.First) {
			return
		}
		next := d.jobs.NextUnsettled(d.group, faded.First*ledger.PageSize)
		if next >= x.limit {
			return
		}
		if faded.First = next/ledger.PageSize + 1; faded.First <= faded.Limit {
			d.page(faded.First - 1)
		}
	}
}

// advance readies the jobs that are due, and dooms those that have expired.
func (d *Dispatcher) advance() {
	if d.reader.usedMs+idleReaderMs <= d.nowMs {
		d.reader.drop()
	}
	x := d.index
	for reads := 0; reads < maxReadsAtOnce; {
		p := x.byWake.top()
		if p == nil || p.wakeMs > d.nowMs {
			return
		}
		d.ring(p)
		if p.unreadDueMs != 0 && p.unreadDueMs <= d.nowMs {
			d.survey(p)
		}
		if p.unreadExpiryMs != 0 && p.unreadExpiryMs <= d.nowMs {
			reads++
			if x.chained >= maxOrderedJobs || d.read(p) != nil { // a worker's request will report it
				p.unreadExpiryMs = d.nowMs + failurePause.Milliseconds()
			}
		}
		x.refile(p)
	}
}

func (d *Dispatcher) ring(p *page) {
	p.dues.ring(d.nowMs, func(place int) {
		if p.withdraw(place) {
			p.ready.Add(place)
		}
	})
	p.expiries.ring(d.nowMs, func(place int) {
		if p.expired.Add(place); p.withdraw(place) {
			d.expire(p, place)
		}
	})
}

func (d *Dispatcher) expire(p *page, place int) {
	if offset := p.offset(place); p.foreign.Has(place) || !d.keepsExpired() {
		d.commit().settle(offset, 1)
	} else {
		d.doomed = append(d.doomed, offset)
	}
}

// requeue gives a job back to the index, unless that will come upon it by reading.
func (d *Dispatcher) requeue(offset, dueMs int64) {
	p, place := d.index.find(offset)
	if p == nil {
		if p = d.index.pages[offset/ledger.PageSize]; p != nil {
			d.survey(p)
		}
		return
	}
	if p.tried.Add(place); p.expired.Has(place) {
		d.expire(p, place)
		return
	}
	p.enqueue(place, dueMs, d.nowMs)
	d.index.refile(p)
}
