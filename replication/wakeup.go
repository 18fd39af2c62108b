package replication

import (
	"context"
	"sync"
	"time"
)

// wakeup rouses one goroutine. Wakes that come while it is busy count as one.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

func (w wakeup) sleep(ctx context.Context, longest time.Duration) {
	sleep(ctx, w, longest)
}

func sleep(ctx context.Context, until <-chan struct{}, longest time.Duration) {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-until:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// broadcast rouses every goroutine that waits, and costs little when none does.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next is closed by the next notify. Take it before checking the condition.
func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// await returns true once holds does, or false when ctx ends.
func (b *broadcast) await(ctx context.Context, holds func() bool) bool {
	for {
		changed := b.next()
		if holds() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
