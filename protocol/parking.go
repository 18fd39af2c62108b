package protocol

import "sync"

// minParkedBytes is the least that is worth counting. Less is part of what any connection costs.
const minParkedBytes = 8 << 10

// parking is the memory that is held for as long as a client likes: by long polls,
// or by replies that it has not read. Waiting for that would let one client hold
// up the rest. So nobody waits, and past the limit the claims that have stood
// unchanged the longest are evicted.
type parking struct {
	mu             sync.Mutex
	free           int64
	oldest, newest *claim
}

// claim is one holder's share of a parking. Its calls of hold must not overlap.
type claim struct {
	parking *parking
	// evict makes the holder let go soon. It must not block.
	evict func()
	// counted lets a holder of little skip the lock.
	counted bool

	bytes        int64 // zero unless it is in the list
	older, newer *claim
}

// hold sets the claim to bytes, and makes it the newest.
func (c *claim) hold(bytes int64) {
	if bytes < minParkedBytes && !c.counted {
		return
	}
	p := c.parking
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(c)
	if c.counted = bytes >= minParkedBytes; !c.counted {
		return
	}
	for p.free < bytes && p.oldest != nil {
		p.oldest.evict()
		p.remove(p.oldest)
	}
	c.bytes, c.older = bytes, p.newest
	if p.newest != nil {
		p.newest.newer = c
	} else {
		p.oldest = c
	}
	p.newest = c
	p.free -= bytes
}

func (p *parking) remove(c *claim) {
	if c.bytes == 0 {
		return
	}
	if c.older != nil {
		c.older.newer = c.newer
	} else {
		p.oldest = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		p.newest = c.older
	}
	p.free += c.bytes
	c.bytes, c.older, c.newer = 0, nil, nil
}
