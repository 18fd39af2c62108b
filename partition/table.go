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
	// byID has the partitions that are served, and inTransit those that are arriving or sealed.
	byID, inTransit map[ID]*Partition
	// sorted has them all.
	sorted, sealed []*Partition
	// metadataVersion is the highest that the shard has followed.
	metadataVersion uint64
	// reconciles counts the Reconcile commands applied, and so orders the tables of all replicas.
	reconciles uint64
}

func newTable() *table { return &table{byID: map[ID]*Partition{}, inTransit: map[ID]*Partition{}} }

func (t *table) clone() *table {
	return &table{byID: maps.Clone(t.byID), inTransit: maps.Clone(t.inTransit), metadataVersion: t.metadataVersion, reconciles: t.reconciles}
}

func (t *table) sort() {
	t.sorted = slices.AppendSeq(slices.Collect(maps.Values(t.byID)), maps.Values(t.inTransit))
	slices.SortFunc(t.sorted, func(a, b *Partition) int {
		return cmp.Or(bytes.Compare(a.id.Topic[:], b.id.Topic[:]), cmp.Compare(a.id.Index, b.id.Index))
	})
	for _, p := range t.sorted {
		if p.sealed {
			t.sealed = append(t.sealed, p)
		}
	}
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
	for _, d := range definitions {
		p := t.find(d.ID)
		if p != nil && (!d.Arriving || d.Stay == p.stay && !p.arriving) {
			// Only a forced recovery makes the metadata disagree here, and the records are worth more.
			d.Stay, d.Arriving = p.stay, false
		}
		if p == nil || *p.config.Load() != d.Config || p.stay != d.Stay || p.arriving != d.Arriving ||
			p.baseEpoch != d.BaseEpoch || p.leaving.Load() != d.Leaving {
			differing = append(differing, d.save())
		}
	}
	return differing
}

func (d *Definition) save() *partitionpb.Definition {
	return &partitionpb.Definition{
		Id: saveID(d.ID), TopicName: d.TopicName, BaseEpoch: d.BaseEpoch, Config: saveConfig(&d.Config),
		Stay: d.Stay, Arriving: d.Arriving, Leaving: d.Leaving,
	}
}
