package replication

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	pb "splav/replication/replicationpb"
	"splav/replication/wal"
)

const (
	// raftTimeout drives the library's heartbeats, lease and elections. It is slow,
	// so that idle groups cost little; links notice failures much sooner.
	raftTimeout = 4 * time.Second
	// commitTimeout is how soon idle followers learn the commit index.
	commitTimeout = time.Second
	// maxAppendEntries is more than the bundles that maxQueuedBytes allows, so
	// handing Raft a placeholder does not block.
	maxAppendEntries = 128
	// tick paces the checks that no event announces.
	tick = time.Second
)

// instance is one run of Raft for a replica.
type instance struct {
	*replica
	id  string
	log *wal.Log
	// ctx ends when the instance must stop, and its cause says why.
	ctx  context.Context
	stop context.CancelCauseFunc

	raft *raft.Raft
	// started is closed once raft is set, which its own goroutines can outrun.
	started chan struct{}
	inbox   chan raft.RPC
	// stirred wakes the supervisor.
	stirred wakeup

	applier     *applier
	checkpoints *checkpointer
	election    election
	bulk        bulk
	reign       atomic.Pointer[reign]
	lastReign   uint64 // its term; the supervisor's
}

func startInstance(r *replica, log *wal.Log, checkpoint *pb.Checkpoint) (*instance, error) {
	in := &instance{
		replica: r, id: checkpoint.Replica, log: log,
		started: make(chan struct{}), inbox: make(chan raft.RPC), stirred: newWakeup(),
	}
	in.election.since = time.Now()
	in.applier = newApplier(in, checkpoint)
	in.checkpoints = newCheckpointer(in, checkpoint)
	logs, err := newLogStore(in, checkpoint.Position.GetIndex())
	if err != nil {
		return nil, err
	}
	in.ctx, in.stop = context.WithCancelCause(r.life)
	in.raft, err = raft.NewRaft(raftConfig(in.id), in.applier, logs, &voteStore{instance: in}, snapshotStore{in.checkpoints}, transport{in})
	if err != nil {
		in.stop(err)
		return nil, err
	}
	close(in.started)
	in.raft.RegisterObserver(raft.NewObserver(nil, false, func(observation *raft.Observation) bool {
		if _, isState := observation.Data.(raft.RaftState); isState {
			in.stirred.wake()
		}
		return false
	}))
	r.current.Store(in)
	in.announce()
	return in, nil
}

func raftConfig(id string) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.Logger = hclog.NewNullLogger()
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	config.CommitTimeout = commitTimeout
	config.MaxAppendEntries, config.BatchApplyCh = maxAppendEntries, true
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	// The checkpointer takes the snapshots and the replica restores them.
	config.NoSnapshotRestoreOnStart = true
	config.SnapshotInterval, config.SnapshotThreshold = 24*time.Hour, 1<<63
	return config
}

// run returns when the instance has stopped: with nil if that was to catch up or to close.
func (in *instance) run() error {
	var tasks sync.WaitGroup
	tasks.Go(in.checkpoints.run)
	in.supervise()

	in.current.Store(nil)
	in.endReign()
	in.announce()
	err := in.raft.Shutdown().Error()
	tasks.Wait()

	var behind *catchUp
	switch cause := context.Cause(in.ctx); {
	case errors.As(cause, &behind):
		err = errors.Join(err, behind.run(in))
	case in.host.ctx.Err() != nil:
		if closeErr := in.checkpoints.takeLast(); closeErr != nil {
			in.logger.Warn("no checkpoint was taken at close", "cause", closeErr)
		}
	default:
		err = errors.Join(err, cause)
	}
	return errors.Join(err, in.log.Close())
}

// supervise makes the decisions that we do not leave to Raft's timers.
func (in *instance) supervise() {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for in.ctx.Err() == nil {
		view := in.host.board.view()
		var next time.Duration
		var barrierDone <-chan struct{}
		if reign := in.syncReign(); reign != nil {
			next, barrierDone = reign.govern(view, time.Now()), reign.pendingBarrier()
		} else {
			next = in.seekLeader(view)
		}
		timer.Reset(next)
		select {
		case <-view.outdated:
		case <-in.stirred:
		case <-barrierDone:
		case <-timer.C:
		case <-in.ctx.Done():
		}
	}
}

// leadsIn says whether Raft is leader in term. The term is read last: it only
// grows, and it cannot grow without the state leaving Leader.
func (in *instance) leadsIn(term uint64) bool {
	return in.raft.CurrentTerm() == term && in.raft.State() == raft.Leader && in.raft.CurrentTerm() == term
}

func (in *instance) servers() []raft.Server {
	return in.raft.GetConfiguration().Configuration().Servers
}

func (in *instance) voters() []string {
	var voters []string
	for _, server := range in.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	return voters
}

// reachesMajority says whether an election or a commit could succeed from here.
func (in *instance) reachesMajority(view *view) bool {
	voters, reachable := in.voters(), 0
	for _, voter := range voters {
		if view.reports[nodeOf(voter)] != nil {
			reachable++
		}
	}
	return reachable > len(voters)/2
}

func (in *instance) announce() {
	report := &pb.ReplicaReport{Id: in.id, Stopped: in.current.Load() != in}
	if reign := in.reign.Load(); reign != nil {
		report.LeadingTerm, report.Serving, report.InSync = reign.term, in.serving.Load() == reign, reign.inSync
	}
	in.host.board.announceReplica(in.spec.ID, report)
}
