package cluster

import (
	"slices"

	"splav/cluster/clusterpb"
	"splav/replication"
)

// spent reports whether a shard can go. Its tombstones are worth a wait, since
// they recognise late requests, unless that would hold up a node's departure.
func (i *Image) spent(s shard) bool {
	return s.partitions+s.incoming == 0 && (len(s.tombstones) == 0 || slices.ContainsFunc(s.Founders, func(m replication.Member) bool {
		node, _ := i.Node(m.Node)
		return node.Draining
	}))
}

// retired reports whether the image proves that a shard has ended. One that is
// newer than the image has not, nor has one that a forced recovery forgot.
func (i *Image) retired(id replication.GroupID) bool {
	return id != metadataGroup && i.shard(id) == nil && slices.ContainsFunc(i.lastShards, func(last replication.GroupID) bool {
		return incarnationOf(last) == incarnationOf(id) && id <= last
	})
}

// retireShards has the metadata leader remove empty shards. It needs none of their replicas.
func (c *Cluster) retireShards() {
	var seen *Image
	due := func() bool {
		image := c.Image()
		if _, leading := c.metadata.Term(); !leading || image == seen {
			return false
		}
		seen = image
		return slices.ContainsFunc(image.shards, image.spent)
	}
	for c.running.Err() == nil && c.await(c.running, due) {
		if _, err := c.ask(c.running, &clusterpb.Request{Moves: &clusterpb.MoveRequest{Retire: true}}); err != nil {
			seen = nil
			pause(c.running, nil, failurePause)
		}
	}
}

func (p *planner) retireShards() {
	for _, s := range p.image.shards {
		if p.image.spent(s) {
			p.change.Retired = append(p.change.Retired, uint32(s.ID))
		}
	}
}

func (d *draft) found(s shard) {
	d.shards = append(d.shards, s)
	d.noteFounded(s.ID)
}

func (d *draft) noteFounded(id replication.GroupID) {
	others := slices.DeleteFunc(slices.Clone(d.lastShards), func(last replication.GroupID) bool { return incarnationOf(last) == incarnationOf(id) })
	d.lastShards = append(others, id)
}

func (d *draft) retire(id replication.GroupID) {
	d.dropTombstones(d.shard(id), d.version)
	d.shards = slices.DeleteFunc(d.shards, func(s shard) bool { return s.ID == id })
}
