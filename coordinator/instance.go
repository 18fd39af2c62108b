package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
)

const (
	// loadPatience is how long a request waits for a load before it is sent back.
	loadPatience = 2 * time.Second
	// reloadPause and damagePause keep a fault that persists from becoming a busy loop.
	reloadPause = 50 * time.Millisecond
	damagePause = 5 * time.Second
)

// instance is one load of a partition's machine. It is never loaded twice.
type instance[M Machine] struct {
	log          Log
	tenure       Tenure
	writeTimeout time.Duration
	logger       *slog.Logger

	ctx      context.Context
	retire   context.CancelFunc
	loaded   chan struct{}
	finished chan struct{}
	stale    chan struct{} // a token when the machine needs a Refresh
	effects  sync.WaitGroup

	// turn is a lock on the fields below that a waiter can give up on.
	turn    chan struct{}
	machine M
	step    Step
	tail    *write
	alarm   *time.Timer
	alarmAt time.Time
}

func newInstance[M Machine](ctx context.Context, log Log, tenure Tenure, writeTimeout time.Duration, logger *slog.Logger) *instance[M] {
	in := &instance[M]{
		log:          log,
		tenure:       tenure,
		writeTimeout: writeTimeout,
		logger:       logger,
		loaded:       make(chan struct{}),
		finished:     make(chan struct{}),
		stale:        make(chan struct{}, 1),
		turn:         make(chan struct{}, 1),
		alarm:        time.NewTimer(time.Hour),
	}
	in.alarm.Stop()
	in.ctx, in.retire = context.WithCancel(ctx)
	return in
}

func (in *instance[M]) serves(tenure Tenure) bool {
	return in != nil && in.tenure == tenure && in.ctx.Err() == nil
}

// run loads the machine and keeps its time until the instance is retired.
func (in *instance[M]) run(previous *instance[M], newMachine func() M) {
	defer close(in.finished)
	if previous != nil {
		// Only then is its last write queued, and so ahead of our barrier.
		<-previous.finished
		if previous.tenure == in.tenure {
			in.pause(reloadPause)
		}
	}
	in.machine = newMachine()
	defer in.unload()
	if in.load() != nil || in.do(in.ctx, M.Start) != nil {
		return
	}
	close(in.loaded)
	for {
		var work func(M, *Step)
		select {
		case <-in.alarm.C:
			work = in.ring
		case <-in.stale:
			work = M.Refresh
		case <-in.ctx.Done():
			return
		}
		if in.do(in.ctx, work) != nil {
			return
		}
	}
}

func (in *instance[M]) load() error {
	if err := in.log.Barrier(in.ctx); err != nil {
		return err
	}
	err := in.log.Scan(func(batch protocol.Batch) error {
		if err := in.ctx.Err(); err != nil {
			return err
		}
		return replay(in.machine, batch)
	})
	if err != nil && in.ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
		in.logger.Error("cannot load the coordinator's state; its clients wait", "error", err)
		in.pause(damagePause)
	}
	return err
}

// unload takes the turn for good, so that no step follows.
func (in *instance[M]) unload() {
	in.retire()
	in.turn <- struct{}{}
	in.alarm.Stop()
	in.effects.Wait()
	in.machine.Discard()
	var none M
	in.machine, in.step = none, Step{}
}

func (in *instance[M]) pause(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-in.ctx.Done():
	}
}

func (in *instance[M]) ring(machine M, step *Step) {
	in.alarmAt = time.Time{}
	machine.Advance(step)
}

func (in *instance[M]) waitLoaded(ctx context.Context) error {
	select {
	case <-in.loaded:
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, loadPatience)
	defer cancel()
	err := in.wait(ctx, in.loaded)
	if errors.Is(err, context.DeadlineExceeded) {
		return kerr.CoordinatorLoadInProgress
	}
	return err
}

func (in *instance[M]) wait(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-in.ctx.Done():
		return kerr.NotCoordinator
	case <-ctx.Done():
		return ctx.Err()
	}
}

// do runs a step on the caller's goroutine. The turn is held only until the
// records are queued, so any number of steps share one fsync.
func (in *instance[M]) do(ctx context.Context, run func(M, *Step)) error {
	if err := in.takeTurn(ctx); err != nil {
		return err
	}
	step := &in.step
	step.Now, step.Epoch = time.Now(), in.tenure.Epoch
	run(in.machine, step)
	own := in.queue(step.Records, step.proposal)
	tail, notes := in.tail, step.Notes
	for _, reply := range step.replies {
		reply.after = tail
		close(reply.released)
	}
	for _, effect := range step.Effects {
		in.effects.Go(func() {
			if in.committed(in.ctx, tail) == nil {
				effect(in.ctx)
			}
		})
	}
	step.reset()
	in.setAlarm()
	<-in.turn

	for _, note := range notes {
		in.logger.LogAttrs(ctx, note.Level, note.Message, note.Attrs...)
	}
	if own != nil {
		in.settle(own)
	}
	return in.committed(ctx, tail)
}

func (in *instance[M]) takeTurn(ctx context.Context) error {
	select {
	case in.turn <- struct{}{}:
	default:
		select {
		case in.turn <- struct{}{}:
		case <-in.ctx.Done():
			return kerr.NotCoordinator
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if in.ctx.Err() != nil {
		<-in.turn
		return kerr.NotCoordinator
	}
	return nil
}

// setAlarm only ever brings the alarm forward: heartbeats push the deadline
// back all the time, and one early ring is cheaper than a reset for each.
func (in *instance[M]) setAlarm() {
	if at := Earlier(in.alarmAt, in.machine.Deadline()); !at.Equal(in.alarmAt) {
		in.alarmAt = at
		in.alarm.Reset(time.Until(at))
	}
}
