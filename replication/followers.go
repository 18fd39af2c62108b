package replication

import (
	"math"
	"sync"
	"time"
)

// joinLag is how close behind a follower must be to come into sync.
const joinLag = time.Second

// followers is how far a leader's followers have got, in one term.
type followers struct {
	mu       sync.Mutex
	progress map[string]*progress
	changed  broadcast
}

type progress struct {
	// match is the last entry that it is known to have synced.
	match uint64
	// pinned is the checkpoint that it is catching up to.
	pinned uint64
	// Under load it never has the leader's last entry. It is as recent as
	// caughtUpAt once it has target, which was the last entry at targetAt.
	caughtUpAt, targetAt time.Time
	target               uint64

	heardAt time.Time

	isLive, isInSync bool
}

func (f *followers) of(replica string) *progress {
	if f.progress[replica] == nil {
		f.progress[replica] = &progress{isLive: true, target: math.MaxUint64}
	}
	return f.progress[replica]
}

// advance records a successful append, and says whether review would now let the follower in.
func (f *followers) advance(replica string, match, last uint64, now time.Time) (mayJoin bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.changed.notify()
	p := f.of(replica)
	p.match, p.heardAt = max(p.match, match), now
	switch {
	case p.match >= last:
		p.caughtUpAt = now
	case p.match >= p.target:
		p.caughtUpAt = p.targetAt
	case p.target != math.MaxUint64:
		return false
	}
	p.target, p.targetAt = last, now
	return !p.isInSync && now.Sub(p.caughtUpAt) < joinLag
}

func (f *followers) pin(replica string, index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.of(replica).pinned = index
}

// review decides which replicas keep up.
func (f *followers) review(members map[string]membership, last uint64, maxLag time.Duration, now time.Time) (keepingUp map[string]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.changed.notify()
	for replica := range f.progress {
		if _, isMember := members[replica]; !isMember {
			delete(f.progress, replica)
		}
	}
	keepingUp = map[string]bool{}
	for replica, member := range members {
		p, allowed := f.of(replica), min(joinLag, maxLag)
		if p.isInSync {
			allowed = maxLag
		}
		if p.isLive = member.isLive; !member.isRunning {
			p.caughtUpAt, p.target = time.Time{}, math.MaxUint64
		} else if p.match >= last {
			p.caughtUpAt = now
		}
		keepingUp[replica] = now.Sub(p.caughtUpAt) < allowed
		p.isInSync = keepingUp[replica] && member.votes
	}
	return keepingUp
}

type membership struct{ isLive, isRunning, votes bool }

// count says how many followers have index, and how many are in sync.
func (f *followers) count(index uint64) (holding, inSync int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.progress {
		if p.match >= index {
			holding++
		}
		if p.isInSync {
			inSync++
		}
	}
	return holding, inSync
}

// slowest lowers index to the last entry that no live follower needs.
func (f *followers) slowest(index uint64) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.progress {
		if p.isLive {
			index = min(index, max(p.match, p.pinned))
		}
	}
	return index
}

// snapshot copies what is known of a follower.
func (f *followers) snapshot(replica string) progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.progress[replica]; p != nil {
		return *p
	}
	return progress{}
}
