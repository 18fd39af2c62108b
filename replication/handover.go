package replication

import (
	"context"
	"time"

	pb "splav/replication/replicationpb"
)

const (
	transferTimeout = time.Second
	// handBackDelay keeps leadership from a node that comes and goes.
	handBackDelay = 2 * time.Second
	// maxSuccessorLag keeps the pause of a hand-back short.
	maxSuccessorLag = 100 * time.Millisecond
)

// considerHandOver hands over if this node is leaving or the preferred leader is
// back, and says when to look again.
func (r *reign) considerHandOver(view *view, now time.Time) time.Duration {
	if r.host.leaving.Load() || r.spec.Everywhere && !r.host.isStaying(r.host.options.Node) {
		if successor := r.bestSuccessor(view); successor != "" {
			r.handOver(successor)
			return 0
		}
		return soon
	}
	preferred := view.replicaOn(r.nodes()[0], r.spec.ID)
	switch {
	case !r.canSucceed(view, preferred):
		r.handBackAt = time.Time{}
		r.handBackAsked.Store(false)
		return tick
	case r.handBackAsked.Load() && now.Sub(r.followers.snapshot(preferred).caughtUpAt) < joinLag:
		r.handOver(preferred)
		return 0
	case r.handBackAt.IsZero():
		r.handBackAt = now.Add(handBackDelay)
	case !now.Before(r.handBackAt) && now.Sub(r.followers.snapshot(preferred).caughtUpAt) < maxSuccessorLag:
		r.handOver(preferred)
		return 0
	}
	return min(max(r.handBackAt.Sub(now), soon), tick)
}

func (r *reign) canSucceed(view *view, replica string) bool {
	return r.followers.snapshot(replica).isInSync && view.reports[nodeOf(replica)].GetReady()
}

func (r *reign) bestSuccessor(view *view) (successor string) {
	var furthest uint64
	for _, node := range r.nodes() {
		if r.spec.Everywhere && !r.host.leaving.Load() && !r.host.isStaying(node) {
			continue // It would only hand over again.
		}
		replica := view.replicaOn(node, r.spec.ID)
		if match := r.followers.snapshot(replica).match; r.canSucceed(view, replica) && match > furthest {
			successor, furthest = replica, match
		}
	}
	return successor
}

// handOver lets the proposals in flight finish, so that none has an unknown
// outcome, and then has successor stand. If that fails there is an ordinary election.
func (r *reign) handOver(successor string) {
	defer r.endReign()
	ctx, cancel := context.WithTimeout(r.ctx, transferTimeout)
	defer cancel()
	hasAll := func() bool { return r.followers.snapshot(successor).match >= r.log.Last().Index }
	if !r.queue.drain(ctx) || !r.followers.changed.await(ctx, hasAll) {
		return
	}
	request := signalRequest(r.spec.ID, successor, pb.Signal_SIGNAL_TAKE_OVER)
	request.Term = r.term
	if _, err := r.host.send(ctx, nodeOf(successor), request); err != nil {
		return
	}
	r.logger.Debug("handing over", "to", nodeOf(successor))
	for r.leadsIn(r.term) && ctx.Err() == nil {
		r.stirred.sleep(ctx, soon)
	}
}

// awaitSuccessor returns when another node leads, or none could.
func (in *instance) awaitSuccessor(ctx context.Context) {
	for ctx.Err() == nil && in.ctx.Err() == nil {
		view := in.host.board.view()
		leader, reign := view.leadership(in.spec.ID).Node, in.reign.Load()
		switch {
		case reign == nil && leader != NoLeader && leader != in.host.options.Node:
			return
		case !in.hasReadyPeer(view):
			return
		}
		sleep(ctx, view.outdated, soon)
	}
}

func (in *instance) hasReadyPeer(view *view) bool {
	for _, voter := range in.voters() {
		if voter != in.id && view.isRunning(in.spec.ID, voter) && view.reports[nodeOf(voter)].Ready {
			return in.reachesMajority(view)
		}
	}
	return false
}
