package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"splav/partition"
	"splav/replication"
)

// replica is this node's replica of a shard.
type replica struct {
	*partition.Shard
	reconciled atomic.Pointer[progress]
}

// replicas is read on every request, and changes only when a shard opens or ends.
type replicas struct {
	mu   sync.Mutex
	byID atomic.Pointer[map[replication.GroupID]*replica]
}

// replica is nil unless the shard is open on this node.
func (c *Cluster) replica(id replication.GroupID) *replica {
	if byID := c.replicas.byID.Load(); byID != nil {
		return (*byID)[id]
	}
	return nil
}

func (rs *replicas) set(id replication.GroupID, r *replica) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	next := map[replication.GroupID]*replica{}
	if byID := rs.byID.Load(); byID != nil {
		maps.Copy(next, *byID)
	}
	if next[id] = r; r == nil {
		delete(next, id)
	}
	rs.byID.Store(&next)
}

// openShards opens each shard that has a replica here, as soon as any Image has
// it. Even a stale one will do, and lets the replica vote.
func (c *Cluster) openShards() {
	// Each shard that this node has files of or has heard of, with the way to end it if it runs.
	known := map[replication.GroupID]context.CancelFunc{}
	for _, id := range c.host.Held() {
		known[id] = nil
	}
	var image *Image
	for c.await(c.running, func() bool { return c.Image() != image }) {
		image = c.Image()
		for _, s := range image.shards {
			if known[s.ID] != nil {
				continue
			}
			if known[s.ID] = nil; s.hasReplicaOn(c.self.ID) {
				ctx, end := context.WithCancel(c.running)
				known[s.ID] = end
				c.tasks.Go(func() { c.runShard(ctx, s.Spec) })
			}
		}
		for id, end := range known {
			if !image.retired(id) {
				continue
			}
			if delete(known, id); end != nil {
				end()
			} else {
				c.tasks.Go(func() { c.dropShard(id) })
			}
		}
	}
}

// runShard returns when the Cluster closes, or else the shard has been retired and is gone.
func (c *Cluster) runShard(ctx context.Context, spec replication.Spec) {
	defer c.dropShard(spec.ID)
	opened, err := c.store.Open(spec)
	for err != nil {
		if errors.Is(err, replication.ErrDropped) || !pause(ctx, nil, failurePause) {
			<-ctx.Done()
			return
		}
		c.logger.Error("Cannot open a shard", "shard", spec.ID, "cause", err)
		opened, err = c.store.Open(spec)
	}
	r := &replica{Shard: opened}
	r.reconciled.Store(&progress{})
	c.replicas.set(spec.ID, r)
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { c.keepMoving(ctx, r) })
	work.Go(func() { c.keepUnsealed(ctx, r) })
	c.keepReconciled(ctx, r)
}

func (c *Cluster) dropShard(id replication.GroupID) {
	for c.running.Err() == nil {
		c.replicas.set(id, nil)
		err := c.store.Drop(id)
		if err == nil || !pause(c.running, nil, failurePause) {
			return
		}
		c.logger.Error("Cannot remove an empty shard", "shard", id, "cause", err)
	}
}
