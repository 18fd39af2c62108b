package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"splav/cluster/clusterpb"
	"splav/replication"
)

const (
	settleMethod = "cluster.settle"

	// settleTimeout bounds the wait for a committed change to be usable everywhere.
	// After it the request succeeds anyway, and clients get retriable errors.
	settleTimeout = 5 * time.Second
	// inSyncWait is short, because a replica may be far behind for a long time.
	inSyncWait = 500 * time.Millisecond
)

// change is ask for a change to topics, which a client will use as soon as it returns.
func (c *Cluster) change(ctx context.Context, request *clusterpb.Request) (*clusterpb.Reply, error) {
	reply, err := c.ask(ctx, request)
	if err == nil && !request.ValidateOnly {
		c.settle(ctx, &clusterpb.Settle{Index: reply.Index, Version: reply.Version, Shards: reply.Shards})
	}
	return reply, err
}

// settle waits until every reachable node has a change, and the leader of each
// of its shards has said that it has reconciled.
func (c *Cluster) settle(ctx context.Context, request *clusterpb.Settle) {
	ctx, cancel := c.bound(ctx, settleTimeout)
	defer cancel()
	for {
		changed := c.Changed()
		led := c.settleEverywhere(ctx, request)
		// What remains is a shard whose leadership moved while the nodes answered.
		request.Shards = slices.DeleteFunc(request.Shards, func(id uint32) bool {
			s := c.Image().shard(replication.GroupID(id))
			return slices.Contains(led, id) || s == nil || !c.canElect(*s)
		})
		if len(request.Shards) == 0 || !pause(ctx, changed, retryPause) {
			return
		}
	}
}

func (c *Cluster) settleEverywhere(ctx context.Context, request *clusterpb.Settle) (led []uint32) {
	nodes := c.host.Nodes()
	replies := make([]clusterpb.Settled, len(nodes))
	var calls sync.WaitGroup
	for i, member := range nodes {
		if c.host.Reachable(member.Node) {
			calls.Go(func() {
				// The change stands even if a node fails to answer; that node will catch up.
				_ = c.call(ctx, member.Node, settleMethod, request, &replies[i])
			})
		}
	}
	calls.Wait()
	for i := range replies {
		led = append(led, replies[i].Led...)
	}
	return led
}

// settleHere is one node's part of settle.
func (c *Cluster) settleHere(ctx context.Context, request *clusterpb.Settle) (*clusterpb.Settled, error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if err := c.awaitVersion(ctx, request.Index, request.Version); err != nil {
		return nil, err
	}
	// A shard that is retired meanwhile is no longer waited for.
	waits := func(test func(shard) bool) bool {
		image := c.Image()
		return slices.ContainsFunc(request.Shards, func(id uint32) bool {
			s := image.shard(replication.GroupID(id))
			return s != nil && test(*s)
		})
	}
	if request.Preferred {
		brief, cancel := context.WithTimeout(ctx, inSyncWait)
		defer cancel()
		c.await(brief, func() bool { return !waits(c.awaitsPreferred) })
	}
	c.await(ctx, func() bool {
		return !waits(func(s shard) bool { return c.awaitsLeader(s, request.Version) })
	})
	brief, cancel := context.WithTimeout(ctx, inSyncWait)
	defer cancel()
	c.await(brief, func() bool { return !waits(c.awaitsFollower) })

	reply := &clusterpb.Settled{}
	for _, id := range request.Shards {
		if s := c.Image().shard(replication.GroupID(id)); s != nil && c.leadsReconciled(*s, request.Version) {
			reply.Led = append(reply.Led, id)
		}
	}
	return reply, nil
}

func (c *Cluster) canElect(s shard) bool {
	return s.majority(func(m replication.Member) bool { return c.host.Reachable(m.Node) })
}

// awaitsLeader reports whether a shard could have a leader, and this node knows
// of none, or is the leader and has not reconciled a version.
func (c *Cluster) awaitsLeader(s shard, version uint64) bool {
	switch c.reachableLeader(c.host.Leadership(s.ID)) {
	case replication.NoLeader:
		return c.canElect(s)
	case c.self.ID:
		return !c.leadsReconciled(s, version)
	}
	return false
}

// awaitsFollower reports whether a shard has a reachable replica that is not in sync.
func (c *Cluster) awaitsFollower(s shard) bool {
	inSync := c.host.Leadership(s.ID).InSync
	return c.canElect(s) && slices.ContainsFunc(s.Founders, func(m replication.Member) bool {
		return c.host.Reachable(m.Node) && !slices.Contains(inSync, m.Node)
	})
}
