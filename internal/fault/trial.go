package fault

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// afterglow is how long clients go on once the cluster is whole again.
const afterglow = 300 * time.Millisecond

// Options describe a trial.
type Options struct {
	Seed uint64
	// Duration is about how long faults go on.
	Duration time.Duration
	// Pace is the mean pause between a client's requests.
	Pace time.Duration
	// Patience bounds each wait for a cluster that has no faults.
	Patience time.Duration
	// Light runs the first workload and one other, chosen by the seed, instead of all.
	Light bool
}

// Tally counts what a trial exercised.
type Tally map[string]int

// Add counts another Tally in.
func (t Tally) Add(other Tally) {
	for what, n := range other {
		t[what] += n
	}
}

func (t Tally) String() string {
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		counts = append(counts, fmt.Sprintf("%s: %d", name, t[name]))
	}
	return strings.Join(counts, "\n")
}

// Result is how a trial went.
type Result struct {
	// Err joins all that went wrong.
	Err error
	// Schedule lists what was done to the cluster, and when.
	Schedule string
	Tally    Tally
	// Pauses are those of Resize.
	Pauses []Pause
}

// Trial is one run of the workloads under one schedule of faults.
type Trial struct {
	Options
	*History
	cluster Cluster
	began   time.Time
	// layout is where the partitions were when the faults began.
	layout []kmsg.MetadataResponseTopic
	admin  *Client
	// reach has every node that may be in the cluster at some time.
	reach []int32
	// prepare brings the cluster up, and disturb is what happens to it under load.
	prepare, disturb func(context.Context) error

	// Busy ends when writers should finish, and Written when they have.
	Busy, Written    context.Context
	tasks            context.Context
	writers, readers sync.WaitGroup

	mu       sync.Mutex
	topics   map[[16]byte]*Topic
	deleted  map[[16]byte]bool
	tally    Tally
	expected []string
	problems []error
	schedule strings.Builder
	pauses   []Pause
}

// Run starts the cluster's nodes, tries them, and leaves them stopped. It deletes
// the topics that it finds, so that a cluster can be tried again and again.
func Run(ctx context.Context, cluster Cluster, options Options) Result {
	return newTrial(cluster, options).run(ctx)
}

func (t *Trial) run(ctx context.Context) Result {
	defer t.admin.Close()
	t.fail(t.exercise(ctx))
	if len(t.problems) == 0 {
		t.fail(t.audit(ctx))
	}
	t.stopAll()
	t.fail(t.cluster.Err())
	for _, violation := range t.Check() {
		t.fail(violation)
	}
	t.fail(t.idleness())
	return Result{Err: errors.Join(t.problems...), Schedule: t.schedule.String(), Tally: t.tally, Pauses: t.pauses}
}

func newTrial(cluster Cluster, options Options) *Trial {
	t := &Trial{
		Options: options, History: NewHistory(), cluster: cluster, began: time.Now(),
		topics: map[[16]byte]*Topic{}, deleted: map[[16]byte]bool{}, tally: Tally{},
	}
	t.admin, t.reach, t.prepare, t.disturb = t.NewClient(), Nodes, t.startAfresh, t.inflictAll
	return t
}

// exercise returns once every task has ended.
func (t *Trial) exercise(ctx context.Context) error {
	var abort, endBusy, endWritten context.CancelFunc
	t.tasks, abort = context.WithCancel(ctx)
	t.Busy, endBusy = context.WithCancel(t.tasks)
	t.Written, endWritten = context.WithCancel(t.tasks)
	defer abort()

	err := t.startWorkloads(ctx)
	if err == nil {
		err = t.disturb(ctx)
	}
	if err != nil {
		abort()
	}
	sleep(t.tasks, afterglow)
	endBusy()
	defer time.AfterFunc(t.Patience, abort).Stop()
	t.writers.Wait()
	endWritten()
	t.readers.Wait()
	return err
}

func (t *Trial) startAfresh(ctx context.Context) error {
	t.startAll()
	if err := t.awaitWhole(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	return t.deleteLeftovers(ctx)
}

func (t *Trial) startWorkloads(ctx context.Context) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	for _, start := range t.chooseWorkloads() {
		if err := start(ctx, t); err != nil {
			return fmt.Errorf("starting the workloads: %w", err)
		}
	}
	return nil
}

// Task is a client's life. Its context ends only if the trial runs out of patience.
type Task func(ctx context.Context, random *rand.Rand) error

// GoWrite runs a task that must finish once Busy has ended.
func (t *Trial) GoWrite(name string, task Task) { t.spawn(&t.writers, name, task) }

// GoRead runs a task that must finish once Written has ended.
func (t *Trial) GoRead(name string, task Task) { t.spawn(&t.readers, name, task) }

func (t *Trial) spawn(group *sync.WaitGroup, name string, task Task) {
	group.Go(func() {
		if err := task(t.tasks, t.random(name)); err != nil {
			t.fail(fmt.Errorf("%s, at %v: %w", name, t.Now(), err))
		}
	})
}

func (t *Trial) random(purpose string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(t.Seed, hash.Sum64()))
}

// Now is the time since the trial began.
func (t *Trial) Now() time.Duration { return time.Since(t.began) }

// Rest pauses for about that many times Pace, and says whether the trial is still Busy.
func (t *Trial) Rest(random *rand.Rand, paces float64) bool {
	return sleep(t.Busy, time.Duration(2*random.Float64()*paces*float64(t.Pace)))
}

// Count adds to the Tally.
func (t *Trial) Count(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally[what] += n
}

// Expect fails the trial unless it comes to Count each of these.
func (t *Trial) Expect(what ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expected = append(t.expected, what...)
}

func (t *Trial) idleness() error {
	if missing := slices.DeleteFunc(slices.Clone(t.expected), func(what string) bool { return t.tally[what] > 0 }); len(missing) > 0 {
		return fmt.Errorf("the trial proves nothing, as it had no %s", strings.Join(missing, ", no "))
	}
	return nil
}

func (t *Trial) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.problems = append(t.problems, err)
	}
}

func (t *Trial) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(&t.schedule, "%8.3fs %s\n", t.Now().Seconds(), fmt.Sprintf(format, args...))
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
