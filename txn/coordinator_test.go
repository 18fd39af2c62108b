package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/coordinator/coordinatortest"
	"splav/partition"
	"splav/protocol"
)

const (
	id         = "payments"
	timeout    = time.Minute
	expiration = time.Hour
)

var (
	orders  = Partition{partition.ID{Topic: [16]byte{1}, Index: 3}, "orders"}
	refunds = Partition{partition.ID{Topic: [16]byte{2}}, "refunds"}
)

// fixture is a coordinator on a log in memory, whose markers the test may hold back.
type fixture struct {
	*Coordinator
	t      *testing.T
	log    *coordinatortest.Partition
	config *config

	mu     sync.Mutex
	lastID int64
	gate   chan struct{}
	marked []string
	stamps []partition.Stamp
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, log: coordinatortest.New(), gate: make(chan struct{})}
		f.config = &config{maxTimeout: timeout, idExpiration: expiration, maxBytes: maxNodeBytes}
		close(f.gate)
		f.Coordinator = newCoordinator(f.log.On(1), f.config, outside{f.nextID, f.markAll}, slog.New(slog.DiscardHandler))
		defer f.Close()
		test(f)
	})
}

func (f *fixture) nextID(context.Context) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastID++
	return f.lastID, nil
}

func (f *fixture) markAll(ctx context.Context, m partition.Marker, partitions []Partition) error {
	f.mu.Lock()
	gate := f.gate
	f.mu.Unlock()
	select {
	case <-gate:
	case <-ctx.Done():
		return ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range partitions {
		f.marked = append(f.marked, fmt.Sprintf("%s-%d %d/%d commit=%v bumped=%v", p.TopicName, p.Index, m.ProducerID, m.ProducerEpoch, m.Commit, m.Bumped))
	}
	f.stamps = append(f.stamps, m.Stamp)
	return nil
}

func (f *fixture) holdMarkers() (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	gate := make(chan struct{})
	f.gate = gate
	return func() { close(gate) }
}

// failOver makes the coordinator load its state again, in a new epoch.
func (f *fixture) failOver() {
	synctest.Wait()
	f.log.Elect(1)
	synctest.Wait()
}

func (f *fixture) wantError(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got error %v, want %v", got, want)
	}
}

func (f *fixture) want(got, want fmt.Stringer) {
	f.t.Helper()
	if got.String() != want.String() {
		f.t.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) wantMarked(want ...string) {
	f.t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got, want := strings.Join(f.marked, "; "), strings.Join(want, "; "); got != want {
		f.t.Fatalf("got the markers %q, want %q", got, want)
	}
	f.marked = nil
}

func (f *fixture) wantState(want State) {
	f.t.Helper()
	synctest.Wait()
	d, err := f.Describe(f.t.Context(), id)
	f.wantError(err, nil)
	f.want(d.State, want)
}

func (f *fixture) init(held, want Producer) Producer {
	f.t.Helper()
	got, err := f.Init(f.t.Context(), id, timeout, held)
	if err != nil || got != want {
		f.t.Fatalf("Init: got %v, %v, want %v", got, err, want)
	}
	return got
}

func (f *fixture) add(p Producer, partitions ...Partition) partition.Stamp {
	f.t.Helper()
	stamp, err := f.Add(f.t.Context(), id, p, partitions)
	f.wantError(err, nil)
	return stamp
}

func (f *fixture) end(request EndRequest, want Producer) Producer {
	f.t.Helper()
	got, err := f.End(f.t.Context(), id, request)
	if err != nil || got != want {
		f.t.Fatalf("End: got %v, %v, want %v", got, err, want)
	}
	return got
}

// exhaust takes the producer to its last epoch.
func (f *fixture) exhaust() Producer {
	p := Producer{f.init(NoProducer, Producer{1, 0}).ID, lastEpoch}
	f.wantError(f.decide(f.t.Context(), id, func(t *table, step *coordinator.Step, _ int64) error {
		t.byID[id].producer = p
		t.store(step, t.byID[id])
		return nil
	}), nil)
	return p
}

// records decodes the log as Kafka's tools would.
func (f *fixture) records() (values []kmsg.TxnMetadataValue) {
	synctest.Wait()
	for _, batch := range f.log.Batches() {
		f.wantError(batch.Records(func(r protocol.Record) error {
			var value kmsg.TxnMetadataValue
			err := value.ReadFrom(r.Value)
			values = append(values, value)
			return err
		}), nil)
	}
	return values
}

func TestMarkersWaitForTheOutcomeToBeDurable(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p := f.init(NoProducer, Producer{1, 0})
		f.add(p, refunds, orders, orders)
		f.log.Hold()
		go f.End(f.t.Context(), id, EndRequest{Producer: p, Commit: true}) //nolint:errcheck // the markers tell
		f.wantMarked()
		f.log.Release()
		f.wantMarked("orders-3 1/0 commit=true bumped=false", "refunds-0 1/0 commit=true bumped=false")

		var states []string
		for _, value := range f.records() {
			states = append(states, fmt.Sprint(value.State, len(value.Topics)))
		}
		if got := strings.Join(states, ", "); got != "Empty 0, Ongoing 2, PrepareCommit 2, CompleteCommit 0" {
			f.t.Fatalf("the log holds %s", got)
		}
	})
}

func TestAnOutcomeThatWasNotStoredSendsNoMarkers(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p := f.init(NoProducer, Producer{1, 0})
		f.add(p, orders)
		f.log.RefuseNext(kerr.NotLeaderForPartition)
		_, err := f.End(f.t.Context(), id, EndRequest{Producer: p, Commit: true})
		f.wantError(err, kerr.NotCoordinator)
		f.wantState(ongoing)
		f.wantMarked()
	})
}

func TestTheNextTransactionWaitsForTheMarkers(t *testing.T) {
	for _, version2 := range []bool{false, true} {
		withFixture(t, func(f *fixture) {
			p, next, during := f.init(NoProducer, Producer{1, 0}), Producer{1, 0}, prepareCommit
			if version2 {
				next, during = Producer{1, 1}, ongoing // it is recorded meanwhile
			}
			f.add(p, orders)
			release := f.holdMarkers()
			f.end(EndRequest{p, true, version2}, next)
			_, err := f.Add(f.t.Context(), id, next, []Partition{refunds})
			f.wantError(err, kerr.ConcurrentTransactions)

			f.failOver()
			f.wantState(during)
			time.AfterFunc(endingPatience/2, release)
			consent := f.add(next, refunds)
			f.wantMarked(fmt.Sprintf("orders-3 1/%d commit=true bumped=%v", next.Epoch, version2))
			if marked := f.stamps[0]; consent.CoordinatorEpoch != 2 || marked.CoordinatorEpoch != 2 || consent.Serial <= marked.Serial {
				f.t.Fatalf("consent %v does not follow the marker %v", consent, marked)
			}
			_, err = f.Verify(f.t.Context(), id, next, []Partition{orders})
			f.wantError(err, kerr.TransactionAbortable)
		})
	}
}

func TestATimeOutSurvivesAFailover(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p := f.init(NoProducer, Producer{1, 0})
		f.add(p, orders)
		time.Sleep(timeout - time.Second)
		f.add(p, refunds)
		f.failOver()
		f.wantMarked()
		time.Sleep(time.Second)
		f.wantMarked("orders-3 1/1 commit=false bumped=true", "refunds-0 1/1 commit=false bumped=true")
		f.failOver()
		_, err := f.Add(f.t.Context(), id, p, []Partition{orders})
		f.wantError(err, kerr.ProducerFenced)
		f.init(p, Producer{1, 1})
	})
}

func TestAFencedInstanceCannotDisturbItsSuccessor(t *testing.T) {
	withFixture(t, func(f *fixture) {
		old := f.init(NoProducer, Producer{1, 0})
		f.add(old, orders)
		p := f.init(NoProducer, Producer{1, 2})
		f.wantMarked("orders-3 1/1 commit=false bumped=true")
		f.add(p, orders)
		for _, held := range []Producer{old, {1, 1}, {9, 2}} {
			_, err := f.Init(f.t.Context(), id, timeout, held)
			f.wantError(err, kerr.ProducerFenced)
		}
		f.wantState(ongoing)
	})
}

func TestADeposedCoordinatorNeitherConfirmsNorFences(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p := f.init(NoProducer, Producer{1, 0})
		f.add(p, orders)
		f.end(EndRequest{Producer: p, Commit: true}, p)
		f.wantState(completeCommit)
		f.log.Usurp(2) // which may have begun another transaction, or raised the epoch
		_, err := f.End(f.t.Context(), id, EndRequest{Producer: p, Commit: true})
		f.wantError(err, kerr.NotCoordinator)
		_, err = f.Add(f.t.Context(), id, Producer{1, 1}, []Partition{orders})
		f.wantError(err, kerr.NotCoordinator)
	})
}

func TestUsedUpEpochsBringANewProducerID(t *testing.T) {
	fresh, fencing := Producer{2, 0}, "orders-3 1/32767 commit=false bumped=true"
	t.Run("at a restart", func(t *testing.T) {
		withFixture(t, func(f *fixture) {
			p := f.exhaust()
			f.init(p, fresh)
			f.failOver()
			f.init(p, fresh)
		})
	})
	t.Run("at a restart that fences", func(t *testing.T) {
		withFixture(t, func(f *fixture) {
			f.add(f.exhaust(), orders)
			f.init(NoProducer, fresh)
			f.wantMarked(fencing)
		})
	})
	t.Run("at a commit", func(t *testing.T) {
		withFixture(t, func(f *fixture) {
			p := f.exhaust()
			f.add(p, orders)
			release := f.holdMarkers()
			f.end(EndRequest{p, true, true}, fresh)
			f.failOver()
			f.end(EndRequest{p, true, true}, fresh)
			release()
			f.wantMarked("orders-3 1/32767 commit=true bumped=true")
			f.add(fresh, orders)
		})
	})
	t.Run("after a time-out", func(t *testing.T) {
		withFixture(t, func(f *fixture) {
			p := f.exhaust()
			f.add(p, orders)
			time.Sleep(timeout)
			f.wantMarked(fencing)
			_, err := f.Add(f.t.Context(), id, Producer{p.ID, lastEpoch + 1}, []Partition{orders})
			f.wantError(err, kerr.ProducerFenced)
			f.end(EndRequest{p, false, true}, fresh)
			f.add(fresh, orders)
		})
	})
}

func TestAnIdleIDExpiresButNotOneWhoseMarkersAreDue(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p := f.init(NoProducer, Producer{1, 0})
		f.add(p, orders)
		release := f.holdMarkers()
		f.end(EndRequest{Producer: p}, p)
		time.Sleep(2 * expiration)
		f.wantState(prepareAbort)
		release()
		time.Sleep(expiration - time.Second)
		f.wantState(completeAbort)
		time.Sleep(time.Second)
		f.failOver()
		_, err := f.Describe(f.t.Context(), id)
		if f.wantError(err, kerr.TransactionalIDNotFound); f.config.usedBytes.Load() != 0 {
			f.t.Fatalf("%d bytes are still booked", f.config.usedBytes.Load())
		}
		f.init(p, Producer{2, 0})
	})
}

func TestLimits(t *testing.T) {
	withFixture(t, func(f *fixture) {
		p, many := f.init(NoProducer, Producer{1, 0}), make([]Partition, MaxPartitions+1)
		for i := range many {
			many[i] = Partition{partition.ID{Topic: orders.Topic, Index: int32(i)}, orders.TopicName}
		}
		_, err := f.Add(f.t.Context(), id, p, many)
		f.wantError(err, kerr.PolicyViolation)
		_, err = f.Init(f.t.Context(), strings.Repeat("x", MaxIDBytes+1), timeout, NoProducer)
		f.wantError(err, kerr.InvalidRequest)

		synctest.Wait()
		f.config.maxBytes = 0
		_, err = f.Init(f.t.Context(), "another", timeout, NoProducer)
		f.wantError(err, kerr.PolicyViolation)
		_, err = f.Add(f.t.Context(), id, p, many[:1000])
		f.wantError(err, kerr.PolicyViolation)
		f.add(p, orders)
	})
}

func FuzzDecodeTransaction(f *testing.F) {
	x := &transaction{producer: Producer{2, 0}, previous: Producer{1, lastEpoch}, state: ongoing, partitions: []Partition{refunds}}
	x.ending = newEnding(Producer{1, lastEpoch + 1}, true, true, []Partition{orders})
	f.Add(x.appendValue(nil))
	f.Fuzz(func(t *testing.T, value []byte) {
		x, err := decodeTransaction(id, value)
		if err != nil {
			return
		}
		again, err := decodeTransaction(id, x.appendValue(nil))
		if err != nil || again.producer != x.producer || again.state != x.state || (again.ending == nil) != (x.ending == nil) {
			t.Fatalf("%+v came back as %+v, %v", x, again, err)
		}
	})
}
