package broker

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/auth"
)

const (
	noSession = 0
	// slotBytes is the memory that one slot of the cache stands for.
	slotBytes = 256 * sourceBytes
	// sessionIdleLimit ends the sessions of clients that left without closing them.
	sessionIdleLimit = 2 * time.Minute
)

// session is a poll that outlives its requests (KIP-227). The request that opened
// or resumed it has the poll to itself until it releases the session.
type session struct {
	id       int32
	owner    auth.Caller
	topicIDs bool
	poll     *poll
	ended    chan struct{}

	epoch    int32 // of the next request
	slots    int
	inUse    bool
	lastUsed time.Time
	expiry   *time.Timer
}

// sessionCache shares a number of slots among owners, each a principal on a host. When they run
// out, an owner gets more only from one that would still have as many, so no client can crowd
// others out or keep the cache churning. Who gets none is served without a session.
type sessionCache struct {
	mu     sync.Mutex
	free   int
	owners map[auth.Caller]*ownerSessions
}

// ownerSessions keeps an owner from using or ending the sessions of another.
type ownerSessions struct {
	byID  map[int32]*session
	slots int
}

func newSessionCache(slots int) *sessionCache {
	return &sessionCache{free: slots, owners: map[auth.Caller]*ownerSessions{}}
}

func slotsFor(p *poll) int { return max(1, (p.bytes+slotBytes-1)/slotBytes) }

// open returns a session that is in use, or nil if there is no room.
func (c *sessionCache) open(owner auth.Caller, p *poll, topicIDs bool) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	slots := slotsFor(p)
	if !c.makeRoom(owner, slots) {
		return nil
	}
	s := &session{owner: owner, topicIDs: topicIDs, poll: p, ended: make(chan struct{}), epoch: 1, inUse: true}
	for s.id == noSession || c.find(owner, s.id) != nil {
		s.id = rand.Int32()
	}
	if c.owners[owner] == nil {
		c.owners[owner] = &ownerSessions{byID: map[int32]*session{}}
	}
	c.owners[owner].byID[s.id] = s
	c.charge(s, slots)
	s.lastUsed, s.expiry = time.Now(), time.AfterFunc(sessionIdleLimit, func() { c.expire(s) })
	return s
}

// resume puts a session in use for its next request.
func (c *sessionCache) resume(owner auth.Caller, id, epoch int32, topicIDs bool) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.find(owner, id)
	switch {
	case s == nil:
		return nil, kerr.FetchSessionIDNotFound
	case s.epoch != epoch || s.inUse:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.topicIDs != topicIDs:
		return nil, kerr.FetchSessionTopicIDError
	}
	s.epoch, s.inUse = epoch%math.MaxInt32+1, true
	return s, nil
}

// grow finds the slots that a session in use now needs, or ends it. A session
// keeps the slots it has had, as its maps keep their memory.
func (c *sessionCache) grow(s *session) (kept bool) {
	more := slotsFor(s.poll) - s.slots
	if more <= 0 {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.holds(s) {
		return false
	}
	if !c.makeRoom(s.owner, more) {
		c.remove(s)
		return false
	}
	c.charge(s, more)
	return true
}

func (c *sessionCache) release(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.inUse, s.lastUsed = false, time.Now(); !c.holds(s) {
		s.poll.close()
	}
}

// end ends a session, if there is one.
func (c *sessionCache) end(owner auth.Caller, id int32) {
	if id == noSession {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.find(owner, id); s != nil {
		c.remove(s)
	}
}

func (c *sessionCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, held := range c.owners {
		for _, s := range held.byID {
			c.remove(s)
		}
	}
}

func (c *sessionCache) expire(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch left := sessionIdleLimit - time.Since(s.lastUsed); {
	case !c.holds(s):
	case s.inUse:
		s.expiry.Reset(sessionIdleLimit)
	case left > 0:
		s.expiry.Reset(left)
	default:
		c.remove(s)
	}
}

func (c *sessionCache) find(owner auth.Caller, id int32) *session {
	if held := c.owners[owner]; held != nil {
		return held.byID[id]
	}
	return nil
}

func (c *sessionCache) holds(s *session) bool { return c.find(s.owner, s.id) == s }

func (c *sessionCache) charge(s *session, slots int) {
	s.slots += slots
	c.owners[s.owner].slots += slots
	c.free -= slots
}

// makeRoom ends the least recently used sessions of the owners that have the most.
func (c *sessionCache) makeRoom(owner auth.Caller, slots int) bool {
	share := slots
	if held := c.owners[owner]; held != nil {
		share += held.slots
	}
	for c.free < slots {
		var richest *ownerSessions
		for _, held := range c.owners {
			if richest == nil || held.slots > richest.slots {
				richest = held
			}
		}
		if richest == nil || richest.slots-slots < share {
			return false
		}
		var stalest *session
		for _, s := range richest.byID {
			if stalest == nil || s.lastUsed.Before(stalest.lastUsed) {
				stalest = s
			}
		}
		c.remove(stalest)
	}
	return true
}

// remove also ends the long poll of a session in use, whose release then closes it.
func (c *sessionCache) remove(s *session) {
	held := c.owners[s.owner]
	delete(held.byID, s.id)
	if held.slots -= s.slots; held.slots == 0 {
		delete(c.owners, s.owner)
	}
	c.free += s.slots
	s.expiry.Stop()
	close(s.ended)
	if !s.inUse {
		s.poll.close()
	}
}
