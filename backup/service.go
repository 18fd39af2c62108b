package backup

import (
	"context"
	"time"

	"splav/cluster"
	"splav/partition"
	"splav/txn"
)

const (
	// patience is how long a step is repeated while leaders change.
	patience   = 30 * time.Second
	retryPause = 200 * time.Millisecond
)

// Service takes and restores backups through one node. It keeps nothing between calls.
type Service struct {
	Cluster      *cluster.Cluster
	Store        *partition.Store
	Transactions *txn.Coordinator
}

// persist repeats a step until it succeeds or patience runs out.
func persist(ctx context.Context, step func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := step()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return err
		}
	}
}

func (s Service) leaderOf(p cluster.Partition) partition.Replica {
	return partition.Replica{Node: s.Cluster.Leadership(p).Leader, Shard: p.Shard}
}
