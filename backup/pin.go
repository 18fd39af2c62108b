package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"splav/cluster"
	"splav/partition"
	"splav/partition/partitionpb"
	"splav/replication"
)

// maxPinnedBytes bounds the producer, epoch and queue state of all partitions, which
// stays in memory while their records are read.
const maxPinnedBytes = 1 << 30

// pinned is one partition as the backup has it.
type pinned struct {
	partition.Cursor
	topic    *cluster.Topic
	snapshot *partitionpb.Snapshot
}

// cut is a backup's point in time.
type cut struct {
	Service
	hold uint64

	image     *cluster.Image
	taken     time.Time
	byReplica map[partition.Replica][]*pinned
	bytes     atomic.Int64
}

// stage orders the pinning, so that whatever one partition refers to is in the
// backup too: the records before a committed offset, and the schema of a record.
func stage(topic *cluster.Topic) int {
	switch topic.Name {
	case cluster.TransactionsTopic:
		return -1 // left out, which fences every transactional producer
	case cluster.OffsetsTopic:
		return 0
	case cluster.SchemasTopic:
		return 2
	}
	return 1
}

const stages = 3

// holdNodes keeps the nodes' logs as they are until release is called.
func (s Service) holdNodes(ctx context.Context) (c *cut, release func()) {
	c = &cut{Service: s, hold: rand.Uint64() | 1}
	ctx, stop := context.WithCancel(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for ticker := time.NewTicker(partition.HoldLease / 6); ; {
			select {
			case <-ticker.C:
				_ = c.brief(ctx, c.Cluster.Brokers(), partitionpb.HoldStep_HOLD_STEP_RENEW) // a read tells if it matters
			case <-ctx.Done():
				ticker.Stop()
				return
			}
		}
	})
	return c, func() {
		stop()
		renewals.Wait()
		_ = c.brief(ctx, c.Cluster.Brokers(), partitionpb.HoldStep_HOLD_STEP_END) // or else the lease runs out
	}
}

func (c *cut) step(ctx context.Context, nodes []cluster.Node, step partitionpb.HoldStep) error {
	var calls errgroup.Group
	for _, node := range nodes {
		calls.Go(func() error { return c.Store.StepHold(ctx, node.ID, c.hold, step) })
	}
	return calls.Wait()
}

// brief is a step that is taken even when the backup has been called off.
func (c *cut) brief(ctx context.Context, nodes []cluster.Node, step partitionpb.HoldStep) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), partition.FreezeLimit)
	defer cancel()
	return c.step(ctx, nodes, step)
}

// pin is one attempt. Commits and the settling of jobs wait while it runs; other writes go on.
func (c *cut) pin(ctx context.Context) (err error) {
	nodes := c.Cluster.Brokers()
	if err := c.step(ctx, nodes, partitionpb.HoldStep_HOLD_STEP_BEGIN); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.brief(ctx, nodes, partitionpb.HoldStep_HOLD_STEP_THAW)) }()
	ctx, cancel := context.WithTimeout(ctx, partition.FreezeLimit)
	defer cancel()
	if err := c.step(ctx, nodes, partitionpb.HoldStep_HOLD_STEP_FREEZE); err != nil {
		return err
	}
	c.byReplica, c.taken = map[partition.Replica][]*pinned{}, time.Now()
	c.bytes.Store(0)
	err = c.Transactions.WhileHeld(ctx, c.hold, func() error {
		for now := range stages {
			if err := c.pinStage(ctx, now); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		c.image, err = c.Cluster.Current(ctx)
	}
	return err
}

func (c *cut) pinStage(ctx context.Context, now int) error {
	image, err := c.Cluster.Current(ctx)
	if err != nil {
		return err
	}
	byLeader := map[partition.Replica][]*pinned{}
	for _, topic := range slices.DeleteFunc(image.Topics(), func(t *cluster.Topic) bool { return stage(t) != now }) {
		if topic.Restoring() {
			return errors.New("a restore is under way")
		}
		for index, p := range topic.Partitions {
			leader := c.leaderOf(p)
			if leader.Node == replication.NoLeader {
				return fmt.Errorf("%s-%d has no leader", topic.Name, index)
			}
			byLeader[leader] = append(byLeader[leader], &pinned{Cursor: partition.Cursor{ID: partition.ID{Topic: topic.ID, Index: int32(index)}}, topic: topic})
		}
	}
	var calls errgroup.Group
	for leader, partitions := range byLeader {
		c.byReplica[leader] = append(c.byReplica[leader], partitions...)
		calls.Go(func() error { return c.pinAt(ctx, leader, partitions) })
	}
	return calls.Wait()
}

func (c *cut) pinAt(ctx context.Context, leader partition.Replica, partitions []*pinned) error {
	for len(partitions) > 0 {
		snapshots, err := c.Store.Pin(ctx, leader, c.hold, cursors(partitions))
		if err != nil {
			return err
		}
		for i, snapshot := range snapshots {
			if partitions[i].snapshot = snapshot; len(snapshot.State) == 0 {
				return fmt.Errorf("%s-%d is being created, moved or deleted", partitions[i].topic.Name, partitions[i].Index)
			}
			if c.bytes.Add(int64(len(snapshot.State))) > maxPinnedBytes {
				return fmt.Errorf("the partitions' producer and queue state is larger than %d bytes", maxPinnedBytes)
			}
		}
		partitions = partitions[len(snapshots):]
	}
	return nil
}

// cursors lists as many as one call takes.
func cursors(partitions []*pinned) []partition.Cursor {
	listed := make([]partition.Cursor, min(len(partitions), partition.MaxTransitPartitions))
	for i := range listed {
		listed[i] = partitions[i].Cursor
	}
	return listed
}
