package cluster

import (
	"splav/cluster/clusterpb"
	"splav/replication"
)

// tombstoneLife is the least time for which a tombstone outlives the deletion in
// its shard. It is longer than a request is retried, so that a late attempt to
// create the topic still finds it.
const tombstoneLife = 2 * requestTimeout

// confirmDeletions lets the metadata drop the tombstones that this node has
// committed in their shards. From then on the version that a shard has recorded
// is what keeps a stale leader from bringing the topic back.
func (c *Cluster) confirmDeletions() {
	committed := map[replication.GroupID]uint64{} // as of the round before
	for pause(c.running, nil, tombstoneLife) {
		request := &clusterpb.Request{}
		for _, s := range c.Image().shards {
			if len(s.tombstones) > 0 && s.tombstones[0].version <= committed[s.ID] {
				request.Confirmations = append(request.Confirmations, &clusterpb.Confirmation{Shard: uint32(s.ID), Version: committed[s.ID]})
			}
			if r := c.replica(s.ID); r != nil {
				committed[s.ID] = r.reconciled.Load().version
			}
		}
		if len(request.Confirmations) > 0 {
			if _, err := c.ask(c.running, request); err != nil {
				c.logger.Debug("Tombstones stay until the next round", "cause", err)
			}
		}
	}
}
