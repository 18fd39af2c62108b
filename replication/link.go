package replication

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"splav/replication/peer"
	pb "splav/replication/replicationpb"
)

const (
	protocolVersion = 1

	// A watch is answered within watchPause. One that takes silenceLimit means
	// that the node is gone.
	watchPause   = 200 * time.Millisecond
	silenceLimit = time.Second

	minRedialDelay = 10 * time.Millisecond
	maxRedialDelay = 250 * time.Millisecond

	// idTakenLimit outlasts a peer's belief in an earlier process of ours that hung.
	idTakenLimit = 3 * silenceLimit
)

var (
	errIDTaken   = errors.New("its id is in use by another running process")
	errNoCluster = errors.New("it has no cluster yet")
	errForeign   = errors.New("it belongs to another cluster")
)

// link is this node's connection to one other, and the failure detector that all
// groups share: Raft's own timers would have to be fast, for every group, to
// notice as soon.
type link struct {
	host   *Host
	node   int32
	client *peer.Client
	// greeted wakes the redialling as soon as the node calls us.
	greeted    wakeup
	foreign    atomic.Bool
	takenSince atomic.Pointer[time.Time]
}

func newLink(h *Host, node int32, address string) *link {
	l := &link{host: h, node: node, greeted: newWakeup()}
	l.client = &peer.Client{Address: address, Dial: h.options.Dial, Hello: h.hello, Check: l.check}
	return l
}

func (h *Host) hello() *pb.Hello {
	return &pb.Hello{ProtocolVersion: protocolVersion, Member: encodeMember(h.Self()), Run: h.run, Cluster: h.identity.cluster()}
}

// greet answers a node that calls.
func (h *Host) greet(hello *pb.Hello) (answer *pb.Hello, admitted bool) {
	answer = h.hello()
	node := hello.Member.GetNode()
	if report := h.board.view().reports[node]; report != nil && report.Run != hello.Run {
		answer.IdTaken = true
		return answer, false
	}
	l := h.links[node]
	if l == nil || hello.ProtocolVersion != protocolVersion || !sameCluster(hello.Cluster, answer.Cluster) {
		return answer, false
	}
	l.greeted.wake()
	return answer, true
}

func sameCluster(a, b *pb.Cluster) bool {
	return a != nil && b != nil && a.Id == b.Id && a.Incarnation == b.Incarnation && a.Recovery == b.Recovery
}

// checkNode judges an answer, whatever cluster it is from.
func (l *link) checkNode(answer *pb.Hello) error {
	if answer.ProtocolVersion != protocolVersion {
		return fmt.Errorf("node %d speaks peer protocol %d, and this one %d", l.node, answer.ProtocolVersion, protocolVersion)
	}
	if node := answer.Member.GetNode(); node != l.node {
		return fmt.Errorf("%s is given as node %d, but node %d answers there", l.client.Address, l.node, node)
	}
	if !answer.IdTaken {
		l.takenSince.Store(nil)
		return nil
	}
	now := time.Now()
	l.takenSince.CompareAndSwap(nil, &now)
	if since := l.takenSince.Load(); since != nil && now.Sub(*since) > idTakenLimit {
		l.host.fail(fmt.Errorf("node %d refuses node %d: %w", l.node, l.host.options.Node, errIDTaken))
	}
	return errIDTaken
}

func (l *link) check(answer *pb.Hello) error {
	ours, theirs := l.host.identity.cluster(), answer.Cluster
	isRival := theirs.GetId() == ours.Id && theirs.Incarnation == ours.Incarnation && theirs.Recovery != ours.Recovery
	l.foreign.Store(isRival || theirs != nil && theirs.Id != ours.Id)
	switch {
	case theirs == nil:
		return errNoCluster
	case theirs.Id != ours.Id:
		l.host.failIfOutnumbered(fmt.Errorf("data directory %s belongs to cluster %s, but the peers are another cluster, %s",
			l.host.options.Dir, ours.Id, theirs.Id))
		return fmt.Errorf("%w, %s", errForeign, theirs.Id)
	case isRival:
		l.host.failIfOutnumbered(fmt.Errorf("this node and its peers were recovered separately: move %s away and start again", l.host.options.Dir))
		return errors.New("it and this node were recovered separately, so one of them must start again with an empty directory")
	case theirs.Incarnation > ours.Incarnation:
		err := fmt.Errorf("the cluster was recovered without this node, whose data is now out of date: "+
			"move %s away and start again", l.host.options.Dir)
		l.host.fail(err)
		return err
	case theirs.Incarnation < ours.Incarnation:
		return errors.New("its data is from before the cluster's recovery")
	}
	return l.checkNode(answer)
}

// failIfOutnumbered decides who is in the wrong cluster: the node that most others disagree with.
func (h *Host) failIfOutnumbered(cause error) {
	foreign := 0
	for _, l := range h.links {
		if l.foreign.Load() {
			foreign++
		}
	}
	if foreign > len(h.links)/2 {
		h.fail(cause)
	}
}

// watch keeps the board current with the node's report, or its absence.
func (l *link) watch() {
	h := l.host
	var report *pb.Report
	lost, delay := false, minRedialDelay
	for h.ctx.Err() == nil {
		next, err := l.poll(report)
		if err != nil && report != nil && !errors.Is(err, context.DeadlineExceeded) {
			next, err = l.poll(report) // One broken connection is not a dead node.
		}
		switch {
		case h.ctx.Err() != nil:
		case err == nil && next != nil:
			if lost {
				h.logger.Info("node is reachable again", "peer", l.node)
			}
			report, lost, delay = next, false, minRedialDelay
			h.board.post(l.node, report)
		case err != nil:
			if report != nil || !lost && delay == maxRedialDelay {
				h.logger.Warn("node is unreachable", "peer", l.node, "cause", err)
				lost = true
			}
			// While our id is in dispute, Start must not go on as if the node were down.
			if report != nil || !errors.Is(err, errIDTaken) {
				h.board.post(l.node, nil)
			}
			report = nil
			l.client.Reset()
			l.greeted.sleep(h.ctx, delay)
			delay = min(2*delay, maxRedialDelay)
		}
	}
}

// poll returns the node's report, or nil if it is still the one seen.
func (l *link) poll(seen *pb.Report) (*pb.Report, error) {
	ctx, cancel := context.WithTimeout(l.host.ctx, silenceLimit)
	defer cancel()
	watch := &pb.Watch{SeenRun: seen.GetRun(), SeenVersion: seen.GetVersion()}
	response, err := l.client.Send(ctx, &pb.Request{Kind: &pb.Request_Watch{Watch: watch}})
	return response.GetReport(), err
}

func (h *Host) answerWatch(ctx context.Context, watch *pb.Watch) *pb.Response {
	pause := time.NewTimer(watchPause)
	defer pause.Stop()
	for {
		view := h.board.view()
		if own := view.reports[h.options.Node]; own.Run != watch.SeenRun || own.Version != watch.SeenVersion {
			return &pb.Response{Report: own}
		}
		select {
		case <-view.outdated:
		case <-pause.C:
			return &pb.Response{}
		case <-ctx.Done():
			return refusal(errStopping)
		}
	}
}
