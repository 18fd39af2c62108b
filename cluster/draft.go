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
	for _, s := range change.Founded {
		d.shards = append(d.shards, decodeShard(s))
	}
	for _, record := range change.Topics {
		topic := decodeTopic(record)
		d.putTopic(topic)
		for _, p := range topic.Partitions {
			d.shard(p.Shard).version = d.version
		}
	}
	for _, record := range change.Configs {
		d.alterConfigs(record)
	}
	if change.Table != nil {
		d.putTable(change.Table)
	}
	for _, id := range change.DeletedTopics {
		d.deleteTopic(idFrom(id))
	}
	for _, confirmation := range change.Confirmations {
		d.dropTombstones(d.shard(replication.GroupID(confirmation.Shard)), confirmation.Version)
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

func (d *draft) putTopic(topic *Topic) {
	d.removeTopic(topic.ID)
	d.byName[topic.Name], d.byID[topic.ID] = topic, topic
	for _, p := range topic.Partitions {
		d.shard(p.Shard).partitions++
	}
}

// removeTopic returns the partitions that the topic had.
func (d *draft) removeTopic(id [16]byte) []Partition {
	if !d.ownsTopics {
		d.byName, d.byID, d.ownsTopics = maps.Clone(d.byName), maps.Clone(d.byID), true
	}
	topic := d.byID[id]
	if topic == nil {
		return nil
	}
	delete(d.byName, topic.Name)
	delete(d.byID, id)
	for _, p := range topic.Partitions {
		d.shard(p.Shard).partitions--
	}
	return topic.Partitions
}

func (d *draft) deleteTopic(id [16]byte) {
	for _, p := range d.removeTopic(id) {
		s := d.shard(p.Shard)
		s.version = d.version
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
