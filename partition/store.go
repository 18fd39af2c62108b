package partition

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/disk"
	"splav/partition/partitionpb"
	"splav/replication"
	"splav/settings"
)

// Options configure a Store.
type Options struct {
	Host     *replication.Host
	FS       disk.FS
	Settings *settings.Broker
	Logger   *slog.Logger
}

// Store is the shards of one node, and their upkeep.
type Store struct {
	*environment
	host     *replication.Host
	settings atomic.Pointer[settings.Broker]
	space    *space
	holds    holds
	onSeal   atomic.Pointer[func()]

	// reconfigured ends compaction's back-off, which may have become shorter.
	reconfigured chan struct{}

	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu     sync.Mutex
	shards map[replication.GroupID]*Shard
}

// NewStore starts the node's upkeep, which runs until Close.
func NewStore(o Options) *Store {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		environment: newEnvironment(o.FS, o.Logger, o.Host.Call),
		host:        o.Host, stop: stop,
		shards: map[replication.GroupID]*Shard{}, reconfigured: make(chan struct{}, 1),
		space: &space{fs: o.FS, dir: o.Host.Dir(), reserveBytes: o.Settings.DiskReserveBytes, logger: o.Logger, wanted: make(chan struct{}, 1)},
	}
	s.settings.Store(o.Settings)
	o.Host.Handle(pullMethod, s.servePull)
	o.Host.Handle(transitMethod, s.serveTransit)
	o.Host.Handle(spaceMethod, s.space.serve)
	s.logs.CheckRoom = s.space.checkRoom
	s.space.trimBallast() // before any group writes to a disk that may be full
	s.tasks.Go(func() { s.space.keepBallast(ctx) })
	s.startUpkeep(ctx)
	return s
}

// Configure puts settings in force that changed at run time.
func (s *Store) Configure(current *settings.Broker) {
	s.settings.Store(current)
	nudge(s.reconfigured)
}

// Open starts this node's replica of a shard. It runs until the Host closes.
func (s *Store) Open(spec replication.Spec) (*Shard, error) {
	spec.AppliesInBulk = true
	shard := &Shard{store: s, id: spec.ID}
	for _, founder := range spec.Founders {
		shard.replicas = append(shard.replicas, founder.Node)
	}
	shard.machine = newMachine(s.environment, shard, s.host.GroupDir(spec.ID))
	var err error
	if shard.group, err = replication.Open(s.host, spec, shard.machine); err != nil {
		shard.machine.stop()
		return nil, fmt.Errorf("open shard %d: %w", spec.ID, err)
	}
	s.mu.Lock()
	s.shards[spec.ID] = shard
	s.mu.Unlock()
	nudge(s.damaged)
	nudge(s.untidy)
	return shard, nil
}

// Close ends upkeep and closes every log. Close the Host first.
func (s *Store) Close() {
	s.stop()
	s.tasks.Wait()
	for _, shard := range s.all() {
		shard.machine.stop()
	}
}

func (s *Store) all() []*Shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.shards))
}

// partitions yields every replica on this node, led here or not.
func (s *Store) partitions(yield func(*Partition) bool) {
	for _, shard := range s.all() {
		for _, p := range shard.machine.table.Load().sorted {
			if p.retired.Load() == nil && !yield(p) {
				return
			}
		}
	}
}

// peers returns the other replicas of the shards that this node leads.
func (s *Store) peers() (nodes []int32) {
	for _, shard := range s.all() {
		if _, leading := shard.Term(); leading {
			nodes = append(nodes, shard.others()...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (s *Store) servePull(_ context.Context, encoded []byte) ([]byte, error) {
	var request partitionpb.PullRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	s.mu.Lock()
	shard := s.shards[replication.GroupID(request.Shard)]
	s.mu.Unlock()
	if shard == nil {
		return nil, fmt.Errorf("shard %d is not open", request.Shard)
	}
	return shard.machine.answerPull(&request)
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	return pauseUnless(ctx, d, nil)
}

// pauseUnless is a pause that a token cuts short.
func pauseUnless(ctx context.Context, d time.Duration, nudged <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-nudged:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
