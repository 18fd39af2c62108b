package coordinator_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/coordinator/coordinatortest"
)

const writeTimeout = 5 * time.Second

// journal is a machine whose state is its records' keys, joined.
type journal struct {
	text   string
	alarm  time.Time
	parked *coordinator.Reply[string]
}

func (j *journal) write(step *coordinator.Step, text string) {
	j.text += text
	step.Write([]byte(text), []byte{})
}

func (j *journal) Replay(key, _ []byte) error {
	if string(key) == "unreadable" {
		return errors.New("unreadable")
	}
	j.text += string(key)
	return nil
}

func (j *journal) Advance(step *coordinator.Step) {
	if coordinator.Due(j.alarm, step.Now) {
		j.alarm = time.Time{}
		j.write(step, "!")
		j.parked.Send(step, j.text)
	}
}

func (j *journal) Deadline() time.Time     { return j.alarm }
func (*journal) Start(*coordinator.Step)   {}
func (*journal) Refresh(*coordinator.Step) {}
func (*journal) Discard()                  {}

type node struct {
	t *testing.T
	*coordinator.Runtime[*journal]
}

func start(t *testing.T, log *coordinatortest.Partition, id int32) node {
	runtime := coordinator.NewRuntime(log.On(id), func() *journal { return &journal{} }, writeTimeout, slog.New(slog.DiscardHandler))
	t.Cleanup(runtime.Close)
	synctest.Wait()
	return node{t, runtime}
}

// call is a request in the background.
type call struct {
	t    *testing.T
	done chan struct{}
	text string
	err  error
}

func (n node) begin(run func(*call) error) *call {
	c := &call{t: n.t, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.err = run(c)
	}()
	synctest.Wait()
	return c
}

func (n node) write(text string) *call {
	return n.begin(func(c *call) error {
		return n.Do(n.t.Context(), 0, func(j *journal, step *coordinator.Step) { j.write(step, text); c.text = j.text })
	})
}

func (n node) read() *call {
	return n.begin(func(c *call) error {
		return n.Do(n.t.Context(), 0, func(j *journal, _ *coordinator.Step) { c.text = j.text })
	})
}

func (n node) readCurrent() *call {
	return n.begin(func(c *call) error {
		return n.DoCurrent(n.t.Context(), 0, func(j *journal, _ *coordinator.Step) { c.text = j.text })
	})
}

func (n node) park(duration time.Duration) *call {
	return n.begin(func(c *call) (err error) {
		c.text, err = coordinator.Await(n.t.Context(), n.Runtime, 0, func(j *journal, step *coordinator.Step, reply *coordinator.Reply[string]) {
			j.alarm, j.parked = step.Now.Add(duration), reply
		})
		return err
	})
}

func (c *call) waits() *call {
	c.t.Helper()
	synctest.Wait()
	select {
	case <-c.done:
		c.t.Fatalf("answered too early with %q, %v", c.text, c.err)
	default:
	}
	return c
}

func (c *call) sees(want string) {
	c.t.Helper()
	if <-c.done; c.err != nil || c.text != want {
		c.t.Fatalf("got %q, %v; want %q", c.text, c.err, want)
	}
}

func (c *call) fails(want error) {
	c.t.Helper()
	if <-c.done; !errors.Is(c.err, want) {
		c.t.Fatalf("got %q, %v; want %v", c.text, c.err, want)
	}
}

func onOneNode(t *testing.T, test func(*testing.T, *coordinatortest.Partition, node)) {
	synctest.Test(t, func(t *testing.T) {
		log := coordinatortest.New()
		test(t, log, start(t, log, 1))
	})
}

func TestWritesArePipelinedAndNoReplyPrecedesTheirCommit(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, n node) {
		log.Hold()
		a, b, read := n.write("a").waits(), n.write("b").waits(), n.read().waits()
		if log.Held() != 2 {
			t.Fatalf("%d writes are in flight, want 2", log.Held())
		}
		log.Release()
		a.sees("a")
		b.sees("ab")
		read.sees("ab")
	})
}

func TestParkedReplyWaitsForTheStepThatSendsIt(t *testing.T) {
	onOneNode(t, func(_ *testing.T, log *coordinatortest.Partition, n node) {
		parked := n.park(time.Minute)
		log.Hold()
		time.Sleep(time.Minute + time.Second)
		parked.waits()
		log.Release()
		parked.sees("!")
	})
}

func TestFailoverMovesTheStateAndFailsWaitingRequests(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, first node) {
		second := start(t, log, 2)
		first.write("a").sees("a")
		second.read().fails(kerr.NotCoordinator)
		parked := first.park(time.Hour)
		log.Elect(2)
		parked.fails(kerr.NotCoordinator)
		first.read().fails(kerr.NotCoordinator)
		second.write("b").sees("ab")
		log.Elect(1)
		first.read().sees("ab")
	})
}

func TestDeposedLeaderNeitherWritesNorReadsAsCurrent(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, first node) {
		second := start(t, log, 2)
		log.Usurp(2)
		second.write("b").sees("b")
		first.readCurrent().fails(kerr.NotCoordinator)
		first.write("a").fails(kerr.NotCoordinator)
		log.Elect(1)
		first.readCurrent().sees("b")
	})
}

func TestWriteFromAnEarlierTenureOfTheSameNodeIsFenced(t *testing.T) {
	onOneNode(t, func(_ *testing.T, log *coordinatortest.Partition, n node) {
		log.Hold()
		late := n.write("a")
		log.Elect(1)
		late.fails(kerr.NotCoordinator)
		log.Release()
		n.read().sees("")
	})
}

func TestUnknownOutcomeReloadsBehindTheWrite(t *testing.T) {
	onOneNode(t, func(_ *testing.T, log *coordinatortest.Partition, n node) {
		log.Hold()
		write, read := n.write("a"), n.read()
		write.fails(kerr.NotCoordinator)
		read.fails(kerr.NotCoordinator)
		n.read().fails(kerr.CoordinatorLoadInProgress)
		patient := n.read().waits()
		log.Release()
		patient.sees("a")
	})
}

func TestRefusedWriteIsForgotten(t *testing.T) {
	onOneNode(t, func(_ *testing.T, log *coordinatortest.Partition, n node) {
		log.RefuseNext(kerr.NotEnoughReplicas)
		n.write("a").fails(kerr.NotCoordinator)
		n.write("b").sees("b")
	})
}

func TestWriteOutlivesItsClient(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, n node) {
		parked := n.park(time.Hour)
		log.Hold()
		ctx, hangUp := context.WithCancel(t.Context())
		n.begin(func(*call) error {
			return n.Do(ctx, 0, func(j *journal, step *coordinator.Step) { j.write(step, "a") })
		})
		hangUp()
		synctest.Wait()
		log.Release()
		parked.sees("a!")
	})
}

func TestOversizedStepIsCutIntoBatches(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, n node) {
		half := make([]byte, coordinator.MaxAtomicBytes/2)
		err := n.Do(t.Context(), 0, func(_ *journal, step *coordinator.Step) {
			step.Write([]byte("a"), half)
			step.Write([]byte("b"), half)
			step.Write([]byte("c"), nil)
		})
		if err != nil || len(log.Batches()) != 2 {
			t.Fatalf("got %d batches, %v; want 2", len(log.Batches()), err)
		}
		log.Elect(1)
		n.read().sees("abc")
	})
}

func TestUnreadableStateIsNeverServed(t *testing.T) {
	onOneNode(t, func(t *testing.T, log *coordinatortest.Partition, n node) {
		n.write("unreadable").sees("unreadable")
		log.Elect(1)
		n.read().fails(kerr.CoordinatorLoadInProgress)
		if err := n.DoEverywhere(t.Context(), func(*journal, *coordinator.Step) {}); !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestCloseFailsWaitingAndLaterRequests(t *testing.T) {
	onOneNode(t, func(_ *testing.T, log *coordinatortest.Partition, n node) {
		parked := n.park(time.Hour)
		log.Hold()
		write := n.write("a")
		n.Close()
		parked.fails(kerr.NotCoordinator)
		write.fails(kerr.NotCoordinator)
		n.read().fails(kerr.NotCoordinator)
	})
}
