package cluster

import (
	"maps"
	"slices"

	"splav/cluster/clusterpb"
	"splav/replication"
)

// draft is the next Image while changes are applied to it. It shares all that
// they do not touch with the one before.
type draft struct {
	Image
	ownsTopics, ownsConfigs bool
}

func (i *Image) edit() *draft {
	d := &draft{Image: *i}
	d.nodes, d.shards = slices.Clone(i.nodes), slices.Clone(i.shards)
	return d
}

// apply makes a change, unless it was planned on another version.
func (d *draft) apply(change *clusterpb.Change) bool {
	if change.Base != d.version {
		return false
	}
	d.version = change.Version
	if change.Version > change.Base+1 {
		// Shards may have seen versions that the forced recovery lost.
		for i := range d.shards {
			d.shards[i].version = d.version
		}
	}
	for _, node := range change.Nodes {
		d.putNode(decodeNode(node))
	}
	d.adoptMembership(change.Membership)
	for _, s := range change.Founded {
		d.found(decodeShard(s))
	}
	for _, record := range change.Topics {
		topic := decodeTopic(record)
		d.unsettle(d.byID[topic.ID])
		d.putTopic(topic)
		d.unsettle(topic)
	}
	for _, record := range change.Configs {
		d.alterConfigs(record)
	}
	if change.Lineage != nil {
		d.lineage = change.Lineage
	}
	for _, table := range change.Restored {
		d.putTable(table)
	}
	if change.Table != nil {
		d.putTable(change.Table)
	}
	for _, id := range change.DeletedTopics {
		d.deleteTopic(idFrom(id))
	}
	for _, confirmation := range change.Confirmations {
		if s := d.shard(replication.GroupID(confirmation.Shard)); s != nil {
			d.dropTombstones(s, confirmation.Version)
		}
	}
	for _, id := range change.Retired {
		d.retire(replication.GroupID(id))
	}
	d.nextProducerID = max(d.nextProducerID, change.NextProducerId)
	return true
}

func (d *draft) putNode(node Node) {
	if at, found := d.findNode(node.ID); found {
		d.nodes[at] = node
	} else {
		d.nodes = slices.Insert(d.nodes, at, node)
	}
}

// unsettle has the shards of a topic, which may be nil, reconcile.
func (d *draft) unsettle(topic *Topic) {
	if topic == nil {
		return
	}
	for _, p := range topic.Partitions {
		d.shard(p.Shard).version = d.version
		if p.Target != nil {
			d.shard(p.Target.Shard).version = d.version
		}
	}
}

func (d *draft) putTopic(topic *Topic) {
	d.removeTopic(topic.ID)
	d.byName[topic.Name], d.byID[topic.ID] = topic, topic
	d.count(topic, 1)
}

func (d *draft) removeTopic(id [16]byte) {
	if !d.ownsTopics {
		d.byName, d.byID, d.ownsTopics = maps.Clone(d.byName), maps.Clone(d.byID), true
	}
	if topic := d.byID[id]; topic != nil {
		if d.byName[topic.Name] == topic { // else a restore has just replaced it
			delete(d.byName, topic.Name)
		}
		delete(d.byID, id)
		d.count(topic, -1)
	}
}

func (d *draft) count(topic *Topic, by int) {
	for _, p := range topic.Partitions {
		d.shard(p.Shard).partitions += by
		if p.Target != nil {
			d.shard(p.Target.Shard).incoming += by
		}
	}
}

// deleteTopic needs no tombstone for a copy in transit, which its shard drops by itself.
func (d *draft) deleteTopic(id [16]byte) {
	topic := d.byID[id]
	d.removeTopic(id)
	d.unsettle(topic)
	if topic == nil || topic.restoring {
		return
	}
	for _, p := range topic.Partitions {
		s := d.shard(p.Shard)
		if n := len(s.tombstones); n == 0 || s.tombstones[n-1].topic != id {
			// Older images share the array, but do not look past their own length.
			s.tombstones = append(s.tombstones, tombstone{topic: id, version: d.version})
		}
	}
}

func (d *draft) dropTombstones(s *shard, through uint64) {
	kept := s.tombstones
	for len(kept) > 0 && kept[0].version <= through {
		d.forgotten = max(d.forgotten, kept[0].version)
		kept = kept[1:]
	}
	s.tombstones = append([]tombstone(nil), kept...)
}
