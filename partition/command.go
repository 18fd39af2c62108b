package partition

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"splav/log"
	"splav/partition/partitionpb"
	"splav/protocol"
	"splav/queue/ledger"
)

// An entry of a shard's log is
//
//	+------------------+---------------------+----------------------------+
//	| header length: 4 | partitionpb.Command | a record batch per append  |
//	+------------------+---------------------+----------------------------+
//
// The batches are as the clients sent them. The header is written and read field
// by field, because the generated code would allocate for every append.
const headerLengthBytes = 4

// Field numbers of partitionpb.Command and partitionpb.Target.
const (
	commandTime        protowire.Number = 1
	commandAppends     protowire.Number = 2
	commandChange      protowire.Number = 3
	commandLeaderEpoch protowire.Number = 4

	targetTopic            protowire.Number = 1
	targetIndex            protowire.Number = 2
	targetFollows          protowire.Number = 3
	targetCoordinatorEpoch protowire.Number = 4
	targetSerial           protowire.Number = 5
	targetBumped           protowire.Number = 6
	targetScheduled        protowire.Number = 16
	targetToken            protowire.Number = 17
	targetTokenSerial      protowire.Number = 18
	targetTokenPartitions  protowire.Number = 19
)

// maxTargetBytes is the most that one append adds to a header.
const maxTargetBytes = 2 + 18 + 11 + 2 + 11 + 11 + 2 + 3 + 19 + 12

var errBadCommand = errors.New("a command of the shard's log is malformed, or from a later release")

type target struct {
	id      ID
	follows bool
	batch   protocol.Batch
	stamp   Stamp
	bumped  bool
	jobs    ledger.Tag
	origin  log.Origin
}

// command is an entry's content. Its batches alias the entry.
type command struct {
	timeMs      int64
	leaderEpoch int32 // NoEpoch unless the command is fenced
	appends     []target
	change      *partitionpb.Change
}

// appendHeader writes to an empty buffer what goes before the batches.
func (c *command) appendHeader(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, 0)
	b = appendNumber(b, commandTime, uint64(c.timeMs))
	for i := range c.appends {
		t := &c.appends[i]
		b = append(protowire.AppendTag(b, commandAppends, protowire.BytesType), 0)
		start := len(b)
		if i == 0 || t.id.Topic != c.appends[i-1].id.Topic {
			b = protowire.AppendBytes(protowire.AppendTag(b, targetTopic, protowire.BytesType), t.id.Topic[:])
		}
		b = appendNumber(b, targetIndex, uint64(t.id.Index))
		if t.follows {
			b = appendNumber(b, targetFollows, 1)
		}
		if t.stamp != (Stamp{}) {
			b = appendNumber(b, targetCoordinatorEpoch, uint64(t.stamp.CoordinatorEpoch))
			b = appendNumber(b, targetSerial, uint64(t.stamp.Serial))
		}
		if t.bumped {
			b = appendNumber(b, targetBumped, 1)
		}
		if t.jobs.Scheduled {
			b = appendNumber(b, targetScheduled, 1)
		}
		if t.jobs.Token != (ledger.Token{}) {
			b = protowire.AppendBytes(protowire.AppendTag(b, targetToken, protowire.BytesType), t.jobs.Token[:])
			b = appendNumber(b, targetTokenSerial, uint64(t.jobs.Serial))
			b = appendNumber(b, targetTokenPartitions, uint64(t.jobs.Partitions))
		}
		b[start-1] = byte(len(b) - start) // below 128, so a varint of one byte
	}
	if c.leaderEpoch != NoEpoch {
		b = appendNumber(b, commandLeaderEpoch, uint64(c.leaderEpoch))
	}
	binary.BigEndian.PutUint32(b, uint32(len(b)-headerLengthBytes))
	return b
}

func appendNumber(b []byte, number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), value)
}

func encodeChange(leaderEpoch int32, change *partitionpb.Change) ([]byte, error) {
	header := &partitionpb.Command{Change: change}
	if leaderEpoch != NoEpoch {
		header.LeaderEpoch = &leaderEpoch
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(proto.Size(header)))
	return proto.MarshalOptions{}.MarshalAppend(length, header)
}

// decode reuses c's memory. It refuses a field it does not know: a replica that
// skipped one would no longer agree with the others.
func (c *command) decode(entry []byte) error {
	*c = command{leaderEpoch: NoEpoch, appends: c.appends[:0]}
	if len(entry) < headerLengthBytes {
		return errBadCommand
	}
	length, entry := int64(binary.BigEndian.Uint32(entry)), entry[headerLengthBytes:]
	if length > int64(len(entry)) {
		return errBadCommand
	}
	header, batches := entry[:length], entry[length:]
	for len(header) > 0 {
		var f field
		var err error
		header = f.consume(header)
		switch {
		case f.is(commandTime, protowire.VarintType):
			c.timeMs = int64(f.value)
		case f.is(commandLeaderEpoch, protowire.VarintType):
			c.leaderEpoch = int32(f.value)
		case f.is(commandAppends, protowire.BytesType):
			batches, err = c.decodeTarget(f.bytes, batches)
		case f.is(commandChange, protowire.BytesType):
			c.change = new(partitionpb.Change)
			err = proto.Unmarshal(f.bytes, c.change)
		default:
			err = errors.New("unknown field")
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errBadCommand, err)
		}
	}
	if len(batches) > 0 || (c.change != nil && len(c.appends) > 0) {
		return errBadCommand
	}
	return nil
}

func (c *command) decodeTarget(encoded, batches []byte) (rest []byte, err error) {
	var t target
	if n := len(c.appends); n > 0 {
		t.id.Topic = c.appends[n-1].id.Topic
	}
	for len(encoded) > 0 {
		var f field
		encoded = f.consume(encoded)
		switch {
		case f.is(targetTopic, protowire.BytesType) && len(f.bytes) == len(t.id.Topic):
			copy(t.id.Topic[:], f.bytes)
		case f.is(targetIndex, protowire.VarintType):
			t.id.Index = int32(f.value)
		case f.is(targetFollows, protowire.VarintType):
			t.follows = f.value != 0
		case f.is(targetCoordinatorEpoch, protowire.VarintType):
			t.stamp.CoordinatorEpoch = int32(f.value)
		case f.is(targetSerial, protowire.VarintType):
			t.stamp.Serial = int64(f.value)
		case f.is(targetBumped, protowire.VarintType):
			t.bumped = f.value != 0
		case f.is(targetScheduled, protowire.VarintType):
			t.jobs.Scheduled = f.value != 0
		case f.is(targetToken, protowire.BytesType) && len(f.bytes) == len(t.jobs.Token):
			t.jobs.Token = ledger.Token(f.bytes)
		case f.is(targetTokenSerial, protowire.VarintType):
			t.jobs.Serial = int64(f.value)
		case f.is(targetTokenPartitions, protowire.VarintType):
			t.jobs.Partitions = int32(f.value)
		default:
			return nil, errors.New("unknown field in a target")
		}
	}
	if t.batch, rest, err = protocol.NextBatch(batches); err != nil {
		return nil, err
	}
	c.appends = append(c.appends, t)
	return rest, nil
}

// field is one protobuf field. A malformed one has the number zero.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64
	bytes  []byte
}

func (f *field) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

func (f *field) consume(b []byte) (rest []byte) {
	number, kind, n := protowire.ConsumeTag(b)
	if n < 0 {
		return nil
	}
	b = b[n:]
	if kind == protowire.VarintType {
		f.value, n = protowire.ConsumeVarint(b)
	} else {
		f.bytes, n = protowire.ConsumeBytes(b)
	}
	if n < 0 {
		return nil
	}
	f.number, f.kind = number, kind
	return b[n:]
}
