package share

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/coordinator"
)

// A group is stored in three of Kafka's ShareGroup records. A key is the kind,
// the group id and, for a member's record, the member id. A value is a version
// and then fields in the protocol's flexible encoding.
//
//	10 MemberMetadata          rack, client id, host, [topic]
//	11 Metadata                epoch, a hash that is always 0 here
//	15 StatePartitionMetadata  [], [topic id, name, [partition]], []
//
// Kafka also stores assignments. Here they follow from the subscriptions, and
// so do the partitions of a topic, whose list stays empty.
const (
	memberKind int16 = 10
	epochKind  int16 = 11
	topicsKind int16 = 15

	valueVersion = 0
	noTags       = 0
)

func (g *Group) key(kind int16) []byte { return kbin.AppendString(kbin.AppendInt16(nil, kind), g.id) }

func (g *Group) memberKey(id string) []byte { return kbin.AppendString(g.key(memberKind), id) }

func newValue() []byte { return kbin.AppendInt16(make([]byte, 0, 128), valueVersion) }

func (g *Group) storeEpoch(step *coordinator.Step) {
	step.Write(g.key(epochKind), append(kbin.AppendInt64(kbin.AppendInt32(newValue(), g.epoch), 0), noTags))
}

func (g *Group) storeMember(step *coordinator.Step, m *member) {
	var rack *string
	if m.rack != "" {
		rack = &m.rack
	}
	value := kbin.AppendCompactNullableString(newValue(), rack)
	value = kbin.AppendCompactString(kbin.AppendCompactString(value, m.clientID), m.clientHost)
	value = kbin.AppendCompactArrayLen(value, len(m.subscription))
	for _, name := range m.subscription {
		value = kbin.AppendCompactString(value, name)
	}
	step.Write(g.memberKey(m.id), append(value, noTags))
}

func (g *Group) storeTopics(step *coordinator.Step) {
	topics := g.liveTopics()
	value := kbin.AppendCompactArrayLen(kbin.AppendCompactArrayLen(newValue(), 0), len(topics))
	for _, topic := range topics {
		value = kbin.AppendCompactString(kbin.AppendUuid(value, topic.ID), topic.Name)
		value = append(kbin.AppendCompactArrayLen(value, 0), noTags)
	}
	step.Write(g.key(topicsKind), append(kbin.AppendCompactArrayLen(value, 0), noTags))
}

// Erase yields the tombstones of a group that has no members.
func (g *Group) Erase(step *coordinator.Step) {
	step.Write(g.key(topicsKind), nil)
	step.Write(g.key(epochKind), nil)
}

// Key is the key of one of a share group's records.
type Key struct {
	Group  string
	kind   int16
	member string
}

// ParseKey reads a key. It reports false for a kind of record that is not a share group's.
func ParseKey(data []byte) (Key, bool, error) {
	r := kbin.Reader{Src: data}
	key := Key{kind: r.Int16()}
	switch key.kind {
	case epochKind, topicsKind:
		key.Group = r.String()
	case memberKind:
		key.Group, key.member = r.String(), r.String()
	default:
		return Key{}, false, nil
	}
	return key, true, r.Complete()
}

// OfGroup tells whether this is the record whose tombstone ends the group.
func (k Key) OfGroup() bool { return k.kind == epochKind }

// Replay applies a record, or a tombstone if value is nil. Compaction leaves the
// kinds in any order, so none depends on another. Call Resume after the last.
func (g *Group) Replay(key Key, value []byte) error {
	if m := g.members[key.member]; m != nil && key.kind == memberKind {
		g.forget(m)
	}
	if key.kind == topicsKind {
		clear(g.topics)
	}
	if value == nil {
		return nil
	}
	r := &kbin.Reader{Src: value}
	if version := r.Int16(); version != valueVersion {
		return fmt.Errorf("its version %d is unknown to this release", version)
	}
	switch key.kind {
	case epochKind:
		g.epoch, _ = r.Int32(), r.Int64()
	case memberKind:
		m := readMember(r, key.member)
		g.members[m.id] = m
		g.memberBytes += m.bytes()
	case topicsKind:
		g.readTopics(r) // being initialized
		g.readTopics(r)
		for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- { // being deleted
			_, _ = r.Uuid(), r.CompactString()
			skipTags(r)
		}
	}
	skipTags(r)
	return r.Complete()
}

func readMember(r *kbin.Reader, id string) *member {
	m := &member{id: id}
	if rack := r.CompactNullableString(); rack != nil {
		m.rack = *rack
	}
	m.clientID, m.clientHost = r.CompactString(), r.CompactString()
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		m.subscription = append(m.subscription, r.CompactString())
	}
	return m
}

func (g *Group) readTopics(r *kbin.Reader) {
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		topic := Topic{ID: r.Uuid(), Name: r.CompactString()}
		r.Span(4 * max(int(r.CompactArrayLen()), 0))
		skipTags(r)
		g.topics[topic.ID] = topic
	}
}

func skipTags(r *kbin.Reader) {
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}
