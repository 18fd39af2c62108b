package protocol

import (
	"context"
	"slices"
	"sync"
	"time"
)

// waitPerByte sends a large loan further back in the queue, by a second for each
// megabyte. Ordinary requests pass a crowd of huge ones, and none waits for ever.
const waitPerByte = time.Microsecond

// expressBytes is the most that an ordinary request needs: a default batch, as the pool rounds it.
const expressBytes = 2 << 20

// budget is the memory that all connections share for requests in flight.
//
// A request borrows in steps, as its bytes arrive, so half-read requests could
// hold everything and wait for each other. To rule that out, a step that does
// not fit overdraws, and until the debt is repaid only its request gets more.
// Use is thus at most the budget plus one request. Meanwhile ordinary requests get
// all that they need at once from a small reserve, for as long as that lasts.
type budget struct {
	mu      sync.Mutex
	free    int64
	reserve int64
	debtor  *loan   // who made free negative
	waiting []*loan // by due
}

// loan is one connection's share of the budget.
type loan struct {
	held, wanted int64
	reserved     int64 // the part of held that is from the reserve
	due          time.Time
	granted      chan struct{}
}

// borrow raises the loan to at least amount, waiting for its turn. whole is what
// its request is expected to need in the end.
func (b *budget) borrow(ctx context.Context, l *loan, amount, whole int64) error {
	if l.held >= amount {
		return nil
	}
	b.mu.Lock()
	l.wanted = amount
	if b.free >= 0 || b.debtor == l {
		b.lend(l)
		b.mu.Unlock()
		return nil
	}
	if whole <= expressBytes {
		if more := whole - l.held; more <= b.reserve {
			b.reserve, l.reserved, l.held = b.reserve-more, l.reserved+more, whole
			b.mu.Unlock()
			return nil
		}
		l.wanted = whole // so that it queues only once
	}
	l.due, l.granted = time.Now().Add(time.Duration(whole)*waitPerByte), make(chan struct{})
	place, _ := slices.BinarySearchFunc(b.waiting, l.due, func(other *loan, due time.Time) int { return other.due.Compare(due) })
	b.waiting = slices.Insert(b.waiting, place, l)
	b.mu.Unlock()

	select {
	case <-l.granted:
		return nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting = slices.DeleteFunc(b.waiting, func(other *loan) bool { return other == l })
		return ctx.Err()
	}
}

func (b *budget) lend(l *loan) {
	b.free -= l.wanted - l.held
	if l.held = l.wanted; b.free < 0 {
		b.debtor = l
	}
}

func (b *budget) repay(l *loan) { b.set(l, 0) }

// set never waits. It is for memory that is in use already, and will be repaid without borrowing.
func (b *budget) set(l *loan, amount int64) {
	if l.held == amount {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free, b.reserve = b.free+l.held-l.reserved-amount, b.reserve+l.reserved
	l.held, l.reserved = amount, 0
	for b.free >= 0 && len(b.waiting) > 0 {
		b.lend(b.waiting[0])
		close(b.waiting[0].granted)
		b.waiting[0], b.waiting = nil, b.waiting[1:]
	}
}

func (b *budget) overdrawn() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free < 0
}

// contended reports that some request is waiting for memory.
func (b *budget) contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0
}
