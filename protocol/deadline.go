package protocol

import (
	"sync"
	"time"
)

var longAgo = time.Unix(1, 0)

// deadline moves one of a socket's deadlines, but only when it is off by more
// than a sixteenth, so that a busy connection rarely touches a timer.
type deadline struct {
	set func(time.Time) error
	at  time.Time

	mu      sync.Mutex
	expired bool
}

func (d *deadline) after(timeout time.Duration) {
	slack := timeout / 16
	if left := time.Until(d.at); left < timeout || left-timeout > slack {
		d.move(time.Now().Add(timeout).Add(slack))
	}
}

func (d *deadline) move(to time.Time) {
	d.at = to
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.expired {
		_ = d.set(to) // fails only on a closed socket, as the next read or write will
	}
}

// expire makes the deadline pass for good. Unlike the rest, any goroutine may call it.
func (d *deadline) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expired = true
	_ = d.set(longAgo)
}
