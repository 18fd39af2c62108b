package txn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

// Init gives a transactional id to the caller, after aborting what an earlier holder
// left open. A client that is recovering, not starting, presents what it holds.
func (c *Coordinator) Init(ctx context.Context, id string, timeout time.Duration, held Producer) (granted Producer, err error) {
	err = c.decide(ctx, id, func(t *table, step *coordinator.Step, freshID int64) (err error) {
		granted, err = t.init(step, id, timeout, held, freshID)
		return err
	})
	return granted, err
}

// errNeedsID asks for the step to be repeated with a fresh producer id.
var errNeedsID = errors.New("a producer id is needed")

func (t *table) init(step *coordinator.Step, id string, timeout time.Duration, held Producer, freshID int64) (Producer, error) {
	if timeout <= 0 || timeout > t.config.maxTimeout {
		return NoProducer, fmt.Errorf("%w: %v is not above zero and at most %v", kerr.InvalidTransactionTimeout, timeout, t.config.maxTimeout)
	}
	x := t.byID[id]
	switch {
	case x == nil && !t.config.hasRoom(transactionOverheadBytes+len(id)):
		return NoProducer, errFull
	case x == nil:
		x = &transaction{id: strings.Clone(id), producer: NoProducer}
	case held != NoProducer && held != x.producer && held != x.previous:
		return NoProducer, fenced(x, held)
	case x.ending != nil:
		return NoProducer, x.ending
	case x.state == ongoing:
		t.fence(step, x, held)
		return NoProducer, x.ending
	}
	// A client that presents the previous producer has never used the present one.
	if repeats := held != NoProducer && held == x.previous && x.producer != NoProducer; !repeats || x.producer.Epoch > lastEpoch {
		next, err := x.producer.next(freshID)
		if err != nil {
			return NoProducer, err
		}
		x.producer = next
	}
	x.previous, x.timeout, x.state, x.startedMs = held, timeout, empty, -1
	t.byID[x.id] = x
	t.store(step, x)
	return x.producer, nil
}

// next is the following epoch, or a new id once the epochs are used up.
func (p Producer) next(freshID int64) (Producer, error) {
	switch {
	case p != NoProducer && p.Epoch < lastEpoch:
		return Producer{p.ID, p.Epoch + 1}, nil
	case freshID == NoProducer.ID:
		return NoProducer, errNeedsID
	}
	return Producer{ID: freshID}, nil
}
