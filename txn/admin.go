package txn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

// Description is a transactional id as an operator sees it.
type Description struct {
	ID        string
	Producer  Producer
	State     State
	Timeout   time.Duration
	StartedMs int64 // -1 before the first transaction
	// Partitions are sorted, and must not be modified.
	Partitions []Partition
}

func (x *transaction) describe() Description {
	d := Description{x.id, x.producer, x.state, x.timeout, x.startedMs, x.partitions}
	if x.preparing() {
		d.Partitions = x.ending.partitions
	}
	return d
}

// Describe fails with TRANSACTIONAL_ID_NOT_FOUND for an id that is unknown or has expired.
func (c *Coordinator) Describe(ctx context.Context, id string) (d Description, err error) {
	err = c.decide(ctx, id, func(t *table, _ *coordinator.Step, _ int64) error {
		x := t.byID[id]
		if x == nil {
			return fmt.Errorf("%w: %q", kerr.TransactionalIDNotFound, id)
		}
		d = x.describe()
		return nil
	})
	return d, err
}

// List returns the ids that this node coordinates, in order.
func (c *Coordinator) List(ctx context.Context) ([]Description, error) {
	var listed []Description
	err := c.runtime.DoEverywhere(ctx, func(t *table, _ *coordinator.Step) {
		for _, x := range t.byID {
			listed = append(listed, x.describe())
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b Description) int { return strings.Compare(a.ID, b.ID) })
	return listed, nil
}
