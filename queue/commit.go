package queue

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue/ledger"
	"splav/queue/ledger/ledgerpb"
)

// Commit is one command with all that a Dispatcher decided while the one before was under way.
type Commit struct {
	update ledgerpb.Update
	// retries are the tries that end a lock.
	retries []ledger.Try
	done    chan struct{}
	err     error
}

// Wait returns once the outcomes are on a majority. A nil Commit has none.
func (c *Commit) Wait(ctx context.Context) error {
	if c == nil {
		return nil
	}
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return timedOut(ctx)
	}
}

func (c *Commit) finish(err error) {
	c.err = err
	close(c.done)
}

func (c *Commit) settle(first, count int64) {
	settled := c.update.Settled
	if n := len(settled); n > 0 && settled[n-2]+settled[n-1] == first {
		settled[n-1] += count
	} else {
		c.update.Settled = append(settled, first, count)
	}
}

func (c *Commit) note(try ledger.Try) { c.update.Tries = append(c.update.Tries, try.Encode()) }

func (c *Commit) retry(try ledger.Try) {
	c.note(try)
	c.retries = append(c.retries, try)
}

// commit returns the Commit that is being filled.
func (d *Dispatcher) commit() *Commit {
	if d.pending == nil {
		d.pending = &Commit{done: make(chan struct{})}
	}
	return d.pending
}

func (d *Dispatcher) startCommitting() {
	if d.pending != nil && !d.committing {
		c := d.pending
		d.pending, d.committing, c.update.Quiet, d.quiet = nil, true, d.quiet, nil
		d.helpers.Go(func() { c.finish(d.propose(c)) })
	}
}

// propose stops the Dispatcher on any failure, as it could not tell what the ledger will say.
func (d *Dispatcher) propose(c *Commit) error {
	err := d.partition.ChangeJobs(d.alive, d.epoch, &ledgerpb.Change{Group: []byte(d.group), Kind: &ledgerpb.Change_Update{Update: &c.update}})
	if err != nil {
		d.stop()
		if errors.Is(err, kerr.FencedLeaderEpoch) {
			return errStopped
		}
		return err
	}
	_ = d.do(func() error { // the outcomes stand even if the Dispatcher has stopped since
		d.committing = false
		d.committed(c)
		return nil
	})
	return nil
}

// committed lets the index follow the ledger. Until now no later job with the same key could go.
func (d *Dispatcher) committed(c *Commit) {
	for _, try := range c.retries {
		delete(d.locks, try.Offset)
		if try.Cause == ledger.Alive {
			d.requeue(try.Offset, try.DueMs)
		}
	}
	for pairs := c.update.Settled; len(pairs) > 0; pairs = pairs[2:] {
		for first, limit := pairs[0], pairs[0]+pairs[1]; first < limit; {
			end := min(limit, (first/ledger.PageSize+1)*ledger.PageSize)
			d.settled(first, end)
			first = end
		}
	}
}

// settled forgets some offsets of one page.
func (d *Dispatcher) settled(first, limit int64) {
	p := d.index.pages[first/ledger.PageSize]
	for offset := first; offset < limit; offset++ {
		if held, locked := d.locks[offset]; locked {
			if delete(d.locks, offset); !held.settling {
				d.running--
			}
		}
		if p != nil {
			d.index.forget(p, int(offset%ledger.PageSize))
		}
	}
	switch {
	case p == nil:
	case d.jobs.NextUnsettled(d.group, p.offset(0)) >= p.offset(ledger.PageSize):
		d.index.remove(p)
	default:
		d.index.refile(p)
		d.noteQuiet(p)
	}
}

// noteQuiet records when a page in which every job waits is next worth reading.
func (d *Dispatcher) noteQuiet(p *page) {
	if p.read < ledger.PageSize || p.parked.Empty() || !p.ready.Empty() {
		return
	}
	if view := d.jobs.View(d.group, p.number); view.Settled.Or(p.parked).Count() == ledger.PageSize {
		d.quiet = append(d.quiet, p.number, p.dues.next())
	}
}
