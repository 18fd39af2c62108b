package log

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/disk"
	"splav/segment"
)

const stateVersion = 1

// State is a log at a checkpoint. The zero State is an empty log at offset 0, and
// State{Start: n, End: n} one at offset n.
type State struct {
	Start, End int64
	// Compacted and PurgedBelow are as in Transfer.
	Compacted   bool
	PurgedBelow int64
	Segments    []segment.Info
	// Aborted is the index of aborted transactions, or what is needed to find its files.
	Aborted []byte
}

// loss is what compaction has taken from a log, here or on the replica it came from.
type loss struct {
	compacted   bool
	purgedBelow int64
}

func (l loss) and(other loss) loss {
	return loss{l.compacted || other.compacted, max(l.purgedBelow, other.purgedBelow)}
}

// Encode gives the State a version, but no checksum: that is up to the file that holds it.
func (s State) Encode() []byte {
	encoded := appendInt64s([]byte{stateVersion}, s.Start, s.End)
	encoded = appendLoss(encoded, loss{s.Compacted, s.PurgedBelow})
	encoded = kbin.AppendArrayLen(encoded, len(s.Segments))
	for _, info := range s.Segments {
		encoded = appendInfo(encoded, info)
	}
	return kbin.AppendNullableBytes(encoded, s.Aborted)
}

// DecodeState undoes Encode. No bytes are the zero State.
func DecodeState(encoded []byte) (State, error) {
	if len(encoded) == 0 {
		return State{}, nil
	}
	if encoded[0] != stateVersion {
		return State{}, fmt.Errorf("%w: a log's state has version %d, this release of splav reads %d", disk.ErrVersion, encoded[0], stateVersion)
	}
	reader := &kbin.Reader{Src: encoded[1:]}
	state := State{Start: reader.Int64(), End: reader.Int64(), Compacted: reader.Bool(), PurgedBelow: reader.Int64()}
	for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
		state.Segments = append(state.Segments, readInfo(reader))
	}
	state.Aborted = reader.NullableBytes()
	if !reader.Ok() || len(reader.Src) > 0 {
		return State{}, fmt.Errorf("%w: a log's state has the wrong length", disk.ErrDamaged)
	}
	return state, state.check()
}

func (s State) check() error {
	if s.Start < 0 || s.Start > s.End || !ordered(s.Segments) || len(s.Segments) > 0 && s.Segments[len(s.Segments)-1].End > s.End {
		return fmt.Errorf("%w: the segments in a log's state do not fit its offsets %d to %d", disk.ErrDamaged, s.Start, s.End)
	}
	return nil
}

func ordered(infos []segment.Info) bool {
	var next int64
	for _, info := range infos {
		if info.Base < next || info.End <= info.Base || info.Bytes < 0 || info.Bytes > segment.MaxBytes {
			return false
		}
		next = info.End
	}
	return true
}

func appendInt64s(encoded []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		encoded = binary.BigEndian.AppendUint64(encoded, uint64(number))
	}
	return encoded
}

func appendLoss(encoded []byte, lost loss) []byte {
	return appendInt64s(kbin.AppendBool(encoded, lost.compacted), lost.purgedBelow)
}

func appendInfo(encoded []byte, info segment.Info) []byte {
	encoded = appendInt64s(encoded, info.Base, info.End, info.Bytes, info.MaxTimestamp, info.Created, info.Modified)
	return binary.BigEndian.AppendUint32(encoded, info.Checksum)
}

func readInfo(reader *kbin.Reader) segment.Info {
	return segment.Info{
		Base: reader.Int64(), End: reader.Int64(), Bytes: reader.Int64(), MaxTimestamp: reader.Int64(),
		Created: reader.Int64(), Modified: reader.Int64(), Checksum: reader.Uint32(),
	}
}
