package group

import (
	"strings"

	"splav/coordinator"
)

// What an offset and a topic's first offset take in memory beyond their strings.
const (
	offsetOverheadBytes = 128
	topicOverheadBytes  = 768
)

// offset is what a record stores for one partition.
type offset struct {
	// topicID keeps a topic from inheriting the offsets of an earlier one of its name.
	topicID     [16]byte
	position    int64
	leaderEpoch int32
	metadata    string
	committedMs int64
	expiresMs   int64 // 0 unless the client chose its own retention
}

type topicOffsets struct {
	name       string
	partitions map[int32]offset
}

func (g *group) offset(topic string, partition int32) (offset, bool) {
	if offsets := g.offsets[topic]; offsets != nil {
		stored, ok := offsets.partitions[partition]
		return stored, ok
	}
	return offset{}, false
}

// growth is how many bytes putOffset would add.
func (g *group) growth(topic string, partition int32, metadata string) int {
	offsets := g.offsets[topic]
	if offsets == nil {
		return topicOverheadBytes + len(topic) + offsetOverheadBytes + len(metadata)
	}
	if old, ok := offsets.partitions[partition]; ok {
		return len(metadata) - len(old.metadata)
	}
	return offsetOverheadBytes + len(metadata)
}

// putOffset and removeOffset are all that changes offsets, live and in replay.
// putOffset copies the strings it keeps.
func (t *table) putOffset(g *group, topic string, partition int32, value offset) {
	g.offsetBytes += g.growth(topic, partition, value.metadata)
	offsets := g.offsets[topic]
	if offsets == nil {
		if g.offsets == nil {
			g.offsets = map[string]*topicOffsets{}
		}
		offsets = &topicOffsets{name: strings.Clone(topic), partitions: map[int32]offset{}}
		g.offsets[offsets.name] = offsets
	}
	old, replaced := offsets.partitions[partition]
	if !replaced || old.topicID != value.topicID {
		t.topics[value.topicID]++
		if replaced {
			t.releaseTopic(old.topicID)
		}
	}
	if value.metadata == old.metadata {
		value.metadata = old.metadata
	} else {
		value.metadata = strings.Clone(value.metadata)
	}
	offsets.partitions[partition] = value
}

func (t *table) removeOffset(g *group, topic string, partition int32) {
	old, ok := g.offset(topic, partition)
	if !ok {
		return
	}
	t.releaseTopic(old.topicID)
	g.offsetBytes -= offsetOverheadBytes + len(old.metadata)
	partitions := g.offsets[topic].partitions
	if delete(partitions, partition); len(partitions) == 0 {
		delete(g.offsets, topic)
		g.offsetBytes -= topicOverheadBytes + len(topic)
	}
}

func (t *table) releaseTopic(id [16]byte) {
	if t.topics[id]--; t.topics[id] == 0 {
		delete(t.topics, id)
	}
}

// storeOffset and dropOffset change an offset and yield its record.
func (t *table) storeOffset(step *coordinator.Step, g *group, topic string, partition int32, value offset) {
	t.writeOffset(step, g.id, topic, partition, value)
	t.putOffset(g, topic, partition, value)
	t.stage.overtake(slot{g.id, topic, partition}, t.stage.order)
}

func (t *table) dropOffset(step *coordinator.Step, g *group, topic string, partition int32) {
	t.key = appendOffsetKey(t.key[:0], g.id, topic, partition)
	step.Write(t.key, nil)
	t.removeOffset(g, topic, partition)
	t.unstage(slot{g.id, topic, partition}, func(*staged) bool { return true })
}

func (t *table) writeOffset(step *coordinator.Step, group, topic string, partition int32, value offset) {
	t.key, t.value = appendOffsetKey(t.key[:0], group, topic, partition), appendOffsetValue(t.value[:0], value)
	step.Write(t.key, t.value)
}

// dropOffsets drops the group's offsets that match, and counts them.
func (t *table) dropOffsets(step *coordinator.Step, g *group, match func(topic string, partition int32, value offset) bool) int {
	dropped := 0
	for topic, offsets := range g.offsets {
		for partition, value := range offsets.partitions {
			if match(topic, partition, value) {
				t.dropOffset(step, g, topic, partition)
				dropped++
			}
		}
	}
	return dropped
}
