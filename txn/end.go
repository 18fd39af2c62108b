package txn

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/partition"
)

// endingPatience is how long a request waits for the markers of the transaction
// before it. They take one round of fsyncs, unless a partition is failing over.
const endingPatience = 2 * time.Second

// EndRequest is an EndTxn.
type EndRequest struct {
	Producer Producer
	Commit   bool
	// Version2 gives the producer a new epoch with every transaction (KIP-890).
	Version2 bool
}

// End returns once the outcome is durable; the markers follow. The client goes on as next.
func (c *Coordinator) End(ctx context.Context, id string, request EndRequest) (next Producer, err error) {
	err = c.decide(ctx, id, func(t *table, step *coordinator.Step, freshID int64) (err error) {
		next, err = t.end(step, id, request, freshID)
		return err
	})
	return next, err
}

func (t *table) end(step *coordinator.Step, id string, request EndRequest, freshID int64) (Producer, error) {
	if request.Commit && t.held(step.Now) {
		return NoProducer, t.hold.ending
	}
	if x := t.byID[id]; x != nil && request.Version2 && request.Producer == x.previous && x.previous != NoProducer && x.state != empty {
		return t.endAgain(step, x, request, freshID)
	}
	x, err := t.current(id, request.Producer)
	switch {
	case err != nil:
		return NoProducer, err
	case x.state != ongoing && !request.Version2 && x.decided(request.Commit):
		return x.producer, nil
	case x.state != ongoing && (!request.Version2 || request.Commit):
		// A version 2 client may abort at any time: it cannot know whether its batches began a transaction.
		return NoProducer, wrongState(x, request.Commit)
	case x.ending != nil:
		return NoProducer, x.ending
	}
	next, marked := x.producer, x.producer
	if request.Version2 {
		if next, err = x.producer.next(freshID); err != nil {
			return NoProducer, err
		}
		x.previous = x.producer
		marked.Epoch++
	}
	if x.state != ongoing {
		x.startedMs = step.Now.UnixMilli()
	}
	x.producer, x.version2 = next, request.Version2
	t.prepare(step, x, newEnding(marked, request.Commit, request.Version2, x.partitions))
	return next, nil
}

// endAgain answers a version 2 client that missed a reply, or whose transaction timed out.
func (t *table) endAgain(step *coordinator.Step, x *transaction, request EndRequest, freshID int64) (Producer, error) {
	if !x.decided(request.Commit) {
		return NoProducer, wrongState(x, request.Commit)
	}
	if x.producer.Epoch > lastEpoch {
		next, err := x.producer.next(freshID)
		if err != nil {
			return NoProducer, err
		}
		x.producer = next
		t.store(step, x)
	}
	return x.producer, nil
}

func wrongState(x *transaction, commit bool) error {
	verb := "abort"
	if commit {
		verb = "commit"
	}
	return fmt.Errorf("%w: cannot %s a transaction that is in state %s", kerr.InvalidTxnState, verb, x.state)
}

// fence aborts the ongoing transaction in a new epoch. Only survivor may claim that epoch.
func (t *table) fence(step *coordinator.Step, x *transaction, survivor Producer) {
	x.producer.Epoch++
	x.previous = survivor
	t.prepare(step, x, newEnding(x.producer, false, true, x.partitions))
}

func (t *table) prepare(step *coordinator.Step, x *transaction, e *ending) {
	if x.state = completed(e.marker.Commit); len(e.partitions) > 0 {
		x.state, x.ending, x.partitions = prepared(e.marker.Commit), e, nil
		t.send(step, x)
	}
	t.store(step, x)
}

func (t *table) send(step *coordinator.Step, x *transaction) {
	id, e, deliver := x.id, x.ending, t.config.deliver
	e.marker.Stamp = t.stamp(step)
	step.Effects = append(step.Effects, func(ctx context.Context) { deliver(ctx, id, e) })
}

// finish follows the last marker. If the next transaction has begun, there is nothing to write.
func (t *table) finish(step *coordinator.Step, id string, e *ending) {
	x := t.byID[id]
	if x == nil || x.ending != e {
		return
	}
	close(e.done)
	if x.ending = nil; !x.preparing() {
		t.track(x)
		return
	}
	x.state = completed(e.marker.Commit)
	t.store(step, x)
}

func newEnding(marked Producer, commit, bumped bool, partitions []Partition) *ending {
	return &ending{
		marker:     partition.Marker{ProducerID: marked.ID, ProducerEpoch: marked.Epoch, Commit: commit, Bumped: bumped},
		partitions: partitions, done: make(chan struct{}),
	}
}

// Error makes an ending the verdict on a request that must wait for it.
func (e *ending) Error() string { return "the markers of the last transaction are being written" }

func (e *ending) wait(ctx context.Context) error {
	patience := time.NewTimer(endingPatience)
	defer patience.Stop()
	select {
	case <-e.done:
		return nil
	case <-patience.C:
	case <-ctx.Done():
	}
	return fmt.Errorf("%w: %s", kerr.ConcurrentTransactions, e.Error())
}
