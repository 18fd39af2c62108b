package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/partition"
	"splav/replication"
)

const (
	// sealLimit is how long a source waits for the switch before it asks to serve again.
	// It doubles while that recurs, or a hand-over that needs longer would never end.
	sealLimit    = 2 * time.Second
	maxSealLimit = 32 * time.Second
	// unsealMemory is how long after an unseal the limit stays raised.
	unsealMemory = 2 * time.Minute
	// handOverWait is how long a refused request waits to learn where its partition went.
	handOverWait = 500 * time.Millisecond
)

// keepUnsealed gets partitions served again whose target failed during the hand-over.
func (c *Cluster) keepUnsealed(ctx context.Context, r *replica) {
	sealed := func() bool {
		_, leading := r.Term()
		return leading && len(r.Sealed(time.Now())) > 0
	}
	var patience sealPatience
	for c.await(ctx, sealed) && pause(ctx, nil, sealLimit/4) {
		now := time.Now()
		overdue := r.Sealed(now.Add(-patience.limit(now)))
		switch err := c.takeSteps(ctx, stepsOf(clusterpb.MoveRequest_Step_KIND_UNSEAL, overdue...)); {
		case err == nil && len(overdue) > 0:
			patience.ranOut(now)
		case err != nil && ctx.Err() == nil:
			c.logger.Warn("Partitions that were being handed over are offline until the metadata has a leader", "shard", r.ID(), "cause", err)
		}
	}
}

type sealPatience struct {
	raised time.Duration
	until  time.Time
}

func (p *sealPatience) limit(now time.Time) time.Duration {
	if now.Before(p.until) {
		return p.raised
	}
	return sealLimit
}

func (p *sealPatience) ranOut(now time.Time) {
	p.raised, p.until = min(2*p.limit(now), maxSealLimit), now.Add(unsealMemory)
}

// AfterHandOver returns where a partition is, once a hand-over that this node is part
// of has ended. Clients that are told the new leader at once skip their back-off.
func (c *Cluster) AfterHandOver(topic *Topic, index int32) *Topic {
	id := partition.ID{Topic: topic.ID, Index: index}
	for {
		changed := c.Changed()
		current := c.Image().TopicByID(topic.ID)
		if current == nil {
			return topic
		}
		var wait time.Duration
		for _, shard := range current.Partitions[index].shards() {
			if r := c.replica(shard); r != nil {
				if since, ok := r.HandingOver(id); ok {
					wait = max(wait, handOverWait-time.Since(since))
				}
			}
		}
		if wait <= 0 || !pause(c.running, changed, wait) {
			return current
		}
	}
}

// LocalAfterHandOver is Local for a write, which had better wait a moment than be refused.
func (c *Cluster) LocalAfterHandOver(topic *Topic, index int32) (*partition.Partition, error) {
	p, err := c.Local(topic, index)
	if err != nil && errors.Is(err, kerr.NotLeaderForPartition) {
		return c.Local(c.AfterHandOver(topic, index), index)
	}
	return p, err
}

// shards is the partition's own, and the one that it is moving to.
func (p Partition) shards() []replication.GroupID {
	if p.Target == nil {
		return []replication.GroupID{p.Shard}
	}
	return []replication.GroupID{p.Shard, p.Target.Shard}
}
