package txn

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/partition"
)

// Add puts partitions into the producer's transaction, which begins if need be.
// The stamp lets the producer's first batch into each of them.
func (c *Coordinator) Add(ctx context.Context, id string, producer Producer, partitions []Partition) (partition.Stamp, error) {
	var stamp partition.Stamp
	var before *ending
	err := c.decideConsent(ctx, id, func(t *table, step *coordinator.Step, _ int64) (err error) {
		stamp, before, err = t.add(step, id, producer, partitions)
		return err
	})
	if err == nil && before != nil {
		err = before.wait(ctx)
	}
	return stamp, err
}

// Verify is Add for partitions that the client should have added itself.
func (c *Coordinator) Verify(ctx context.Context, id string, producer Producer, partitions []Partition) (stamp partition.Stamp, err error) {
	err = c.decideConsent(ctx, id, func(t *table, step *coordinator.Step, _ int64) (err error) {
		stamp, err = t.verify(step, id, producer, partitions)
		return err
	})
	return stamp, err
}

// add may return the ending of the transaction before, and the stamp must not be
// used until that is done. Beginning meanwhile saves a round of fsyncs. It is safe
// only with a new epoch, which lets a partition tell a repeated marker from the next.
func (t *table) add(step *coordinator.Step, id string, producer Producer, partitions []Partition) (partition.Stamp, *ending, error) {
	x, err := t.current(id, producer)
	if err != nil {
		return partition.Stamp{}, nil, err
	}
	if x.ending != nil && !x.ending.marker.Bumped {
		return partition.Stamp{}, nil, x.ending
	}
	if added := slices.DeleteFunc(slices.Clone(partitions), x.holds); len(added) > 0 {
		all := append(added, x.partitions...)
		slices.SortFunc(all, comparePartitions)
		if all = slices.Compact(all); len(all) > MaxPartitions {
			return partition.Stamp{}, nil, fmt.Errorf("%w: a transaction may have at most %d partitions", kerr.PolicyViolation, MaxPartitions)
		}
		// The first few are always let in, so that producers keep working on a full node.
		if bytes := partitionBytes(all); bytes > alwaysAllowedBytes && !t.config.hasRoom(bytes) {
			return partition.Stamp{}, nil, errFull
		}
		if x.state != ongoing {
			x.state, x.startedMs, x.previous = ongoing, step.Now.UnixMilli(), NoProducer
		}
		x.partitions = all
		t.store(step, x)
	}
	return t.stamp(step), x.ending, nil
}

const alwaysAllowedBytes = 2048

func (t *table) verify(step *coordinator.Step, id string, producer Producer, partitions []Partition) (partition.Stamp, error) {
	x, err := t.current(id, producer)
	if err != nil {
		return partition.Stamp{}, err
	}
	if x.ending != nil {
		return partition.Stamp{}, x.ending
	}
	for _, p := range partitions {
		if !x.holds(p) {
			return partition.Stamp{}, fmt.Errorf("%w: partition %d of %s was not added to the transaction", kerr.TransactionAbortable, p.Index, p.TopicName)
		}
	}
	return t.stamp(step), nil
}
