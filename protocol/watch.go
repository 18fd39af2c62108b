package protocol

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// watchAfter is how long a handler runs before it is taken to be waiting. Quick
// requests never pay for the watching.
const watchAfter = 250 * time.Millisecond

// hurriedWatchAfter is for a Fetch whose memory others wait for, since a Fetch usually does wait.
const hurriedWatchAfter = 2 * time.Millisecond

// watcher looks after a connection whose handler waits. It takes the request off
// the budget, and ends the wait if the client leaves or the memory is needed.
type watcher struct {
	timer   *time.Timer
	done    chan struct{}
	waiting claim
	key     kmsg.Key
	// One context serves all of a connection's handlers, until it is ended.
	ctx context.Context
}

// startWatch returns the handler's context. Until stopWatch, the input is the watcher's.
func (c *connection) startWatch(key kmsg.Key) context.Context {
	w := &c.watcher
	if w.ctx == nil || w.ctx.Err() != nil {
		w.ctx, w.waiting.evict = context.WithCancel(c.serving)
	}
	c.in.deadline.after(c.server.limits.Idle)
	w.key = key
	delay := watchAfter
	if key == kmsg.Fetch && c.in.loan.held > 0 && c.server.budget.contended() {
		delay = hurriedWatchAfter
	}
	if w.timer == nil {
		w.done = make(chan struct{}, 1)
		w.timer = time.AfterFunc(delay, c.watch)
	} else {
		w.timer.Reset(delay)
	}
	return w.ctx
}

func (c *connection) watch() {
	w := &c.watcher
	// A large request of another kind is more likely at work than waiting, and eviction would not stop it.
	if c.in.loan.held <= expressBytes || w.key == kmsg.Fetch || w.key == kmsg.JoinGroup || w.key == kmsg.SyncGroup {
		w.waiting.hold(c.in.loan.held)
		c.in.release()
	}
	c.endTurn()
	if c.clientLeaves() {
		w.waiting.evict() // what it sent before leaving is still served
	}
	w.done <- struct{}{}
}

// clientLeaves looks past the requests that are queued, and consumes none.
func (c *connection) clientLeaves() bool {
	for reader := c.in.reader; reader.Buffered() < reader.Size(); {
		if _, err := reader.Peek(reader.Buffered() + 1); err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return awaitHangUp(c.socket)
}

func (c *connection) stopWatch() {
	if w := &c.watcher; !w.timer.Stop() {
		c.in.deadline.move(longAgo)
		<-w.done
		w.waiting.hold(0)
	}
}
