package broker

import (
	"context"
	"time"
)

const (
	// maxWait caps every time-out and long poll that a client asks for.
	maxWait = 5 * time.Minute
	// defaultWait applies where a request names no time-out, or none above zero.
	defaultWait = 15 * time.Second
)

// requestTimeout is how long to work on a request. Given no time at all, Kafka
// only reports a time-out; doing the work serves the client better.
func requestTimeout(millis int32) time.Duration {
	if millis <= 0 {
		return defaultWait
	}
	return min(time.Duration(millis)*time.Millisecond, maxWait)
}

// sharedTimeout lets a connection's successive requests use one context and its
// timer, at the price of timing out up to a sixteenth late.
type sharedTimeout struct {
	ctx      context.Context
	cancel   context.CancelFunc
	deadline time.Time
}

// context returns a context that lasts for timeout from now. If it is a new one,
// retire ends the one before, and must be called once earlier requests are done.
func (s *sharedTimeout) context(parent context.Context, now time.Time, timeout time.Duration) (ctx context.Context, retire context.CancelFunc) {
	latest := timeout + timeout/16
	if left := s.deadline.Sub(now); left < timeout || left > latest {
		retire = s.cancel
		s.deadline = now.Add(latest)
		s.ctx, s.cancel = context.WithDeadline(parent, s.deadline)
	}
	return s.ctx, retire
}
