package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/types/known/emptypb"

	"splav/cluster/clusterpb"
)

const quorumMethod = "cluster.quorum"

// Quorum asks the metadata leader for the state of its group.
func (c *Cluster) Quorum(ctx context.Context) (leader int32, quorum *clusterpb.Quorum, err error) {
	ctx, cancel := c.bound(ctx, 2*leaderWait)
	defer cancel()
	for {
		if leader, err = c.awaitMetadataLeader(ctx); err != nil {
			return leader, nil, err
		}
		changed, quorum := c.Changed(), &clusterpb.Quorum{}
		if err = c.call(ctx, leader, quorumMethod, &emptypb.Empty{}, quorum); err == nil {
			return leader, quorum, nil
		}
		if !pause(ctx, changed, retryPause) {
			return leader, nil, fmt.Errorf("%w: the metadata leader, node %d, did not answer: %s", kerr.RequestTimedOut, leader, err.Error())
		}
	}
}

func (c *Cluster) quorumHere(ctx context.Context, _ *emptypb.Empty) (*clusterpb.Quorum, error) {
	term, _ := c.metadata.Term()
	committed, err := c.metadata.Barrier(ctx)
	if err != nil {
		return nil, err
	}
	replicas, err := c.metadata.Replicas()
	quorum := &clusterpb.Quorum{Term: term, Committed: committed}
	for _, r := range replicas {
		quorum.Replicas = append(quorum.Replicas, &clusterpb.Quorum_Replica{
			Node: r.Node, Votes: r.Votes, Synced: r.Synced, HeardMs: unixMillis(r.HeardAt), CaughtUpMs: unixMillis(r.CaughtUpAt),
		})
	}
	slices.SortFunc(quorum.Replicas, func(a, b *clusterpb.Quorum_Replica) int { return cmp.Compare(a.Node, b.Node) })
	return quorum, err
}

func unixMillis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}
