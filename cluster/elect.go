package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/types/known/emptypb"

	"splav/cluster/clusterpb"
	"splav/replication"
)

const handBackMethod = "cluster.hand-back"

// ElectPreferred moves partitions to their preferred leaders, each with all the
// others of its shard. It returns a result for each once every node knows of it.
func (c *Cluster) ElectPreferred(ctx context.Context, partitions []Partition) []error {
	errs := make([]error, len(partitions))
	moving := map[replication.GroupID]Partition{}
	for i, p := range partitions {
		switch l := c.Leadership(p); {
		case l.Leader == p.Replicas[0]:
			errs[i] = kerr.ElectionNotNeeded
		case l.Leader == replication.NoLeader || !slices.Contains(l.InSync, p.Replicas[0]):
			errs[i] = preferredUnavailable(p)
		default:
			moving[p.Shard] = p
		}
	}
	if len(moving) == 0 {
		return errs
	}
	c.handBack(ctx, moving)
	image := c.Image()
	settled := &clusterpb.Settle{Index: image.index, Version: image.version, Preferred: true}
	for id := range moving {
		settled.Shards = append(settled.Shards, uint32(id))
	}
	c.settle(ctx, settled)
	for i, p := range partitions {
		if errs[i] == nil && c.Leadership(p).Leader != p.Replicas[0] {
			errs[i] = preferredUnavailable(p)
		}
	}
	return errs
}

func preferredUnavailable(p Partition) error {
	return fmt.Errorf("%w: node %d is not in sync with a leader, or not ready to lead", kerr.PreferredLeaderNotAvailable, p.Replicas[0])
}

// handBack keeps asking, since a preferred leader may be in sync a moment before it is ready.
func (c *Cluster) handBack(ctx context.Context, moving map[replication.GroupID]Partition) {
	ctx, cancel := c.bound(ctx, leaderWait)
	defer cancel()
	for {
		changed := c.Changed()
		byLeader := map[int32][]uint32{}
		for id, p := range moving {
			if leader := c.Leadership(p).Leader; leader != p.Replicas[0] {
				byLeader[leader] = append(byLeader[leader], uint32(id))
			}
		}
		for leader, shards := range byLeader {
			if leader != replication.NoLeader {
				// The next round sees whether it worked.
				_ = c.call(ctx, leader, handBackMethod, &clusterpb.HandBack{Shards: shards}, &emptypb.Empty{})
			}
		}
		if len(byLeader) == 0 || !pause(ctx, changed, retryPause) {
			return
		}
	}
}

func (c *Cluster) handBackHere(_ context.Context, request *clusterpb.HandBack) (*emptypb.Empty, error) {
	for _, id := range request.Shards {
		c.host.HandBack(replication.GroupID(id))
	}
	return &emptypb.Empty{}, nil
}

// awaitsPreferred reports whether this node has yet to hear that a shard is led by its preferred leader.
func (c *Cluster) awaitsPreferred(s shard) bool {
	return c.host.Leadership(s.ID).Node != s.Founders[0].Node
}
