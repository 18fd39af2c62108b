package broker

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/auth"
)

// openIdle opens a session of some slots, a moment after the one before.
func on(host string) auth.Caller { return auth.Caller{Principal: "User:alice", Host: host} }

func openIdle(c *sessionCache, host string, slots int) *session {
	<-time.After(time.Millisecond)
	s := c.open(on(host), &poll{bytes: slots * slotBytes}, true)
	if s != nil {
		c.release(s)
	}
	return s
}

func withSessionCache(t *testing.T, slots int, test func(*testing.T, *sessionCache)) {
	synctest.Test(t, func(t *testing.T) {
		c := newSessionCache(slots)
		test(t, c)
		if c.close(); c.free != slots || len(c.owners) != 0 {
			t.Errorf("after closing, %d of %d slots are free and %d hosts remain", c.free, slots, len(c.owners))
		}
	})
}

func TestNoHostCanCrowdOthersOutOfTheSessionCache(t *testing.T) {
	withSessionCache(t, 10, func(t *testing.T, c *sessionCache) {
		modest, oldest := openIdle(c, "modest", 2), openIdle(c, "greedy", 1)
		for range 100 {
			openIdle(c, "greedy", 1)
		}
		if !c.holds(modest) || !c.holds(oldest) || c.owners[on("greedy")].slots != 8 {
			t.Fatalf("the greedy host has %d slots, or displaced a session", c.owners[on("greedy")].slots)
		}
		for range 100 {
			openIdle(c, "late", 1)
			openIdle(c, "greedy", 1)
		}
		if greedy, late := c.owners[on("greedy")].slots, c.owners[on("late")].slots; !c.holds(modest) || c.holds(oldest) || greedy != 4 || late != 4 {
			t.Errorf("the hosts have %d and %d slots, or the wrong session went", greedy, late)
		}
	})
}

func TestASessionLargerThanTheCacheDisplacesNothing(t *testing.T) {
	withSessionCache(t, 10, func(t *testing.T, c *sessionCache) {
		held := openIdle(c, "a", 9)
		if openIdle(c, "b", 11) != nil || !c.holds(held) {
			t.Error("it was let in, or ended the other")
		}
	})
}

func TestASessionThatOutgrowsTheCacheEnds(t *testing.T) {
	withSessionCache(t, 3, func(t *testing.T, c *sessionCache) {
		s := c.open(on("a"), &poll{}, true)
		defer c.release(s)
		for slots := 1; slots <= 4; slots++ {
			s.poll.bytes = slots * slotBytes
			if kept := c.grow(s); kept != (slots <= 3) || kept != c.holds(s) {
				t.Errorf("at %d slots, kept is %v", slots, kept)
			}
		}
	})
}

func TestOnlyIdleSessionsExpire(t *testing.T) {
	withSessionCache(t, 10, func(t *testing.T, c *sessionCache) {
		idle, polling := openIdle(c, "a", 1), c.open(on("a"), &poll{}, true)
		<-idle.ended
		if since := time.Since(idle.lastUsed); since != sessionIdleLimit {
			t.Errorf("the idle session ended after %v", since)
		}
		<-time.After(maxWait)
		c.release(polling)
		released := time.Now()
		if <-polling.ended; time.Since(released) != sessionIdleLimit {
			t.Errorf("the other ended %v after its long poll", time.Since(released))
		}
	})
}

func TestASessionIsOutOfOtherHostsReach(t *testing.T) {
	withSessionCache(t, 10, func(t *testing.T, c *sessionCache) {
		s := openIdle(c, "a", 1)
		c.end(on("b"), s.id)
		if _, err := c.resume(on("b"), s.id, 1, true); !errors.Is(err, kerr.FetchSessionIDNotFound) || !c.holds(s) {
			t.Errorf("resuming it gave %v, or it ended", err)
		}
	})
}

func TestSessionEpochsWrapToOne(t *testing.T) {
	withSessionCache(t, 10, func(t *testing.T, c *sessionCache) {
		s := openIdle(c, "a", 1)
		s.epoch = math.MaxInt32 - 1
		for _, epoch := range []int32{math.MaxInt32 - 1, math.MaxInt32, 1, 2} {
			if _, err := c.resume(on("a"), s.id, epoch, true); err != nil {
				t.Fatalf("epoch %d: %v", epoch, err)
			}
			c.release(s)
		}
	})
}
