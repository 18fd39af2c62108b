package segment

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"

	"splav/disk"
	"splav/protocol"
)

const (
	markIntervalBytes = 16 << 10
	markBytes         = 24
	indexVersion      = 1
	maxIndexBytes     = 16 << 20 // twice that of the largest segment
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mark sums up the batches before a position.
type mark struct {
	offset       int64 // the one after the last batch's
	maxTimestamp int64
	position     uint32
	checksum     uint32
}

func firstMark(base int64) mark { return mark{offset: base, maxTimestamp: protocol.NoTimestamp} }

func (m mark) point() point { return point{position: int64(m.position), offset: m.offset} }

func (m mark) after(header protocol.Batch) mark {
	return mark{
		offset:       header.LastOffset() + 1,
		maxTimestamp: max(m.maxTimestamp, header.MaxTimestamp()),
		position:     m.position + uint32(header.Size()),
		checksum:     crc32.Update(m.checksum, castagnoli, header[:protocol.BatchHeaderBytes]),
	}
}

// admits reports whether a batch could stand at m, in a stretch that ends at end.
func (m mark) admits(header protocol.Batch, end mark) bool {
	return Follows(header, m.offset) && header.LastOffset() < end.offset &&
		int64(m.position)+int64(header.Size()) <= int64(end.position)
}

// Follows reports whether a header is well-formed and has no offset before next.
func Follows(header protocol.Batch, next int64) bool {
	return header.Magic() == protocol.BatchMagic && header.Size() >= protocol.BatchHeaderBytes &&
		header.BaseOffset() >= next && header.LastOffset() >= header.BaseOffset() && header.LastOffset() < math.MaxInt64
}

// withMark adds a batch boundary to an index, if a mark is due there.
func withMark(marks []mark, boundary mark) []mark {
	if boundary.position-marks[len(marks)-1].position < markIntervalBytes {
		return marks
	}
	return append(marks, boundary)
}

func encodeMarks(marks []mark) []byte {
	body := make([]byte, 0, len(marks)*markBytes)
	for _, m := range marks {
		body = binary.BigEndian.AppendUint64(body, uint64(m.offset))
		body = binary.BigEndian.AppendUint64(body, uint64(m.maxTimestamp))
		body = binary.BigEndian.AppendUint32(body, m.position)
		body = binary.BigEndian.AppendUint32(body, m.checksum)
	}
	return disk.EncodeRecord(indexVersion, body)
}

var errBadIndex = errors.New("not an index of this segment")

func decodeMarks(record []byte, base int64) ([]mark, error) {
	body, err := disk.DecodeRecord(record, indexVersion)
	if err != nil {
		return nil, err
	}
	if len(body) == 0 || len(body)%markBytes != 0 {
		return nil, errBadIndex
	}
	marks := make([]mark, len(body)/markBytes)
	for i := range marks {
		field := body[i*markBytes:]
		m := mark{
			offset: int64(binary.BigEndian.Uint64(field)), maxTimestamp: int64(binary.BigEndian.Uint64(field[8:])),
			position: binary.BigEndian.Uint32(field[16:]), checksum: binary.BigEndian.Uint32(field[20:]),
		}
		if i == 0 && m != firstMark(base) || i > 0 && !marks[i-1].precedes(m) {
			return nil, errBadIndex
		}
		marks[i] = m
	}
	return marks, nil
}

func (m mark) precedes(next mark) bool {
	return m.position < next.position && m.offset < next.offset && m.maxTimestamp <= next.maxTimestamp
}
