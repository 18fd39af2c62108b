package queue

import (
	"context"
	"math"
	"slices"
	"sort"

	"splav/protocol"
)

// minTrimBytes is the size from which a batch is cut down to the jobs that are delivered.
const minTrimBytes = 4 << 10

// Acquire locks the next jobs for a member. It does not wait for any.
func (d *Dispatcher) Acquire(ctx context.Context, want Want) (Delivery, error) {
	a := acquisition{Dispatcher: d, want: want}
	if err := d.do(a.gather); err != nil || a.Count == 0 {
		return Delivery{Lock: a.Lock, Crowded: a.Crowded}, err
	}
	// A deposed leader would hand out jobs that were acknowledged to the next one.
	var err error
	if want.After == nil || want.After.Wait(ctx) != nil {
		err = d.partition.Barrier(ctx)
	}
	if err == nil {
		err = d.check()
	}
	if err == nil {
		err = a.pack()
	}
	if err != nil {
		d.giveBack(want.Member, a.Ranges)
		return Delivery{}, err
	}
	return a.Delivery, nil
}

// acquisition is a Delivery in the making.
type acquisition struct {
	*Dispatcher
	Delivery
	want Want

	rank    int
	bytes   int
	batches []share
	// present lists the records of the batch last looked at, if compaction has thinned it.
	batch   protocol.Batch
	present []int64
}

// share is a batch, and how many of its records are delivered.
type share struct {
	batch protocol.Batch
	jobs  int
}

func (a *acquisition) gather() (err error) {
	a.Lock = a.config.LockDuration
	for reads, more := 0, true; more && err == nil && reads < maxReadsAtOnce && a.running < a.config.MaxLocks; {
		switch p := a.nextPage(); {
		case p == nil, a.Count > 0 && p.rank < a.rank, a.Count >= a.want.MaxRecords && !a.finishesBatch(p.offset(0)):
			more = false
		case p.readRank < p.rank && a.index.chained < maxOrderedJobs:
			reads, err = reads+1, a.read(p)
		default:
			more, err = a.takeFrom(p)
		}
	}
	a.Crowded = a.Count == 0 && a.running >= a.config.MaxLocks
	switch {
	case a.Count == 1:
		only := a.locks[a.Ranges[0].First]
		only.alone = true
		a.locks[a.Ranges[0].First] = only
	case a.Count == 0 && err != nil:
		return err
	case a.Count == 0 && a.want.Wake != nil && a.want.MaxRecords > 0:
		a.waiters[a.want.Wake] = struct{}{}
	}
	return nil // the next request meets an error that lasts
}

func (a *acquisition) finishesBatch(offset int64) bool {
	return a.want.WholeBatches && a.Count > 0 && offset <= a.batches[len(a.batches)-1].batch.LastOffset()
}

// takeFrom takes a page's jobs of the highest priority, and reports whether there is room for more.
func (a *acquisition) takeFrom(p *page) (more bool, err error) {
	defer a.index.refile(p)
	if a.Count > 0 && p.readRank != a.rank {
		return false, nil
	}
	a.rank = p.readRank
	eligible := p.eligible()
	maxBytes := min(eligible.Count()*glanceBytes, windowBytes)
	for place := range eligible.All {
		offset := p.offset(place)
		if p.priority(place) != a.rank {
			continue
		}
		if a.running >= a.config.MaxLocks || a.Count >= a.want.MaxRecords && !a.finishesBatch(offset) ||
			a.Count > 0 && offset < a.Ranges[len(a.Ranges)-1].Last {
			return false, nil
		}
		exists := !p.foreign.Has(place) && offset >= a.index.start
		if exists {
			if exists, err = a.lookAt(offset, maxBytes); err != nil {
				return false, err
			}
		}
		if !exists {
			p.ready.Remove(place)
			a.commit().settle(offset, 1)
			continue
		}
		attempt, alone := a.nextAttempt(p, place)
		if alone && a.Count > 0 || !a.add(offset, attempt) {
			return false, nil
		}
		p.ready.Remove(place)
		a.lock(offset, a.want.Member, attempt)
		if alone {
			return false, nil
		}
	}
	return true, nil
}

// nextAttempt has a job go alone if its fate could otherwise be that of others.
func (a *acquisition) nextAttempt(p *page, place int) (attempt int16, alone bool) {
	if !p.tried.Has(place) {
		return 1, false
	}
	try := a.jobs.Try(a.group, p.offset(place))
	attempt = min(try.Attempts, math.MaxInt16-1) + 1
	return attempt, try.Alone || attempt > 1 && int(attempt) >= a.config.DeliveryLimit
}

// lookAt finds an offset's batch, and reports whether the record is still there.
func (a *acquisition) lookAt(offset int64, maxBytes int) (exists bool, err error) {
	if a.batch == nil || offset > a.batch.LastOffset() || offset < a.batch.BaseOffset() {
		if a.batch, err = a.reader.batchAt(offset, maxBytes, a.nowMs); a.batch == nil {
			return false, err
		}
		if a.present = a.present[:0]; !isWhole(a.batch) {
			err = a.batch.Records(func(record protocol.Record) error {
				a.present = append(a.present, record.Offset)
				return nil
			})
		}
	}
	if _, exists = slices.BinarySearch(a.present, offset); isWhole(a.batch) {
		exists = true
	}
	return exists, err
}

// add reports whether a job of the batch last looked at fits.
func (a *acquisition) add(offset int64, attempt int16) bool {
	if a.Count == 0 || a.batches[len(a.batches)-1].batch.BaseOffset() != a.batch.BaseOffset() {
		if a.bytes += len(a.batch); a.Count > 0 && a.bytes > a.want.MaxBytes {
			return false
		}
		a.batches = append(a.batches, share{batch: a.batch})
	}
	a.batches[len(a.batches)-1].jobs++
	if last := len(a.Ranges) - 1; a.Count > 0 && a.Ranges[last].Last == offset-1 && a.Ranges[last].Attempt == attempt {
		a.Ranges[last].Last = offset
	} else {
		a.Ranges = append(a.Ranges, Range{offset, offset, attempt})
	}
	a.Count++
	return true
}

// pack joins the batches. It cuts down only uncompressed ones, for which that is a copy.
func (a *acquisition) pack() (err error) {
	for _, each := range a.batches {
		batch := each.batch
		if len(batch) >= minTrimBytes && batch.Codec() == protocol.Uncompressed && 2*each.jobs <= int(batch.RecordCount()) {
			if batch, err = batch.Filter(func(record protocol.Record) bool { return a.attemptAt(record.Offset) > 0 }); err != nil {
				return err
			}
		}
		switch {
		case len(a.batches) == 1:
			a.Batches = batch
		case a.Batches == nil:
			a.Batches = append(make([]byte, 0, min(a.bytes, windowBytes)), batch...)
		default:
			a.Batches = append(a.Batches, batch...)
		}
	}
	return nil
}

// attemptAt is zero for an offset that is not delivered.
func (d *Delivery) attemptAt(offset int64) int16 {
	i := sort.Search(len(d.Ranges), func(i int) bool { return d.Ranges[i].Last >= offset })
	if i == len(d.Ranges) || d.Ranges[i].First > offset {
		return 0
	}
	return d.Ranges[i].Attempt
}

// giveBack undoes a delivery that never left this node.
func (d *Dispatcher) giveBack(member string, ranges []Range) {
	_ = d.do(func() error { // a Dispatcher that has stopped holds no locks
		for _, r := range ranges {
			for offset := r.First; offset <= r.Last; offset++ {
				if held, locked := d.locks[offset]; locked && !held.settling && held.member == member {
					delete(d.locks, offset)
					d.running--
					d.requeue(offset, 0)
				}
			}
		}
		return nil
	})
}
