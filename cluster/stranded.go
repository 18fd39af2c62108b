package cluster

import (
	"slices"

	"splav/cluster/clusterpb"
	"splav/partition"
	"splav/replication"
)

// restartStranded has the metadata leader start moves again whose target shard has lost
// the disks that it needs to elect a leader. Nobody else could: that leader runs the move.
func (c *Cluster) restartStranded() {
	var copies []partition.Copy
	due := func() bool {
		if _, leading := c.metadata.Term(); !leading {
			return false
		}
		copies = c.stranded(c.Image())
		return len(copies) > 0
	}
	for c.await(c.running, due) {
		// If this fails, the next round finds the same moves.
		_ = c.takeSteps(c.running, stepsOf(clusterpb.MoveRequest_Step_KIND_RESTART, copies...))
		if !pause(c.running, nil, failurePause) {
			return
		}
	}
}

// stranded spares a copy whose source has no leader, since it may be the last one.
func (c *Cluster) stranded(image *Image) (copies []partition.Copy) {
	isLed := func(id replication.GroupID) bool { return c.host.Leadership(id).Node != replication.NoLeader }
	var lost []replication.GroupID
	for _, s := range image.shards {
		if s.incoming > 0 && !isLed(s.ID) && !s.majority(c.circumstances(image).hasSameDisk) {
			lost = append(lost, s.ID)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	for _, topic := range image.movingTopics() {
		for index, p := range topic.Partitions {
			if t := p.Target; t != nil && slices.Contains(lost, t.Shard) && isLed(p.Shard) {
				copies = append(copies, partition.Copy{ID: partition.ID{Topic: topic.ID, Index: int32(index)}, Stay: t.stay, Attempt: t.attempt})
			}
		}
	}
	return copies
}
