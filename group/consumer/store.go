package consumer

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"splav/coordinator"
)

// A group is stored in Kafka's ConsumerGroup records. A key is the kind, the
// group id and, for a member's record, the member id. A value is a version and
// then fields in the protocol's flexible encoding, with {tagged} ones last.
//
//	3 Metadata                  epoch {hash of the topics}
//	5 MemberMetadata            instance id, rack, client id, host, topics, regex,
//	                            rebalance time-out, assignor {session time-out, protocols}
//	6 TargetAssignmentMetadata  epoch {time}
//	7 TargetAssignmentMember    [topic id, partitions]
//	8 CurrentMemberAssignment   epoch, previous epoch, state, and twice, for what is
//	                            assigned and revoked: [topic id, partitions {epochs}]
//
// Kafka also stores the topics that a regular expression matched. Here they are
// matched again at load, and the hash tells whether they changed.
const (
	epochKind           int16 = 3
	profileKind         int16 = 5
	assignmentEpochKind int16 = 6
	targetKind          int16 = 7
	holdingsKind        int16 = 8

	valueVersion = 0
	noTags       = 0
	present      = 1 // before a struct that may be null
)

func (g *Group) key(kind int16) []byte { return kbin.AppendString(kbin.AppendInt16(nil, kind), g.id) }

func (g *Group) memberKey(kind int16, m *member) []byte { return kbin.AppendString(g.key(kind), m.id) }

func newValue() []byte { return kbin.AppendInt16(make([]byte, 0, 128), valueVersion) }

// appendTag ends a struct with one tagged field. In these records it is always tag 0.
func appendTag(dst, field []byte) []byte {
	return append(kbin.AppendUvarint(append(dst, 1, 0), uint32(len(field))), field...)
}

func appendInt32s(dst []byte, numbers []int32) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(numbers))
	for _, number := range numbers {
		dst = kbin.AppendInt32(dst, number)
	}
	return dst
}

func (g *Group) storeEpoch(step *coordinator.Step) {
	step.Write(g.key(epochKind), appendTag(kbin.AppendInt32(newValue(), g.epoch), kbin.AppendInt64(nil, g.epochHash)))
}

func (g *Group) storeAssignmentEpoch(step *coordinator.Step) {
	millis := max(g.since.UnixMilli(), 0)
	step.Write(g.key(assignmentEpochKind), appendTag(kbin.AppendInt32(newValue(), g.assignmentEpoch), kbin.AppendInt64(nil, millis)))
}

func (g *Group) storeProfile(step *coordinator.Step, m *member) {
	value := kbin.AppendCompactNullableString(newValue(), orNil(m.instanceID))
	value = kbin.AppendCompactNullableString(value, orNil(m.rack))
	value = kbin.AppendCompactString(value, m.clientID)
	value = kbin.AppendCompactString(value, m.clientHost)
	value = kbin.AppendCompactArrayLen(value, len(m.subscription.names))
	for _, name := range m.subscription.names {
		value = kbin.AppendCompactString(value, name)
	}
	value = kbin.AppendCompactString(value, m.subscription.pattern.text)
	value = kbin.AppendInt32(value, int32(m.rebalanceTimeout.Milliseconds()))
	value = kbin.AppendCompactNullableString(value, orNil(m.assignor))
	if m.classic == nil {
		step.Write(g.memberKey(profileKind, m), append(value, noTags))
		return
	}
	field := kbin.AppendInt32([]byte{present}, int32(m.classic.sessionTimeout.Milliseconds()))
	field = kbin.AppendCompactArrayLen(field, len(m.classic.protocols))
	for _, offered := range m.classic.protocols {
		field = append(kbin.AppendCompactBytes(kbin.AppendCompactString(field, offered.Name), offered.Metadata), noTags)
	}
	step.Write(g.memberKey(profileKind, m), appendTag(value, append(field, noTags)))
}

func (g *Group) storeTarget(step *coordinator.Step, m *member) {
	topics := byTopic(m.target)
	value := kbin.AppendCompactArrayLen(newValue(), len(topics))
	for _, topic := range topics {
		value = append(appendInt32s(kbin.AppendUuid(value, topic.ID), topic.Partitions), noTags)
	}
	step.Write(g.memberKey(targetKind, m), append(value, noTags))
}

func (g *Group) storeHoldings(step *coordinator.Step, m *member) {
	value := kbin.AppendInt32(kbin.AppendInt32(newValue(), m.epoch), m.previousEpoch)
	value = kbin.AppendInt8(value, int8(m.progress))
	value = appendHoldings(appendHoldings(value, m.assigned), m.revoked)
	step.Write(g.memberKey(holdingsKind, m), append(value, noTags))
}

func appendHoldings(dst []byte, holdings []holding) []byte {
	topics := byTopic(partitionsOf(holdings))
	dst = kbin.AppendCompactArrayLen(dst, len(topics))
	for _, topic := range topics {
		epochs := make([]int32, len(topic.Partitions))
		for i := range epochs {
			epochs[i] = holdings[i].since
		}
		holdings = holdings[len(epochs):]
		dst = appendTag(appendInt32s(kbin.AppendUuid(dst, topic.ID), topic.Partitions), appendInt32s(nil, epochs))
	}
	return dst
}

// Erase yields the tombstones of a group that has no members.
func (g *Group) Erase(step *coordinator.Step) {
	step.Write(g.key(assignmentEpochKind), nil)
	step.Write(g.key(epochKind), nil)
}
