// Package queue delivers a partition's records as jobs: to share groups, and as
// named queues to HTTP and the command line.
//
// What must outlive a leader is in the partition's ledger (package ledger), and
// changes only through the shard's log. The rest is a Dispatcher on the leader, one
// for each group and partition: the locks, and an index of the jobs that it has read.
// A new leader builds its index from the ledger, and reads a page of the log only
// when a job in it may be the next.
package queue

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/auth"
	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/queue/ledger/ledgerpb"
	"splav/replication"
	"splav/settings"
)

const (
	// MaxGroupBytes bounds a group's name.
	MaxGroupBytes = cluster.MaxConfiguredGroupIDSize
	// failurePause spaces the attempts of work that nobody waits for.
	failurePause = time.Second
)

var errStopped = fmt.Errorf("%w: the partition's jobs are no longer dispatched here", kerr.NotLeaderForPartition)

// Options configure an Engine.
type Options struct {
	Cluster    *cluster.Cluster
	Host       *replication.Host
	Store      *partition.Store
	Authorizer *auth.Authorizer
	// Admit may refuse a batch that is sent to a queue.
	Admit  func(context.Context, *cluster.Topic, protocol.Batch) error
	Logger *slog.Logger
}

// Engine is one node's part in all queues. Its errors wrap a *kerr.Error. Its callers authorise requests.
type Engine struct {
	cluster    *cluster.Cluster
	host       *replication.Host
	store      *partition.Store
	authorizer *auth.Authorizer
	admit      func(context.Context, *cluster.Topic, protocol.Batch) error
	logger     *slog.Logger

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	turn    atomic.Uint32 // spreads sends and receives over partitions

	mu          sync.Mutex
	dispatchers map[subject]*Dispatcher
	// busy has the subjects that are being opened, reset or deleted.
	busy map[subject]chan struct{}
}

// subject is one group in one partition.
type subject struct {
	partition *partition.Partition
	group     string
}

// New starts an Engine, which runs until Close.
func New(o Options) *Engine {
	e := &Engine{
		cluster: o.Cluster, host: o.Host, store: o.Store, authorizer: o.Authorizer, admit: o.Admit, logger: o.Logger,
		dispatchers: map[subject]*Dispatcher{}, busy: map[subject]chan struct{}{},
	}
	e.running, e.stop = context.WithCancel(context.Background())
	o.Host.Handle(method, e.serveEncoded)
	e.tasks.Go(e.followLeadership)
	return e
}

// Close drops all locks.
func (e *Engine) Close() {
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	e.tasks.Wait()
}

// Config is what is in force for a group now.
func (e *Engine) Config(group string) settings.ShareGroup {
	config, _ := e.cluster.Settings().ShareGroup(e.cluster.Image().Configs(cluster.GroupResource(group))) // usable in any case
	return config
}

// followLeadership takes up the groups of each partition that this node comes to
// lead, since jobs expire and die also while no worker asks.
func (e *Engine) followLeadership() {
	for e.running.Err() == nil {
		changed := e.cluster.Changed()
		var again <-chan time.Time
		take := func(p *partition.Partition, group string, begin bool) {
			if _, err := e.open(e.running, subject{p, group}, begin); kerr.IsRetriable(err) {
				again = time.After(failurePause)
			}
		}
		for p := range e.store.WithJobs {
			if p.Config().Queue {
				take(p, p.TopicName(), true)
			}
			for _, group := range p.Jobs().Groups() {
				take(p, group, false)
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-e.running.Done():
		}
	}
}

// Open returns a group's Dispatcher for a partition that this node leads. It is
// cheap enough to call for each request. The first call starts the group.
func (e *Engine) Open(ctx context.Context, p *partition.Partition, group string) (*Dispatcher, error) {
	return e.open(ctx, subject{p, group}, true)
}

// open returns nil if the group has not started, and is not to begin.
func (e *Engine) open(ctx context.Context, s subject, begin bool) (*Dispatcher, error) {
	if d := e.current(s); d != nil {
		return d, nil
	}
	epoch, leave, err := e.enter(ctx, s)
	if err != nil {
		return nil, err
	}
	defer leave()
	if d := e.current(s); d != nil {
		return d, nil
	}
	if _, started := s.partition.Jobs().Standing(s.group); !started {
		if !begin {
			return nil, nil
		}
		start, err := e.firstOffset(s)
		if err == nil {
			err = s.partition.ChangeJobs(ctx, epoch, &ledgerpb.Change{Group: []byte(s.group), Kind: &ledgerpb.Change_OpenAt{OpenAt: start}})
		}
		if err != nil {
			return nil, err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.running.Err() != nil {
		return nil, errStopped
	}
	d := newDispatcher(e, s, epoch)
	e.dispatchers[s] = d
	e.tasks.Go(func() {
		d.run()
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.dispatchers[s] == d {
			delete(e.dispatchers, s)
		}
	})
	return d, nil
}

func (e *Engine) current(s subject) *Dispatcher {
	e.mu.Lock()
	d := e.dispatchers[s]
	e.mu.Unlock()
	if d == nil || d.check() != nil {
		return nil
	}
	return d
}

// enter waits for the sole right to start or end a subject's Dispatcher.
func (e *Engine) enter(ctx context.Context, s subject) (epoch int32, leave func(), err error) {
	if s.group == "" || len(s.group) > MaxGroupBytes {
		return 0, nil, fmt.Errorf("%w: a share group's name has 1 to %d bytes", kerr.InvalidGroupID, MaxGroupBytes)
	}
	left := make(chan struct{})
	for {
		e.mu.Lock()
		other := e.busy[s]
		if other == nil {
			e.busy[s] = left
		}
		e.mu.Unlock()
		if other == nil {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return 0, nil, timedOut(ctx)
		}
	}
	leave = func() {
		e.mu.Lock()
		delete(e.busy, s)
		e.mu.Unlock()
		close(left)
	}
	if epoch, err = s.partition.LeaderEpoch(); err != nil {
		leave()
	}
	return epoch, leave, err
}

func (e *Engine) firstOffset(s subject) (int64, error) {
	bounds, err := s.partition.Offsets()
	config, topic := e.Config(s.group), s.partition.Config()
	switch own := s.group == s.partition.TopicName() && (topic.Queue || topic.TakesDeadLetters); {
	case err != nil || own || config.StartBack == settings.Forever:
		return bounds.Start, err
	case config.StartBack > 0:
		found, err := s.partition.OffsetForTime(max(time.Now().Add(-config.StartBack).UnixMilli(), 0))
		if err != nil || found.Offset >= 0 {
			return found.Offset, err
		}
	}
	if config.ReadCommitted {
		return bounds.Stable, nil
	}
	return bounds.End, nil
}

// replace ends a subject's Dispatcher, and then resets or deletes the group.
func (e *Engine) replace(ctx context.Context, s subject, change *ledgerpb.Change) error {
	epoch, leave, err := e.enter(ctx, s)
	if err != nil {
		return err
	}
	defer leave()
	e.mu.Lock()
	d := e.dispatchers[s]
	e.mu.Unlock()
	if d != nil {
		d.stop()
		<-d.ended
	}
	// Not under ctx: the next Dispatcher must not start while the outcome is open.
	change.Group = []byte(s.group)
	return s.partition.ChangeJobs(e.running, epoch, change)
}

func timedOut(ctx context.Context) error {
	return fmt.Errorf("%w: %w", kerr.RequestTimedOut, ctx.Err())
}

// nudge leaves one token in a channel of capacity one.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
