package cluster

import (
	"context"
	"sync/atomic"
	"time"
)

// signal wakes everyone who took its channel before it fired.
type signal struct{ current atomic.Pointer[chan struct{}] }

func newSignal() *signal {
	s := &signal{}
	s.current.Store(new(make(chan struct{})))
	return s
}

func (s *signal) next() <-chan struct{} { return *s.current.Load() }
func (s *signal) fire()                 { close(*s.current.Swap(new(make(chan struct{})))) }

// Changed is closed at the next change of the Image, of who is reachable, of any
// leadership, or of the partitions this node leads. Take it before reading them.
func (c *Cluster) Changed() <-chan struct{} { return c.changed.next() }

func (c *Cluster) relayHostChanges() {
	for {
		changed := c.host.Changed()
		c.changed.fire()
		select {
		case <-changed:
		case <-c.running.Done():
			return
		}
	}
}

// await checks a condition at every change, and reports whether it came true
// before ctx ended.
func (c *Cluster) await(ctx context.Context, condition func() bool) bool {
	for {
		changed := c.Changed()
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// pause waits for a change or for the time to pass, and reports whether ctx is
// still live. A nil channel only waits.
func pause(ctx context.Context, changed <-chan struct{}, longest time.Duration) bool {
	select {
	case <-changed:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// bound derives a context that also ends after a time, and when the Cluster closes.
func (c *Cluster) bound(ctx context.Context, longest time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, longest)
	detach := context.AfterFunc(c.running, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}
