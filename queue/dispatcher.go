package queue

import (
	"context"
	"reflect"
	"sync"
	"time"

	"splav/cluster"
	"splav/partition"
	"splav/queue/ledger"
	"splav/settings"
)

const (
	// maxReadsAtOnce bounds how long reading the log keeps others from a Dispatcher.
	maxReadsAtOnce = 32
	// maxSleep bounds how late a step of the wall clock makes a job.
	maxSleep = time.Minute
)

// Dispatcher hands one partition's jobs to one group's workers, for one leader
// epoch. Once it has stopped, its methods fail with NOT_LEADER_OR_FOLLOWER.
type Dispatcher struct {
	subject
	engine *Engine
	jobs   *ledger.Ledger
	epoch  int32

	alive   context.Context
	stop    context.CancelFunc
	ended   chan struct{}
	helpers sync.WaitGroup

	// turn is held for all that follows, also while the log is read.
	turn   chan struct{}
	nowMs  int64
	image  *cluster.Image
	config settings.ShareGroup
	index  *index
	reader reader

	locks       map[int64]lock
	running     int   // the locks that are not settling
	lockCheckMs int64 // when to look at them next
	waiters     map[chan<- struct{}]struct{}

	timer   *time.Timer
	armedMs int64

	pending    *Commit
	committing bool
	// quiet is an Update's Quiet, and not worth a command of its own.
	quiet []int64
	// doomed has the expired jobs that the ledger has yet to hear of.
	doomed  []int64
	burying bool
}

func newDispatcher(e *Engine, s subject, epoch int32) *Dispatcher {
	d := &Dispatcher{
		subject: s, engine: e, jobs: s.partition.Jobs(), epoch: epoch,
		ended: make(chan struct{}), turn: make(chan struct{}, 1), timer: time.NewTimer(maxSleep),
		locks: map[int64]lock{}, waiters: map[chan<- struct{}]struct{}{},
	}
	d.alive, d.stop = context.WithCancel(e.running)
	return d
}

func (d *Dispatcher) check() error {
	if epoch, err := d.partition.LeaderEpoch(); err != nil || epoch != d.epoch || d.alive.Err() != nil {
		d.stop()
		return errStopped
	}
	return nil
}

// run does what no request brings about: it follows the log, the config and the time.
func (d *Dispatcher) run() {
	defer close(d.ended)
	watcher := partition.NewWatcher()
	defer watcher.Close()
	watcher.Watch(d.partition)
	for {
		changed := d.engine.cluster.Changed()
		if d.do(func() error { d.armedMs = 0; return nil }) != nil {
			break
		}
		select {
		case <-watcher.Woken():
			watcher.Changed(func(*partition.Partition) {})
		case <-d.timer.C:
		case <-changed:
		case <-d.alive.Done():
		}
	}
	d.stop()
	d.timer.Stop()
	d.turn <- struct{}{}
	d.wakeAll()
	if d.pending != nil {
		d.pending.finish(errStopped)
		d.pending = nil
	}
	<-d.turn
	d.helpers.Wait()
}

// do runs a step on a Dispatcher that is up to date, and then starts what has come of it.
func (d *Dispatcher) do(step func() error) error {
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	bounds, err := d.partition.Offsets()
	if err != nil || d.check() != nil {
		d.stop()
		return errStopped
	}
	d.nowMs = time.Now().UnixMilli()
	d.adoptConfig()
	d.followLog(bounds)
	d.checkLocks()
	d.advance()

	err = step()

	d.startBurying()
	d.startCommitting()
	if len(d.waiters) > 0 && d.mayDeliver() {
		d.wakeAll()
	}
	d.arm()
	return err
}

// adoptConfig starts the index afresh when what it says of each job no longer holds.
func (d *Dispatcher) adoptConfig() {
	image := d.engine.cluster.Image()
	if image == d.image {
		return
	}
	old := d.config
	d.image, d.config = image, d.engine.Config(d.group)
	if d.index == nil || old.ReadCommitted != d.config.ReadCommitted || old.OrderByKey != d.config.OrderByKey || !reflect.DeepEqual(old.Filter, d.config.Filter) {
		d.index, d.doomed = newIndex(), nil
		d.index.faded = d.jobs.Faded(d.group)
		d.reader = reader{partition: d.partition, committed: d.config.ReadCommitted}
	}
}

func (d *Dispatcher) arm() {
	next := ledger.Earlier(d.index.nextWake(), d.lockCheckMs)
	if d.running == 0 && len(d.waiters) > 0 {
		d.reader.drop()
	} else if d.reader.holds() {
		next = ledger.Earlier(next, d.reader.usedMs+idleReaderMs)
	}
	switch {
	case next == 0:
		d.timer.Stop()
		d.armedMs = 0
	case d.armedMs == 0 || next < d.armedMs:
		d.timer.Reset(min(time.Until(time.UnixMilli(next)), maxSleep))
		d.armedMs = next
	}
}

func (d *Dispatcher) mayDeliver() bool { return d.running < d.config.MaxLocks && d.nextPage() != nil }

func (d *Dispatcher) wakeAll() {
	for waiter := range d.waiters {
		nudge(waiter)
	}
	clear(d.waiters)
}

// watch has a token sent as soon as a job may be there.
func (d *Dispatcher) watch(wake chan<- struct{}) error {
	return d.do(func() error {
		d.waiters[wake] = struct{}{}
		return nil
	})
}

// Unwatch forgets a Want's Wake.
func (d *Dispatcher) Unwatch(wake chan<- struct{}) {
	d.turn <- struct{}{}
	delete(d.waiters, wake)
	<-d.turn
}

// LockDuration is how long a delivery or a renewal locks a job.
func (d *Dispatcher) LockDuration() time.Duration {
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	d.adoptConfig()
	return d.config.LockDuration
}
