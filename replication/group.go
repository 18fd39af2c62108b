package replication

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "splav/replication/replicationpb"
)

// MaxCommandBytes bounds one proposal.
const MaxCommandBytes = 128 << 20

// prodInterval is how often a waiting follower asks for the commit index.
const prodInterval = 100 * time.Millisecond

var (
	// ErrNotLeader means that a proposal was not written, and never will be.
	ErrNotLeader = errors.New("this node does not lead the group")
	// ErrUnknownOutcome means that a proposal may have committed, or may yet.
	ErrUnknownOutcome = errors.New("the outcome of the write is unknown")
	// ErrNotEnoughReplicas means that fewer replicas are in sync than were asked for.
	ErrNotEnoughReplicas = errors.New("too few replicas are in sync")
	// ErrTooLarge refuses a command above MaxCommandBytes.
	ErrTooLarge = errors.New("the command is too large")
)

// Spec describes a group, the same on each of its nodes.
type Spec struct {
	ID GroupID
	// Founders are the group's nodes, with the disks that they had at its
	// creation. The first is the preferred leader.
	Founders []Member
	// Everywhere gives the group a replica on each node of the roster, whichever
	// founded it. Its leader chooses which of them vote.
	Everywhere bool
	// Required makes Open fail if the replica cannot start, where it would keep trying.
	Required bool
	// AppliesInBulk lets a busy follower put off applying, to do more of it at once.
	AppliesInBulk bool
}

// Entry is one committed command. Commands that were proposed together share an Index.
type Entry struct {
	Index, Term uint64
	// At is where Command starts in the data of its Raft entry.
	At int
	// Command is read-only, and valid until Apply returns.
	Command []byte
	// Awaited says that a proposer on this node wants the result.
	Awaited bool
}

// StateMachine is what a group replicates. Its methods never overlap, except
// that persist and Checkpointed run beside Apply. After any error the replica
// stops, and starts again with Recover.
type StateMachine[R any] interface {
	// Recover drops all state and returns to a checkpoint. An empty manifest is
	// the state before the first command.
	Recover(manifest []byte) error
	// Apply must be deterministic. It fills results, which is as long as entries.
	Apply(entries []Entry, results []R) error
	// Checkpoint captures the state quickly; persist then makes it durable and describes it.
	Checkpoint() (persist func() (manifest []byte, err error))
	// Checkpointed says that Recover will never again get an older manifest than the last.
	Checkpointed()
	// CatchUp durably brings the state up to a manifest of the node source, and
	// returns this node's manifest of it. The old manifest must stay recoverable.
	CatchUp(ctx context.Context, source int32, manifest []byte) (own []byte, err error)
}

// Group is this node's replica of a state machine whose commands yield an R.
type Group[R any] struct{ replica *replica }

// Open starts a replica, which runs until Drop or the Host closes. It is a founder if
// this node's disk is in spec and never held it; otherwise one that is missing
// or damaged starts empty, and has no vote until the others have filled it.
func Open[R any](h *Host, spec Spec, machine StateMachine[R]) (*Group[R], error) {
	var r *replica
	started := make(chan error, 1)
	h.mu.Lock()
	switch {
	case h.closed:
		started <- errStopping
	case h.identity.hasDropped(spec.ID):
		started <- ErrDropped
	case h.replicas[spec.ID] != nil:
		started <- fmt.Errorf("group %d is already open", spec.ID)
	default:
		r = newReplica(h, spec, &typedMachine[R]{StateMachine: machine})
		r.placer, _ = machine.(Placer)
		h.replicas[spec.ID] = r
		h.tasks.Go(func() { r.run(started) })
	}
	h.mu.Unlock()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Group[R]{r}, nil
}

// Term returns the term in which this node leads, if it does. It leads only
// once it has applied all that earlier leaders committed, and once it stops,
// never again in that term.
func (g *Group[R]) Term() (term uint64, leading bool) {
	if reign := g.replica.serving.Load(); reign != nil {
		return reign.term, true
	}
	return 0, false
}

// Propose asks for the parts, joined, to be committed in term or not at all. It
// copies them, and waits only while too much is in flight. Calls made one after
// another reach the log in that order, and if one is lost to a change of
// leadership so are all later ones of its term.
func (g *Group[R]) Propose(ctx context.Context, term uint64, parts ...[]byte) *Proposal[R] {
	p := &Proposal[R]{}
	p.done, p.owner = make(chan struct{}), p
	if reign := g.replica.serving.Load(); reign != nil && reign.term == term {
		reign.queue.add(ctx, &p.proposal, parts)
	} else {
		p.finish(ErrNotLeader)
	}
	return p
}

// Barrier proves that this node still led at some time after the call, and
// returns an index that covers everything committed before it.
func (g *Group[R]) Barrier(ctx context.Context) (index uint64, err error) {
	term, _ := g.Term()
	p := g.Propose(ctx, term)
	if _, err := p.Wait(ctx); err != nil {
		if ctx.Err() == nil {
			return 0, ErrNotLeader
		}
		return 0, err
	}
	return p.Index(), nil
}

// WaitApplied returns when this replica has applied index.
func (g *Group[R]) WaitApplied(ctx context.Context, index uint64) error {
	r := g.replica
	applied := func() bool { return r.applied.Load() >= index }
	r.awaited.Add(1)
	defer r.awaited.Add(-1)
	for !applied() {
		if err := errors.Join(context.Cause(ctx), context.Cause(r.life)); err != nil {
			return err
		}
		round, cancel := context.WithTimeout(ctx, prodInterval)
		// Followers hear of a commit only with the next append, so ask for one.
		leader := r.host.Leadership(r.spec.ID).Node
		prod := signalRequest(r.spec.ID, r.host.board.view().replicaOn(leader, r.spec.ID), pb.Signal_SIGNAL_PROD)
		_, _ = r.host.send(round, leader, prod)
		r.advanced.await(round, applied)
		cancel()
	}
	return nil
}

// WaitReplicated returns when that many replicas, the leader among them, have synced index.
func (g *Group[R]) WaitReplicated(ctx context.Context, index uint64, replicas int) error {
	reign := g.replica.serving.Load()
	if reign == nil {
		return ErrUnknownOutcome
	}
	err := ErrUnknownOutcome
	reign.followers.changed.await(ctx, func() bool {
		switch holding, inSync := reign.followers.count(index); {
		case 1+holding >= replicas:
			err = nil
		case g.replica.serving.Load() != reign:
		case 1+inSync < replicas:
			err = ErrNotEnoughReplicas
		default:
			return false
		}
		return true
	})
	return err
}

// Proposal is a command on its way through the log.
type Proposal[R any] struct {
	proposal
	result R
}

// Done is closed when Wait would return at once.
func (p *Proposal[R]) Done() <-chan struct{} { return p.done }

// Wait returns the state machine's result. If ctx ends first, the error is ErrUnknownOutcome.
func (p *Proposal[R]) Wait(ctx context.Context) (result R, err error) {
	select {
	case <-p.done:
		return p.result, p.err
	default:
	}
	select {
	case <-p.done:
		return p.result, p.err
	case <-ctx.Done():
		return result, fmt.Errorf("%w: %w", ErrUnknownOutcome, context.Cause(ctx))
	}
}

// Index is where the command is in the log, once Wait has succeeded.
func (p *Proposal[R]) Index() uint64 { return p.index }

// machine is a StateMachine of any result type.
type machine interface {
	Recover(manifest []byte) error
	Checkpoint() (persist func() (manifest []byte, err error))
	Checkpointed()
	CatchUp(ctx context.Context, source int32, manifest []byte) (own []byte, err error)
	// applyFor gives each result to the proposal beside its entry, where there is one.
	applyFor(entries []Entry, proposals []*proposal) error
}

type typedMachine[R any] struct {
	StateMachine[R]
	results []R
}

func (m *typedMachine[R]) applyFor(entries []Entry, proposals []*proposal) error {
	m.results = append(m.results[:0], make([]R, len(entries))...)
	defer clear(m.results)
	if err := m.Apply(entries, m.results); err != nil {
		return err
	}
	for i, p := range proposals {
		if p != nil {
			p.owner.(*Proposal[R]).result = m.results[i]
		}
	}
	return nil
}
