package replication

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"splav/replication/peer"
	pb "splav/replication/replicationpb"
)

const (
	// A watch is answered within watchPause. One that takes silenceLimit means
	// that the node is gone.
	watchPause   = 200 * time.Millisecond
	silenceLimit = time.Second

	minRedialDelay = 10 * time.Millisecond
	maxRedialDelay = 250 * time.Millisecond
)

// link is this node's connection to one other, and the failure detector that all
// groups share: Raft's own timers would have to be fast, for every group, to
// notice as soon.
type link struct {
	host   *Host
	node   int32
	client *peer.Client
	// ctx ends when the node is removed.
	ctx    context.Context
	end    context.CancelFunc
	lostAt atomic.Pointer[time.Time]
	// greeted wakes the redialling as soon as the node calls us.
	greeted    wakeup
	foreign    atomic.Bool
	takenSince atomic.Pointer[time.Time]
}

func newLink(h *Host, node int32) *link {
	l := &link{host: h, node: node, greeted: newWakeup()}
	l.ctx, l.end = context.WithCancel(h.ctx)
	l.lostAt.Store(new(time.Now()))
	l.client = &peer.Client{Hello: h.hello, Check: l.check, Dial: func(ctx context.Context, _ string) (net.Conn, error) {
		address := l.address()
		if address == "" {
			return nil, errors.New("its address is not known")
		}
		return h.options.Dial(ctx, address)
	}}
	return l
}

func (l *link) address() string { return l.host.book.current.Load().Routes[l.node].GetDial() }

// silentFor is zero while the node answers.
func (l *link) silentFor(now time.Time) time.Duration {
	if lostAt := l.lostAt.Load(); lostAt != nil {
		return now.Sub(*lostAt)
	}
	return 0
}

// watch keeps the board current with the node's report, or its absence.
func (l *link) watch() {
	h := l.host
	defer l.client.Reset()
	var report *pb.Report
	lost, delay := false, minRedialDelay
	for l.ctx.Err() == nil {
		next, err := l.poll(report)
		if err != nil && report != nil && !errors.Is(err, context.DeadlineExceeded) {
			next, err = l.poll(report) // One broken connection is not a dead node.
		}
		switch {
		case l.ctx.Err() != nil:
		case err == nil && next != nil:
			if lost {
				h.logger.Info("node is reachable again", "peer", l.node)
			}
			report, lost, delay = next, false, minRedialDelay
			l.lostAt.Store(nil)
			h.hearRoster(report.Roster)
			h.board.post(l.ctx, l.node, report)
		case err != nil:
			if report != nil || !lost && delay == maxRedialDelay {
				h.logger.Warn("node is unreachable", "peer", l.node, "cause", err)
				lost = true
			}
			// While our id is in dispute, Start must not go on as if the node were down.
			if report != nil || !errors.Is(err, errIDTaken) {
				h.board.post(l.ctx, l.node, nil)
			}
			report = nil
			l.lostAt.CompareAndSwap(nil, new(time.Now()))
			l.client.Reset()
			l.greeted.sleep(l.ctx, delay)
			delay = min(2*delay, maxRedialDelay)
		}
	}
}

// poll returns the node's report, or nil if it is still the one seen.
func (l *link) poll(seen *pb.Report) (*pb.Report, error) {
	ctx, cancel := context.WithTimeout(l.ctx, silenceLimit)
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
