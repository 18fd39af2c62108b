package protocol

import (
	"context"
	"slices"
	"sync"
)

// budget is the memory that all connections share for requests in flight.
//
// A request borrows in steps, as its bytes arrive, so half-read requests could
// hold everything and wait for each other. To rule that out, a step that does
// not fit overdraws: it gets all that its request will ever need, and nothing
// more is lent until the debt is repaid. Use is thus at most the budget plus
// one request.
type budget struct {
	mu      sync.Mutex
	free    int64
	waiting []*loan
}

// loan is one connection's share of the budget.
type loan struct {
	held        int64
	step, whole int64 // what it asks to hold now, and in the end
	granted     chan struct{}
}

// borrow raises the loan to at least step, waiting for its turn.
func (b *budget) borrow(ctx context.Context, l *loan, step, whole int64) error {
	if l.held >= step {
		return nil
	}
	b.mu.Lock()
	l.step, l.whole = step, whole
	if b.free >= 0 {
		b.lend(l)
		b.mu.Unlock()
		return nil
	}
	l.granted = make(chan struct{})
	b.waiting = append(b.waiting, l)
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
	amount := l.step
	if amount-l.held > b.free {
		amount = l.whole
	}
	b.free -= amount - l.held
	l.held = amount
}

func (b *budget) repay(l *loan) {
	if l.held == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free += l.held
	l.held = 0
	for b.free >= 0 && len(b.waiting) > 0 {
		b.lend(b.waiting[0])
		close(b.waiting[0].granted)
		b.waiting[0], b.waiting = nil, b.waiting[1:]
	}
}

// contended reports that some request is waiting for memory.
func (b *budget) contended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0
}
