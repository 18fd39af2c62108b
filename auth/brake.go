package auth

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	// A queue has brakeTurns, and a wrong password keeps its turn for brakePenalty.
	brakeTurns   = 4
	brakePenalty = time.Second
	// brakePatience is how long a login waits for a turn.
	brakePatience = 5 * time.Second
	maxFamiliar   = 20_000
)

// brake slows the guessing of passwords. It bans nobody: the logins from an
// address queue for a few turns, which right passwords give back at once. A user
// who has logged in from that address before has a queue of their own, so that
// guesses at other names do not hold them up.
type brake struct {
	mu       sync.Mutex
	queues   map[origin]*brakeQueue
	familiar map[origin]struct{}
}

type origin struct{ network, user string }

type brakeQueue struct {
	turns chan struct{}
	users int // waiting for a turn, or holding one
}

// try runs check when it is the caller's turn.
func (b *brake) try(ctx context.Context, host, user string, check func() error) error {
	from := origin{networkOf(host), user}
	queue, leave := b.join(from)
	ctx, cancel := context.WithTimeout(ctx, brakePatience)
	defer cancel()
	select {
	case queue.turns <- struct{}{}:
	case <-ctx.Done():
		leave()
		return ErrTooManyLogins
	}
	giveBack := func() {
		<-queue.turns
		leave()
	}
	if err := check(); err != nil {
		time.AfterFunc(brakePenalty, giveBack)
		return err
	}
	giveBack()
	b.remember(from)
	return nil
}

func (b *brake) join(from origin) (queue *brakeQueue, leave func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.familiar[from]; !known {
		from.user = ""
	}
	if queue = b.queues[from]; queue == nil {
		queue = &brakeQueue{turns: make(chan struct{}, brakeTurns)}
		b.queues[from] = queue
	}
	queue.users++
	return queue, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if queue.users--; queue.users == 0 {
			delete(b.queues, from)
		}
	}
}

func (b *brake) remember(from origin) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.familiar[from]; known {
		return
	}
	for other := range b.familiar {
		if len(b.familiar) >= maxFamiliar {
			delete(b.familiar, other)
		}
		break
	}
	b.familiar[origin{strings.Clone(from.network), strings.Clone(from.user)}] = struct{}{} // not slices of a message with a password
}

// networkOf counts an IPv6 /64 as one address, since one machine may have all of it.
func networkOf(host string) string {
	address, err := netip.ParseAddr(host)
	if err != nil || address.Unmap().Is4() {
		return host
	}
	return netip.PrefixFrom(address, 64).Masked().String()
}
