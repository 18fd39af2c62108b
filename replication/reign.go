package replication

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// isolationLimit is how long a leader goes on without a reachable majority.
	// It forgives links that timed out only because this process was starved.
	isolationLimit = 500 * time.Millisecond
	// stallLimit is how long one write to the log may take. Raft would keep a
	// leader with a dead disk in place, as its heartbeats need no disk.
	stallLimit = 5 * time.Second

	// soon is the delay while waiting for something that sends no event.
	soon = 50 * time.Millisecond
)

// reign is one term of leadership.
type reign struct {
	*instance
	term      uint64
	queue     *queue
	followers followers
	// handBackAsked spares the preferred leader the usual delay.
	handBackAsked atomic.Bool

	// These are the supervisor's.
	barrier       *proposal
	inSync        []int32
	isolatedSince time.Time
	// handBackAt is when the preferred leader will have been fit for long enough.
	handBackAt time.Time
}

// syncReign starts and ends reigns as Raft's state changes.
func (in *instance) syncReign() *reign {
	term := in.raft.CurrentTerm()
	leads := in.leadsIn(term)
	if current := in.reign.Load(); current != nil && leads && current.term == term {
		return current
	}
	in.endReign()
	if !leads {
		return nil
	}
	if term == in.lastReign {
		_ = in.followIn(term + 1) // It resigned, but Raft was too busy to hear. This is tried again.
		return nil
	}
	r := &reign{instance: in, term: term, followers: followers{progress: map[string]*progress{}}}
	r.queue = newQueue(func() { in.raft.ApplyLog(raft.Log{Extensions: placeholder}, 0) })
	in.lastReign = term
	in.reign.Store(r)
	// Until this is applied, the state may lack what earlier leaders acknowledged.
	r.barrier = r.queue.barrier()
	return r
}

func (in *instance) endReign() {
	r := in.reign.Swap(nil)
	if r == nil {
		return
	}
	in.serving.Store(nil)
	in.announce()
	r.queue.abandon()
	r.followers.changed.notify()
}

func (in *instance) reignOf(term uint64) *reign {
	if r := in.reign.Load(); r != nil && r.term == term {
		return r
	}
	return nil
}

func (in *instance) noteProgress(follower string, term, match uint64) {
	if r := in.reignOf(term); r != nil && r.followers.advance(follower, match, in.log.Last().Index, time.Now()) {
		in.stirred.wake()
	}
}

func (r *reign) pendingBarrier() <-chan struct{} {
	if r.barrier == nil {
		return nil
	}
	return r.barrier.done
}

// govern does a leader's rounds, and says when the next is due.
func (r *reign) govern(view *view, now time.Time) time.Duration {
	if cause := r.unfit(view, now); cause != "" {
		r.logger.Warn("giving up leadership", "cause", cause, "term", r.term)
		r.endReign()
		return 0
	}
	keepingUp := r.reviewFollowers(view, now)
	select {
	case <-r.pendingBarrier():
		if r.barrier.err != nil {
			r.endReign()
			return 0
		}
		r.barrier = nil
		r.serving.Store(r)
		r.logger.Debug("leading", "term", r.term)
	default:
	}
	r.announce()

	switch {
	case !r.isolatedSince.IsZero():
		return soon
	case r.barrier != nil:
		return tick
	case r.mendMembers(view, keepingUp), r.spec.Everywhere && r.mendVoters(view, keepingUp, now):
		return soon
	}
	return r.considerHandOver(view, now)
}

func (r *reign) unfit(view *view, now time.Time) (cause string) {
	switch {
	case r.log.Stalled(now) > stallLimit:
		return "the disk does not answer"
	case view.leadership(r.spec.ID).Term > r.term:
		return "another node was elected"
	case r.reachesMajority(view):
		r.isolatedSince = time.Time{}
	case r.isolatedSince.IsZero():
		r.isolatedSince = now
	case now.Sub(r.isolatedSince) >= isolationLimit:
		return "no majority is reachable"
	}
	return ""
}

func (r *reign) reviewFollowers(view *view, now time.Time) (keepingUp map[string]bool) {
	members := map[string]membership{}
	for _, server := range r.servers() {
		if id := string(server.ID); id != r.id {
			members[id] = membership{
				isLive: view.isLive(r.spec.ID, id), isRunning: view.isRunning(r.spec.ID, id), votes: server.Suffrage == raft.Voter,
			}
		}
	}
	keepingUp = r.followers.review(members, r.log.Last().Index, r.host.options.MaxLag, now)
	r.inSync = nil
	for _, node := range r.nodes() {
		if id := view.replicaOn(node, r.spec.ID); id == r.id || keepingUp[id] && members[id].votes {
			r.inSync = append(r.inSync, node)
		}
	}
	return keepingUp
}
