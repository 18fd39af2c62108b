package replication

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	pb "splav/replication/replicationpb"
)

const (
	minCanvassDelay = 5 * time.Millisecond
	maxCanvassDelay = 250 * time.Millisecond
	// secondChance is how long a node that seems dead has to deny it.
	secondChance = 75 * time.Millisecond
	// preferredGrace is how long a new instance waits for the preferred leader to start.
	preferredGrace = 250 * time.Millisecond
	// deference is how long each rank waits for a better candidate, which may be cut off.
	deference = 500 * time.Millisecond
	// minCampaignTime is what an election gets before the next; each failure doubles it.
	minCampaignTime = 250 * time.Millisecond
)

// election starts elections as soon as a leader is seen to be gone. Raft can be
// made to stand at once, but then skips its pre-vote, so we hold our own: the
// canvass. It also picks one candidate, so that votes do not split.
type election struct {
	// These are the supervisor's.
	since      time.Time // when the instance began
	leaderless time.Time
	attempts   int

	campaignEnds atomic.Pointer[time.Time]
	campaigns    atomic.Int32 // since there last was a leader
}

type opinion struct {
	replica string
	term    uint64
	*pb.Stance
}

// seekLeader stands for election if it should, and says when to look again.
func (in *instance) seekLeader(view *view) time.Duration {
	e, now := &in.election, time.Now()
	if view.claimed[in.spec.ID] || !slices.Contains(in.voters(), in.id) || !in.reachesMajority(view) {
		e.leaderless, e.attempts = time.Time{}, 0
		e.campaigns.Store(0)
		return tick
	}
	if e.leaderless.IsZero() {
		e.leaderless = now
	}
	if own := in.stance(); !own.Opposed && own.Eligible && in.shouldStand(in.canvass(view), now) {
		_ = in.campaign() // It fails only if Raft is stuck or stopping, and is tried again.
	}
	e.attempts++
	return min(time.Duration(e.attempts)*minCanvassDelay, maxCanvassDelay)
}

func (in *instance) stance() *pb.Stance {
	ends, state := in.election.campaignEnds.Load(), in.raft.State()
	// A leader that its supervisor has yet to notice counts as campaigning.
	campaigning := state != raft.Follower && ends != nil && time.Now().Before(*ends)
	return &pb.Stance{
		Opposed:  campaigning || in.host.board.view().claimed[in.spec.ID],
		Eligible: !in.host.leaving.Load() && in.log.Stalled(time.Now()) < stallLimit && slices.Contains(in.voters(), in.id),
		Last:     encodePosition(in.log.Last()),
	}
}

// canvass returns the opinions of the voters that answer, ours first, or none if
// one is opposed. It asks even those that seem dead: it may be we who were away.
func (in *instance) canvass(view *view) []opinion {
	ctx, opposed := context.WithCancel(in.ctx)
	defer opposed()
	voters, term := in.voters(), in.raft.CurrentTerm()
	answers := make([]opinion, len(voters))
	var calls sync.WaitGroup
	for i, voter := range voters {
		l, patience := in.host.links()[nodeOf(voter)], secondChance
		if l == nil {
			continue
		}
		if view.reports[l.node] != nil {
			patience = silenceLimit
		}
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if response, err := l.client.Send(ctx, signalRequest(in.spec.ID, voter, pb.Signal_SIGNAL_CANVASS)); err == nil {
				if answers[i] = (opinion{voter, response.Term, response.Stance}); response.Stance.GetOpposed() {
					opposed()
				}
			}
		})
	}
	calls.Wait()
	own := opinion{in.id, term, in.stance()}
	// A new term is another's election. Its winner's first entry would make our log
	// seem longer than those in the answers, and we would depose it.
	if ctx.Err() != nil || own.Opposed || in.raft.CurrentTerm() != term {
		return nil
	}
	return append([]opinion{own}, slices.DeleteFunc(answers, func(o opinion) bool { return o.Stance == nil })...)
}

func (in *instance) shouldStand(opinions []opinion, now time.Time) bool {
	if len(opinions) == 0 {
		return false
	}
	own, rank := opinions[0], in.rank(in.id)
	supporters, heardPreferred, outranked := 0, false, false
	for _, o := range opinions {
		logOrder := cmp.Or(cmp.Compare(o.Last.GetTerm(), own.Last.Term), cmp.Compare(o.Last.GetIndex(), own.Last.Index))
		if logOrder <= 0 {
			supporters++
		}
		heardPreferred = heardPreferred || in.rank(o.replica) == 0
		outranked = outranked || o.Eligible && cmp.Or(logOrder, cmp.Compare(rank, in.rank(o.replica))) > 0
	}
	switch {
	case supporters <= len(in.voters())/2:
		return false
	case !heardPreferred && now.Sub(in.election.since) < preferredGrace:
		return false
	case outranked && now.Sub(in.election.leaderless) < time.Duration(1+rank)*deference:
		return false
	}
	// A voter in a later term would refuse us, and cost a round.
	highest := slices.MaxFunc(opinions, func(a, b opinion) int { return cmp.Compare(a.term, b.term) }).term
	return highest == own.term || in.followIn(highest) == nil
}

// rank is 0 for the preferred leader.
func (in *instance) rank(replica string) int {
	return slices.Index(in.nodes(), nodeOf(replica))
}

func (in *instance) campaign() error {
	// A candidate would ignore the request until its slow timer ran out.
	if in.raft.State() != raft.Follower {
		if err := in.followIn(in.raft.CurrentTerm() + 1); err != nil {
			return err
		}
	}
	failures := in.election.campaigns.Add(1) - 1
	ends := time.Now().Add(min(minCampaignTime<<min(failures, 8), raftTimeout))
	in.election.campaignEnds.Store(&ends)
	ctx, cancel := context.WithTimeout(in.ctx, silenceLimit)
	defer cancel()
	_, err := deliver[raft.TimeoutNowResponse](ctx, in, &raft.TimeoutNowRequest{RPCHeader: rpcHeader(in.id)})
	return err
}

// followIn makes Raft a follower in a later term, which is always safe. It has no
// call for that, but a request for a vote does it; the empty log gets no vote.
func (in *instance) followIn(term uint64) error {
	ctx, cancel := context.WithTimeout(in.ctx, silenceLimit)
	defer cancel()
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	_, err := deliver[raft.RequestVoteResponse](ctx, in, &raft.RequestVoteRequest{RPCHeader: header, Term: term, LeadershipTransfer: true})
	return err
}
