package queue

import (
	"hash/maphash"

	"splav/protocol"
	"splav/queue/ledger"
)

var keySeed = maphash.MakeSeed()

// loader enters a stretch of the log in the index, in order of offset.
type loader struct {
	*Dispatcher
	next int64 // the first offset that it has not come to
	page *page
	view ledger.View
}

// read takes one more step into a page. Under key order the pages before it come first.
func (d *Dispatcher) read(p *page) error {
	x := d.index
	for d.config.OrderByKey {
		if x.orderedTo = d.jobs.NextUnsettled(d.group, x.orderedTo); x.orderedTo >= p.offset(0) {
			break
		}
		earlier := d.page(x.orderedTo / ledger.PageSize)
		if earlier.read < ledger.PageSize {
			p = earlier
			break
		}
		x.orderedTo = earlier.offset(ledger.PageSize)
	}
	l := loader{Dispatcher: d, next: p.offset(p.read)}
	w, err := d.reader.windowAt(l.next, windowBytes, d.nowMs)
	if err != nil {
		return err
	}
	defer l.leavePage()
	end := p.offset(x.visible(p))
	batches := w.from(l.next)
	if len(batches) == 0 {
		l.skipTo(end)
	}
	for _, batch := range batches {
		if l.skipTo(min(batch.BaseOffset(), end)); l.next >= end {
			break
		}
		if err := l.enterBatch(batch, w.isAborted(batch)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) leavePage() {
	switch p := l.page; {
	case p == nil:
	case l.view.Settled.Count() == ledger.PageSize:
		l.index.remove(p)
	default:
		l.ring(p)
		l.survey(p)
	}
}

// step moves past the next offset, and reports whether that is unsettled and new to the index.
func (l *loader) step() (place int, fresh bool) {
	number, place := ledger.Locate(l.next)
	if l.page == nil || l.page.number != number {
		l.leavePage()
		l.page, l.view = l.Dispatcher.page(number), l.jobs.View(l.group, number)
	}
	l.next++
	if place < l.page.read {
		return place, false
	}
	l.page.read = place + 1
	return place, !l.view.Settled.Has(place)
}

// skipTo settles the offsets before limit, which hold no job.
func (l *loader) skipTo(limit int64) {
	for l.next < limit {
		if _, fresh := l.step(); fresh {
			l.commit().settle(l.next-1, 1)
		}
	}
}

// enterBatch goes through the whole batch, also into later pages, so that it is expanded once.
func (l *loader) enterBatch(batch protocol.Batch, aborted bool) error {
	limit := batch.LastOffset() + 1
	switch {
	case batch.IsControl() || aborted:
	case isWhole(batch) && !l.config.OrderByKey && len(l.config.Filter) == 0 && !l.jobs.HasHeaders(l.group, l.next, limit):
		for l.next < limit {
			if place, fresh := l.step(); fresh {
				l.enter(place, 0)
			}
		}
	default:
		err := batch.Records(func(record protocol.Record) error {
			if record.Offset >= l.next {
				l.skipTo(record.Offset)
				if place, fresh := l.step(); fresh {
					l.enter(place, l.describe(batch, &record, place))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	l.skipTo(limit)
	return nil
}

// describe notes what a record's key and headers say, and returns when it is due.
func (l *loader) describe(batch protocol.Batch, record *protocol.Record, place int) (dueMs int64) {
	p := l.page
	terms, found := termsOf(&l.view, place, record.Headers)
	if found {
		var expiryMs int64
		if dueMs, expiryMs = terms.Times(appendTime(batch, &l.view, place)); expiryMs > 0 {
			p.expiries.add(expiryMs, place)
		}
	}
	if terms.Priority > 0 {
		if p.priorities == nil {
			p.priorities = new([ledger.PageSize]uint8)
		}
		p.priorities[place] = terms.Priority
	}
	if terms.Group != nil && string(terms.Group) != l.group || !matches(l.config.Filter, record) {
		p.foreign.Add(place)
	} else if l.config.OrderByKey && record.Key != nil {
		l.index.chain(p, place, maphash.Bytes(keySeed, record.Key)|1)
	}
	return dueMs
}

func (l *loader) enter(place int, dueMs int64) {
	offset := l.page.offset(place)
	if l.view.Tried.Has(place) {
		l.page.tried.Add(place)
		dueMs = max(dueMs, l.jobs.Try(l.group, offset).DueMs)
	}
	if _, locked := l.locks[offset]; !locked && !l.view.Dying.Has(place) {
		l.page.enqueue(place, dueMs, l.nowMs)
	}
}

// termsOf returns the terms that count. Those of a dead letter are only a copy of its job's.
func termsOf(view *ledger.View, place int, headers []byte) (ledger.Terms, bool) {
	if !view.Marked.Has(place) || view.MarksLetters && header(decodeHeaders(headers), deadTopicHeader) != "" {
		return ledger.Terms{}, false
	}
	terms, found, err := ledger.ParseTerms(headers)
	return terms, found && err == nil
}

func appendTime(batch protocol.Batch, view *ledger.View, place int) int64 {
	if batch.HasLogAppendTime() {
		return batch.MaxTimestamp()
	}
	return view.AppendTime(place)
}

// isWhole reports that every offset of a batch has its record.
func isWhole(batch protocol.Batch) bool { return batch.RecordCount() == batch.LastOffsetDelta()+1 }
