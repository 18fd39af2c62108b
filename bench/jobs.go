package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"splav/bench/launch"
)

const (
	// JobsPerWorker is how many jobs a worker may hold unacknowledged.
	JobsPerWorker = 500
	// unfinishedJobs is how far the sender may be ahead of the workers. It keeps
	// the workers busy, and the figure that of a queue that does not grow.
	unfinishedJobs = 20_000
)

// JobQueue is one durable, replicated queue, of any server.
type JobQueue interface {
	// Send waits only for room in the client. One goroutine calls it.
	Send(ctx context.Context, id uint64, body []byte) error
	// Flush waits until the server has confirmed every job that was sent.
	Flush(ctx context.Context) error
	// Work is one worker. It visits each job that it is given and acknowledges it,
	// until ctx ends, and then returns nil.
	Work(ctx context.Context, visit func(id uint64, body []byte)) error
}

// MeasureJobs is the jobs workload for a queue that does not speak the Kafka protocol.
func MeasureJobs(ctx context.Context, queue JobQueue, cluster *launch.Cluster, options Options) (Result, error) {
	if err := options.Validate(); err != nil {
		return Result{}, err
	}
	options = options.or(jobDefaults).or(commonDefaults)
	t := &trial{
		Options: options, target: Target{Cluster: cluster},
		payloads: newPayloads(incompressible, options.RecordBytes), result: Result{Workload: "jobs"},
	}
	err := t.measureJobs(ctx, queue)
	return t.result, err
}

var jobDefaults = Options{RecordBytes: 200, Clients: 8, Partitions: 1}

func jobs(ctx context.Context, t *trial) error {
	queue, err := t.newShareQueue(ctx)
	if err != nil {
		return err
	}
	return t.measureJobs(ctx, queue)
}

// jobLedger knows which jobs were finished, counting each once.
type jobLedger struct {
	payloads []payload
	seen     []atomic.Uint64 // a bit for each id
	sent     uint64

	finished, repeated, damaged atomic.Int64
	progress                    chan struct{}
}

func (l *jobLedger) body(id uint64) []byte { return l.payloads[id%uint64(len(l.payloads))].value }

func (l *jobLedger) finish(id uint64, body []byte) {
	bit := uint64(1) << (id % 64)
	switch {
	case id/64 >= uint64(len(l.seen)) || !bytes.Equal(body, l.body(id)):
		l.damaged.Add(1)
	case l.seen[id/64].Or(bit)&bit != 0:
		l.repeated.Add(1)
	default:
		l.count()
	}
}

func (l *jobLedger) count() {
	l.finished.Add(1)
	select {
	case l.progress <- struct{}{}:
	default:
	}
}

// await returns once at most so many jobs are unfinished.
func (l *jobLedger) await(ctx context.Context, unfinished int64) error {
	for int64(l.sent)-l.finished.Load() > unfinished {
		select {
		case <-l.progress:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(stallTimeout):
			return fmt.Errorf("%d of %d jobs never reached a worker intact", int64(l.sent)-l.finished.Load(), l.sent)
		}
	}
	return nil
}

// run sends jobs for a while, or until there are limit in all, and returns when all are finished.
func (l *jobLedger) run(ctx context.Context, queue JobQueue, duration time.Duration, limit uint64) error {
	const jobsPerLook = 100
	for began, first := time.Now(), true; l.sent < limit && (first || time.Since(began) < duration); first = false {
		for end := min(l.sent+jobsPerLook, limit); l.sent < end; l.sent++ {
			if err := queue.Send(ctx, l.sent, l.body(l.sent)); err != nil {
				return err
			}
		}
		if int64(l.sent)-l.finished.Load() > unfinishedJobs {
			if err := l.await(ctx, unfinishedJobs*9/10); err != nil {
				return err
			}
		}
	}
	if err := queue.Flush(ctx); err != nil {
		return err
	}
	return l.await(ctx, 0)
}

// withWorkers runs work beside the trial's number of workers.
func (t *trial) withWorkers(ctx context.Context, queue JobQueue, visit func(uint64, []byte), work func(context.Context) error) error {
	tasks, running := errgroup.WithContext(ctx)
	working, stop := context.WithCancel(running)
	defer stop()
	for range t.Clients {
		tasks.Go(func() error { return queue.Work(working, visit) })
	}
	tasks.Go(func() error {
		defer stop()
		return work(running)
	})
	return tasks.Wait()
}

func (t *trial) measureJobs(ctx context.Context, queue JobQueue) error {
	limit := uint64(t.recordsIn(t.MaxMB))
	l := &jobLedger{payloads: t.payloads, seen: make([]atomic.Uint64, limit/64+1), progress: make(chan struct{}, 1)}
	err := t.withWorkers(ctx, queue, l.finish, func(ctx context.Context) error {
		// The first job waits for the workers to be let in, which on Kafka takes seconds.
		if err := l.run(ctx, queue, 0, 1); err != nil {
			return err
		}
		if err := l.run(ctx, queue, t.leadIn(), limit/2); err != nil {
			return err
		}
		before := l.sent
		spent, err := t.measure(func() error { return l.run(ctx, queue, t.Duration, limit) })
		if err == nil {
			t.reportCount(spent, int64(l.sent-before), "jobs")
		}
		return err
	})
	if l.sent == limit {
		t.note(limitNote)
	}
	if repeated := l.repeated.Load(); repeated > 0 {
		t.note(fmt.Sprintf("%d jobs were delivered again", repeated))
	}
	if damaged := l.damaged.Load(); damaged > 0 {
		err = errors.Join(err, fmt.Errorf("%d jobs were not as they were sent", damaged))
	}
	return err
}
