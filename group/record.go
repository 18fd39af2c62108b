package group

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/classic"
	"splav/group/share"
)

// An offset's record is Kafka's OffsetCommitKey and OffsetCommitValue. The
// first two bytes of a key say what kind of record it is.
const (
	legacyOffsetKeyVersion = 0
	offsetKeyVersion       = 1
	offsetValueVersion     = 4
	// expiryTag carries a retention that the client chose. Kafka writes such an
	// offset in version 1, which has no room for the topic id; its readers skip this tag.
	expiryTag = 10000
)

func appendOffsetKey(dst []byte, group, topic string, partition int32) []byte {
	key := kmsg.OffsetCommitKey{Version: offsetKeyVersion, Group: group, Topic: topic, Partition: partition}
	return key.AppendTo(dst)
}

func appendOffsetValue(dst []byte, o offset) []byte {
	value := kmsg.OffsetCommitValue{
		Version:         offsetValueVersion,
		Offset:          o.position,
		LeaderEpoch:     o.leaderEpoch,
		Metadata:        o.metadata,
		CommitTimestamp: o.committedMs,
		TopicID:         o.topicID,
	}
	if o.expiresMs != 0 {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.expiresMs)))
	}
	return value.AppendTo(dst)
}

// decodeOffsetValue returns an offset whose metadata shares data's memory.
func decodeOffsetValue(data []byte) (offset, error) {
	var value kmsg.OffsetCommitValue
	if err := value.UnsafeReadFrom(data); err != nil {
		return offset{}, err
	}
	if value.Version < 0 || value.Version > offsetValueVersion {
		return offset{}, fmt.Errorf("its version %d is unknown to this release", value.Version)
	}
	o := offset{value.TopicID, value.Offset, value.LeaderEpoch, value.Metadata, value.CommitTimestamp, max(value.ExpireTimestamp, 0)}
	if value.Version < 3 {
		o.leaderEpoch = NoOffset
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == expiryTag && len(field) == 8 {
			o.expiresMs = int64(binary.BigEndian.Uint64(field))
		}
	})
	return o, nil
}

// replay skips kinds of record that it does not know, as Kafka does. They
// belong to other kinds of group, and stay in the log.
func (t *table) replay(key, value []byte) error {
	if len(key) < 2 {
		return errors.New("the key has no version")
	}
	switch binary.BigEndian.Uint16(key) {
	case legacyOffsetKeyVersion, offsetKeyVersion:
		return t.replayOffset(key, value)
	case classic.KeyVersion:
		return t.replayClassic(key, value)
	}
	if key, known, err := share.ParseKey(key); err != nil {
		return err
	} else if known {
		return t.replayShare(key, value)
	}
	return t.replayConsumer(key, value)
}

func (t *table) replayOffset(rawKey, rawValue []byte) error {
	var key kmsg.OffsetCommitKey
	if err := key.UnsafeReadFrom(rawKey); err != nil {
		return err
	}
	at := slot{key.Group, key.Topic, key.Partition}
	if rawValue == nil {
		t.unstage(at, func(*staged) bool { return true })
		if g := t.groups[key.Group]; g != nil {
			t.removeOffset(g, key.Topic, key.Partition)
			t.forgetIfBlank(g)
		}
		return nil
	}
	value, err := decodeOffsetValue(rawValue)
	if err == nil {
		t.putOffset(t.ensure(key.Group), key.Topic, key.Partition, value)
		t.stage.overtake(at, t.stage.order)
	}
	return err
}

func (t *table) replayClassic(rawKey, rawValue []byte) error {
	var key kmsg.GroupMetadataKey
	if err := key.ReadFrom(rawKey); err != nil {
		return err
	}
	membership := classic.New(key.Group, &t.config.classic)
	if rawValue != nil {
		var err error
		if membership, err = classic.Restore(key.Group, &t.config.classic, rawValue); err != nil {
			return err
		}
	}
	g := t.ensure(key.Group)
	g.classic = membership
	t.forgetIfBlank(g)
	return nil
}

// forgetIfBlank makes what is loaded the same however far compaction has come.
func (t *table) forgetIfBlank(g *group) {
	if len(g.offsets) == 0 && g.consumer == nil && g.share == nil && g.classic.ProtocolType() == "" && g.classic.Idle() {
		t.forget(g)
	}
}
