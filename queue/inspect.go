package queue

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/queue/ledger"
	"splav/queue/queuepb"
)

// maxReplyBytes is the size at which a reply takes no further job.
const maxReplyBytes = 8 << 20

// progress needs no Dispatcher, so asking does not start a group.
func (s subject) progress() (*queuepb.Counts, error) {
	standing, started := s.partition.Jobs().Standing(s.group)
	bounds, err := s.partition.Offsets()
	epoch, _ := s.partition.LeaderEpoch()
	if !started {
		return &queuepb.Counts{Start: -1, Unsettled: -1, End: bounds.End, LeaderEpoch: epoch}, err
	}
	return &queuepb.Counts{
		Start: standing.Start, End: bounds.End, Unsettled: max(bounds.End-standing.Settled, 0), Dying: int64(standing.Dying), LeaderEpoch: epoch,
	}, err
}

// stats reads the pages that hold both due and delayed jobs, and the first few others.
// Beyond those, records that turn out to be no job of this group's count as ready.
func (d *Dispatcher) stats() (counts *queuepb.Counts, err error) {
	for spare := maxReadsAtOnce; counts == nil && err == nil; {
		var commit *Commit
		err = d.do(func() error {
			waiting, unread := d.countWaiting(&spare)
			for _, p := range unread {
				if err := d.read(p); err != nil {
					return err
				}
			}
			if commit = d.pending; len(unread) > 0 {
				return nil
			}
			found, err := d.progress()
			found.Running, found.Delayed = int64(d.running), waiting.delayed
			found.Dying += int64(len(d.doomed))
			found.Ready = max(found.Unsettled-(found.End-d.index.limit)-found.Running-found.Delayed-found.Dying-waiting.other, 0)
			counts = found
			return err
		})
		if err == nil {
			err = commit.Wait(d.alive)
		}
	}
	if err != nil || counts.Unsettled == 0 {
		return counts, err
	}
	return counts, records(d.partition, []int64{counts.Start}, func(oldest *protocol.Record) bool {
		counts.OldestMs = oldest.Timestamp
		return false
	})
}

// waiting counts the delayed jobs, and the other records that are known not to be ready.
type waiting struct{ delayed, other int64 }

// countWaiting is right if it returns no page that should be read first.
func (d *Dispatcher) countWaiting(spare *int) (w waiting, unread []*page) {
	x := d.index
	for offset, pages := d.jobs.NextUnsettled(d.group, 0), 0; offset < x.limit && pages < *spare; pages++ {
		offset = d.jobs.NextUnsettled(d.group, d.page(offset/ledger.PageSize).offset(ledger.PageSize))
	}
	for _, p := range x.pages {
		w.delayed += int64(p.parked.Without(p.foreign).Count())
		w.other += int64(p.parked.Or(p.ready).And(p.foreign).Count())
		if p.read >= x.visible(p) {
			continue
		}
		view := d.jobs.View(d.group, p.number)
		delayed := ledger.Span(p.read, x.visible(p)).Without(view.Settled).And(view.Delayed)
		mixed := !delayed.Empty() && view.EarliestMs <= d.nowMs && d.nowMs < view.LatestMs
		switch {
		case (mixed || *spare > 0) && x.chained < maxOrderedJobs && len(unread) < maxReadsAtOnce:
			unread, *spare = append(unread, p), *spare-1
		case d.nowMs < view.LatestMs:
			w.delayed += int64(delayed.Count())
		}
	}
	return w, unread
}

func (d *Dispatcher) noSuchJob(offset int64) error {
	return fmt.Errorf("%w: %s has no job %s", kerr.OffsetOutOfRange, d.partition.TopicName(), JobID{d.partition.ID().Index, offset})
}

func (d *Dispatcher) show(offset int64) (*queuepb.Job, error) {
	job := &queuepb.Job{Partition: d.partition.ID().Index, Offset: offset, State: string(Settled)}
	var view ledger.View
	var try ledger.Try
	var held lock
	var locked bool
	number, place := ledger.Locate(offset)
	err := d.do(func() error {
		if offset < 0 || offset >= d.index.limit {
			return d.noSuchJob(offset)
		}
		view, try = d.jobs.View(d.group, number), d.jobs.Try(d.group, offset)
		held, locked = d.locks[offset]
		return nil
	})
	if err != nil {
		return nil, err
	}
	r := reader{partition: d.partition}
	batch, err := r.batchAt(offset, glanceBytes, 0)
	if batch != nil {
		err = batch.Records(func(record protocol.Record) error {
			if record.Offset == offset {
				fill(job, &record)
			}
			return nil
		})
	}
	if err != nil || view.Settled.Has(place) {
		return job, err
	}
	job.State, job.Attempts, job.Reason = string(Ready), int32(try.Attempts), []byte(try.Reason)
	dueMs := try.DueMs
	if terms, found := termsOf(&view, place, job.Headers); found && batch != nil {
		firstDueMs, _ := terms.Times(appendTime(batch, &view, place))
		dueMs = max(dueMs, firstDueMs)
	}
	switch {
	case try.Cause != ledger.Alive:
		job.State, job.Reason = string(Dying), []byte(deathReason(causeMessage(try.Cause), try.Reason))
	case locked && !held.settling:
		job.State, job.Attempts, job.DueMs = string(Running), int32(held.attempt), held.untilMs
	case dueMs > nowMs():
		job.State, job.DueMs = string(Delayed), dueMs
	}
	return job, nil
}

func fill(job *queuepb.Job, record *protocol.Record) *queuepb.Job {
	job.Offset, job.SentMs = record.Offset, record.Timestamp
	job.Key, job.Value, job.Headers = bytes.Clone(record.Key), bytes.Clone(record.Value), bytes.Clone(record.Headers)
	return job
}

// cancel settles a job that no worker has.
func (d *Dispatcher) cancel(offset int64) (commit *Commit, err error) {
	err = d.do(func() error {
		id := JobID{d.partition.ID().Index, offset}
		switch held, locked := d.locks[offset]; {
		case offset < 0 || offset >= d.index.limit:
			return d.noSuchJob(offset)
		case locked && !held.settling:
			return fmt.Errorf("%w: job %s is running, and cannot be cancelled", kerr.InvalidRecordState, id)
		case locked:
			return fmt.Errorf("%w: the outcome of job %s is just being stored", kerr.InvalidRecordState, id)
		case d.jobs.NextUnsettled(d.group, offset) != offset:
			return fmt.Errorf("%w: job %s is settled already", kerr.InvalidRecordState, id)
		}
		if p, place := d.index.find(offset); p != nil {
			p.withdraw(place)
			d.index.refile(p)
		}
		d.locks[offset], commit = lock{settling: true}, d.commit()
		commit.settle(offset, 1)
		return nil
	})
	return commit, err
}

// list returns unsettled records. There are none only at the end.
func (d *Dispatcher) list(from int64, most int) (jobs []*queuepb.Job, err error) {
	bounds, err := d.partition.Offsets()
	for size := 0; len(jobs) == 0 && from < bounds.End && err == nil; {
		var offsets []int64
		for from = d.jobs.NextUnsettled(d.group, from); from < bounds.End && len(offsets) < most; from = d.jobs.NextUnsettled(d.group, from+1) {
			offsets = append(offsets, from)
		}
		err = records(d.partition, slices.Clip(offsets), func(record *protocol.Record) bool {
			jobs = append(jobs, fill(&queuepb.Job{Partition: d.partition.ID().Index}, record))
			size += len(record.Key) + len(record.Value) + len(record.Headers)
			return size < maxReplyBytes
		})
	}
	return jobs, err
}
