package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Runtime keeps a machine loaded for each partition that this node leads.
//
// Its calls fail with NOT_COORDINATOR when the client should look for the
// coordinator again, in which case a write may or may not have happened, and
// with COORDINATOR_LOAD_IN_PROGRESS when loading takes longer than loadPatience.
type Runtime[M Machine] struct {
	topic        Topic
	newMachine   func() M
	writeTimeout time.Duration
	logger       *slog.Logger

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	retired chan struct{}

	mu        sync.RWMutex
	instances map[int32]*instance[M]
}

// NewRuntime starts following the topic's leadership. A write that has not
// committed after writeTimeout has an unknown outcome.
func NewRuntime[M Machine](topic Topic, newMachine func() M, writeTimeout time.Duration, logger *slog.Logger) *Runtime[M] {
	r := &Runtime[M]{
		topic:        topic,
		newMachine:   newMachine,
		writeTimeout: writeTimeout,
		logger:       logger,
		retired:      make(chan struct{}, 1),
		instances:    map[int32]*instance[M]{},
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.running.Go(r.follow)
	return r
}

// Close resigns from every partition and fails the requests that are waiting.
func (r *Runtime[M]) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
}

// Do runs one step of a partition's machine, and returns once everything that
// the step wrote or could have seen is committed.
func (r *Runtime[M]) Do(ctx context.Context, partition int32, run func(M, *Step)) error {
	in, err := r.loaded(ctx, partition)
	if err != nil {
		return err
	}
	return in.do(ctx, run)
}

// DoCurrent is Do, after proof that no other node has taken over: the step
// sees every write that was acknowledged anywhere before the call.
func (r *Runtime[M]) DoCurrent(ctx context.Context, partition int32, run func(M, *Step)) error {
	log, _, leading := r.topic.Lead(partition)
	if !leading || log.Barrier(ctx) != nil {
		return kerr.NotCoordinator
	}
	return r.Do(ctx, partition, run)
}

// DoEverywhere is Do on each partition that this node leads, one after another.
func (r *Runtime[M]) DoEverywhere(ctx context.Context, run func(M, *Step)) error {
	for partition := range r.topic.Partitions() {
		if _, _, leading := r.topic.Lead(partition); !leading {
			continue
		}
		if err := r.Do(ctx, partition, run); errors.Is(err, kerr.NotCoordinator) {
			// Clients retry such a request on the same node only for this error.
			return kerr.CoordinatorLoadInProgress
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Await is Do for a request that the machine may answer in a later step.
func Await[M Machine, T any](ctx context.Context, r *Runtime[M], partition int32, run func(M, *Step, *Reply[T])) (T, error) {
	var none T
	in, err := r.loaded(ctx, partition)
	if err != nil {
		return none, err
	}
	reply := NewReply[T]()
	if err := in.do(ctx, func(machine M, step *Step) { run(machine, step, reply) }); err != nil {
		return none, err
	}
	if err := in.wait(ctx, reply.released); err != nil {
		return none, err
	}
	if err := in.committed(ctx, reply.after); err != nil {
		return none, err
	}
	return reply.value, nil
}

// follow loads partitions before any request asks, so that their time-outs run.
func (r *Runtime[M]) follow() {
	for {
		changed := r.topic.Changed()
		r.mu.Lock()
		for partition := range max(r.topic.Partitions(), r.highestPartition()+1) {
			if in := r.reconcile(partition); in != nil {
				signal(in.stale)
			}
		}
		r.mu.Unlock()
		select {
		case <-changed:
		case <-r.retired:
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Runtime[M]) highestPartition() int32 {
	highest := int32(-1)
	for partition := range r.instances {
		highest = max(highest, partition)
	}
	return highest
}

func (r *Runtime[M]) loaded(ctx context.Context, partition int32) (*instance[M], error) {
	_, tenure, leading := r.topic.Lead(partition)
	if !leading {
		return nil, kerr.NotCoordinator
	}
	r.mu.RLock()
	in := r.instances[partition]
	r.mu.RUnlock()
	if !in.serves(tenure) {
		r.mu.Lock()
		in = r.reconcile(partition)
		r.mu.Unlock()
		if in == nil {
			return nil, kerr.NotCoordinator
		}
	}
	return in, in.waitLoaded(ctx)
}

// reconcile makes the partition's instance match its leadership, under r.mu.
func (r *Runtime[M]) reconcile(partition int32) *instance[M] {
	log, tenure, leading := r.topic.Lead(partition)
	previous := r.instances[partition]
	if leading && previous.serves(tenure) {
		return previous
	}
	if previous != nil {
		previous.retire()
	}
	if !leading || r.ctx.Err() != nil {
		return nil
	}
	in := newInstance[M](r.ctx, log, tenure, r.writeTimeout, r.logger.With("partition", partition))
	r.instances[partition] = in
	r.running.Go(func() {
		in.run(previous, r.newMachine)
		signal(r.retired)
	})
	return in
}

func signal(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}
