package partition

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"splav/partition/partitionpb"
)

// table is the set of a shard's partitions. Once published it never changes, so
// readers need no lock.
type table struct {
	byID   map[ID]*Partition
	sorted []*Partition
	// metadataVersion is the highest that the shard has followed.
	metadataVersion uint64
	// reconciles counts the Reconcile commands applied, and so orders the tables of all replicas.
	reconciles uint64
}

func newTable() *table { return &table{byID: map[ID]*Partition{}} }

func (t *table) clone() *table {
	return &table{byID: maps.Clone(t.byID), metadataVersion: t.metadataVersion, reconciles: t.reconciles}
}

func (t *table) sort() {
	t.sorted = slices.SortedFunc(maps.Values(t.byID), func(a, b *Partition) int {
		return cmp.Or(bytes.Compare(a.id.Topic[:], b.id.Topic[:]), cmp.Compare(a.id.Index, b.id.Index))
	})
}

// unrecorded returns the deletions that would change something. One of a topic
// that the shard never held still raises the version, to shut out a stale creation.
func (t *table) unrecorded(version uint64, deleted [][16]byte) (topics [][]byte) {
	for _, topic := range deleted {
		_, held := slices.BinarySearchFunc(t.sorted, topic, func(p *Partition, topic [16]byte) int {
			return bytes.Compare(p.id.Topic[:], topic[:])
		})
		if held || version > t.metadataVersion {
			topics = append(topics, topic[:])
		}
	}
	return topics
}

// differing returns the definitions that would change something.
func (t *table) differing(definitions []Definition) (differing []*partitionpb.Definition) {
	for i := range definitions {
		d := &definitions[i]
		if p := t.byID[d.ID]; p == nil || *p.config.Load() != d.Config {
			differing = append(differing, d.save())
		}
	}
	return differing
}

func (d *Definition) save() *partitionpb.Definition {
	return &partitionpb.Definition{Id: saveID(d.ID), TopicName: d.TopicName, BaseEpoch: d.BaseEpoch, Config: saveConfig(&d.Config)}
}
