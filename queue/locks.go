package queue

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue/ledger"
	"splav/settings"
)

const (
	// A lock that lasts for noteAfterMs has its attempt recorded, so that a job which
	// hangs or kills its worker does not start afresh with each new leader. Quick jobs
	// are spared that write.
	noteAfterMs = 1000
	// lockCheckGapMs is the least time between two passes over the locks.
	lockCheckGapMs = 20

	lockTimedOut = "the worker's lock timed out"
	workerLost   = "the worker's connection was lost"
)

// lock keeps a job from other workers, and goes on doing so while its outcome is committed.
type lock struct {
	member   string
	untilMs  int64
	noteMs   int64 // zero once the attempt is recorded
	attempt  int16
	alone    bool // the delivery had no other job
	settling bool
}

func (d *Dispatcher) lock(offset int64, member string, attempt int16) {
	held := lock{member: member, attempt: attempt, untilMs: d.nowMs + 1 + d.config.LockDuration.Milliseconds(), noteMs: d.nowMs + noteAfterMs}
	d.locks[offset] = held
	d.running++
	d.lockCheckMs = ledger.Earlier(d.lockCheckMs, min(held.untilMs, held.noteMs))
}

func (d *Dispatcher) checkLocks() {
	if d.lockCheckMs == 0 || d.lockCheckMs > d.nowMs {
		return
	}
	d.lockCheckMs = 0
	for offset, held := range d.locks {
		switch {
		case held.settling:
			continue
		case held.untilMs <= d.nowMs:
			d.lose(offset, held, lockTimedOut)
			continue
		case held.noteMs != 0 && held.noteMs <= d.nowMs:
			held.noteMs = 0
			d.locks[offset] = held
			// A failover is no fault of the job's, so it never takes the last attempt.
			d.commit().note(ledger.Try{Offset: offset, Attempts: min(held.attempt, int16(d.config.DeliveryLimit-1)), Alone: d.jobs.Try(d.group, offset).Alone})
		}
		d.lockCheckMs = ledger.Earlier(d.lockCheckMs, max(ledger.Earlier(held.untilMs, held.noteMs), d.nowMs+lockCheckGapMs))
	}
}

// Acknowledge takes all of a member's acks, which are in order of offset, or none.
// The Commit is nil if there is nothing to wait for.
func (d *Dispatcher) Acknowledge(member string, acks []Ack) (commit *Commit, err error) {
	err = d.do(func() error {
		after := int64(-1)
		for i := range acks {
			if err := d.checkAck(member, &acks[i], after); err != nil {
				return err
			}
			after = acks[i].Last
		}
		for i := range acks {
			if d.applyAck(&acks[i]); acks[i].Outcome != Renew {
				commit = d.commit()
			}
		}
		return nil
	})
	return commit, err
}

func (d *Dispatcher) checkAck(member string, ack *Ack, after int64) error {
	switch {
	case ack.First <= after || ack.Last < ack.First:
		return fmt.Errorf("%w: acknowledged offsets must be in order, and must not overlap", kerr.InvalidRequest)
	case ack.Outcome < Gap || ack.Outcome > Renew:
		return fmt.Errorf("%w: %d is not a kind of acknowledgement", kerr.InvalidRequest, ack.Outcome)
	case ack.Delay != nil && (*ack.Delay < 0 || *ack.Delay > settings.MaxWait):
		return fmt.Errorf("%w: a delay is between zero and 366 days, not %v", kerr.InvalidRequest, *ack.Delay)
	case ack.Outcome == Renew && !d.config.Renew:
		return fmt.Errorf("%w: share.renew.acknowledge.enable is false for the group", kerr.InvalidRecordState)
	}
	if longest := d.engine.cluster.Settings().ShareGroups.LockDuration.Max; ack.Outcome == Renew && ack.Delay != nil && *ack.Delay > longest {
		return fmt.Errorf("%w: a lock lasts at most %v at a time", kerr.InvalidRequest, longest)
	}
	for offset := ack.First; offset <= ack.Last; offset++ {
		if held, locked := d.locks[offset]; !locked || held.settling || held.member != member {
			return fmt.Errorf("%w: the worker does not hold the job at offset %d: its lock has ended, or the leader has changed", kerr.InvalidRecordState, offset)
		}
	}
	return nil
}

func (d *Dispatcher) applyAck(ack *Ack) {
	reason := strings.ToValidUTF8(ack.Reason[:min(len(ack.Reason), MaxReasonBytes)], "")
	for offset := ack.First; offset <= ack.Last; offset++ {
		switch held := d.locks[offset]; ack.Outcome {
		case Gap, Accept:
			d.unlock(offset, held)
			d.commit().settle(offset, 1)
		case Release:
			d.fail(held, ledger.Try{Offset: offset, Reason: reason}, ack.Delay)
		case Reject:
			d.giveUp(offset, held, ledger.Rejected, reason)
		case Renew:
			duration := d.config.LockDuration
			if ack.Delay != nil {
				duration = *ack.Delay
			}
			held.untilMs = d.nowMs + 1 + duration.Milliseconds()
			d.locks[offset], d.lockCheckMs = held, ledger.Earlier(d.lockCheckMs, held.untilMs)
		}
	}
}

// ReleaseAll takes back a member's jobs. Those of one that left in good order are
// ready at once, and cannot die of it.
func (d *Dispatcher) ReleaseAll(member string, crashed bool) {
	_ = d.do(func() error { // a Dispatcher that has stopped holds no locks
		for _, offset := range slices.Sorted(maps.Keys(d.locks)) {
			switch held := d.locks[offset]; {
			case held.settling || held.member != member:
			case crashed:
				d.lose(offset, held, workerLost)
			default:
				d.retry(held, ledger.Try{Offset: offset})
			}
		}
		return nil
	})
}

func (d *Dispatcher) unlock(offset int64, held lock) {
	held.settling = true
	d.locks[offset] = held
	d.running--
}

func (d *Dispatcher) retry(held lock, try ledger.Try) {
	d.unlock(try.Offset, held)
	try.Attempts = held.attempt
	d.commit().retry(try)
}

// lose handles a worker that said nothing. Of several jobs any one may be to blame,
// so none is made to wait or given up: each goes out alone next.
func (d *Dispatcher) lose(offset int64, held lock, reason string) {
	if try := (ledger.Try{Offset: offset, Reason: reason, Alone: true}); held.alone {
		d.fail(held, try, nil)
	} else {
		d.retry(held, try)
	}
}

func (d *Dispatcher) fail(held lock, try ledger.Try, delay *time.Duration) {
	if int(held.attempt) >= d.config.DeliveryLimit {
		d.giveUp(try.Offset, held, ledger.Exhausted, try.Reason)
		return
	}
	if backoff := d.config.Backoff; delay == nil && len(backoff) > 0 {
		delay = &backoff[min(int(held.attempt), len(backoff))-1]
	}
	if delay != nil && *delay > 0 {
		try.DueMs = ledger.CeilMs(time.Now().Add(*delay))
	}
	d.retry(held, try)
}

func (d *Dispatcher) giveUp(offset int64, held lock, cause ledger.Cause, reason string) {
	if d.config.DeadLetterTopic != "" {
		d.retry(held, ledger.Try{Offset: offset, Cause: cause, Reason: reason})
		return
	}
	d.unlock(offset, held)
	d.commit().settle(offset, 1)
}
