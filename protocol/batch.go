package protocol

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Where the fields of a batch's header start. All are big-endian, and the CRC
// (Castagnoli) covers everything from the attributes to the end of the batch.
const (
	baseOffsetAt      = 0  // int64
	lengthAt          = 8  // int32: the bytes after this field
	leaderEpochAt     = 12 // int32
	magicAt           = 16 // int8
	crcAt             = 17 // uint32
	attributesAt      = 21 // int16: the codec and the flags below
	lastOffsetDeltaAt = 23 // int32
	firstTimestampAt  = 27 // int64
	maxTimestampAt    = 35 // int64
	producerIDAt      = 43 // int64
	producerEpochAt   = 51 // int16
	baseSequenceAt    = 53 // int32
	recordCountAt     = 57 // int32

	// BatchHeaderBytes is the length of a batch without its records.
	BatchHeaderBytes = 61
)

const (
	codecMask         = 0x07
	logAppendTimeFlag = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
)

const (
	// BatchMagic is the only record format splav reads or writes.
	BatchMagic = 2
	// NoProducer is the producer id of a batch that is not idempotent.
	NoProducer = -1
	// NoTimestamp stands for a time that was not given.
	NoTimestamp = -1
)

// Batch is one Kafka v2 record batch. The header's accessors need only its
// first BatchHeaderBytes bytes. Timestamps are Unix milliseconds.
type Batch []byte

func (b Batch) BaseOffset() int64      { return b.int64At(baseOffsetAt) }
func (b Batch) LastOffset() int64      { return b.BaseOffset() + int64(b.LastOffsetDelta()) }
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }
func (b Batch) LeaderEpoch() int32     { return b.int32At(leaderEpochAt) }
func (b Batch) Magic() int8            { return int8(b[magicAt]) }
func (b Batch) Codec() Codec           { return Codec(b.attributes() & codecMask) }
func (b Batch) FirstTimestamp() int64  { return b.int64At(firstTimestampAt) }
func (b Batch) MaxTimestamp() int64    { return b.int64At(maxTimestampAt) }
func (b Batch) ProducerID() int64      { return b.int64At(producerIDAt) }
func (b Batch) ProducerEpoch() int16   { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }
func (b Batch) BaseSequence() int32    { return b.int32At(baseSequenceAt) }
func (b Batch) RecordCount() int32     { return b.int32At(recordCountAt) }
func (b Batch) IsControl() bool        { return b.attributes()&controlFlag != 0 }
func (b Batch) IsTransactional() bool  { return b.attributes()&transactionalFlag != 0 }

// HasLogAppendTime reports that MaxTimestamp is the time of every record.
func (b Batch) HasLogAppendTime() bool { return b.attributes()&logAppendTimeFlag != 0 }

// Size is the length of the whole batch, as its header claims.
func (b Batch) Size() int { return leaderEpochAt + int(b.int32At(lengthAt)) }

// CheckCRC needs the whole batch.
func (b Batch) CheckCRC() error {
	if stored, computed := uint32(b.int32At(crcAt)), checksum(b[attributesAt:]); stored != computed {
		return fmt.Errorf("%w: the batch's CRC is %08x, but its bytes give %08x", kerr.CorruptMessage, stored, computed)
	}
	return nil
}

// StampedHeader returns the header that b is stored under, leaving b as it is.
// An appendTime other than NoTimestamp becomes the time of every record.
func (b Batch) StampedHeader(baseOffset int64, leaderEpoch int32, appendTime int64) [BatchHeaderBytes]byte {
	stamped := [BatchHeaderBytes]byte(b)
	header := Batch(stamped[:])
	header.putInt64(baseOffsetAt, baseOffset)
	header.putInt32(leaderEpochAt, leaderEpoch)
	if appendTime != NoTimestamp {
		header.putAttributes(b.attributes() | logAppendTimeFlag)
		header.putInt64(maxTimestampAt, appendTime)
		// crc32 makes its input escape; the copy keeps that cost off other batches.
		covered := append([]byte(nil), header[attributesAt:]...)
		header.putInt32(crcAt, int32(crc32.Update(checksum(covered), castagnoli(), b[BatchHeaderBytes:])))
	}
	return stamped
}

// NextBatch splits off the first batch. It checks the length and the magic, not the CRC.
func NextBatch(bytes []byte) (batch Batch, rest []byte, err error) {
	if len(bytes) < BatchHeaderBytes {
		return nil, nil, fmt.Errorf("%w: %d bytes are too few for a batch", kerr.CorruptMessage, len(bytes))
	}
	batch = bytes
	if batch.Magic() != BatchMagic {
		return nil, nil, fmt.Errorf("%w: a batch has magic %d, not %d", kerr.CorruptMessage, batch.Magic(), BatchMagic)
	}
	size := batch.Size()
	if size < BatchHeaderBytes || size > len(bytes) {
		return nil, nil, fmt.Errorf("%w: a batch claims %d bytes, and %d are there", kerr.CorruptMessage, size, len(bytes))
	}
	return batch[:size:size], bytes[size:], nil
}

// seal makes the length and the CRC match the bytes.
func (b Batch) seal() Batch {
	b.putInt32(lengthAt, int32(len(b)-leaderEpochAt))
	b.putInt32(crcAt, int32(checksum(b[attributesAt:])))
	return b
}

func (b Batch) attributes() uint16         { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) putAttributes(value uint16) { binary.BigEndian.PutUint16(b[attributesAt:], value) }
func (b Batch) int32At(at int) int32       { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64       { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) putInt32(at int, v int32)   { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) putInt64(at int, v int64)   { binary.BigEndian.PutUint64(b[at:], uint64(v)) }

func castagnoli() *crc32.Table     { return crc32.MakeTable(crc32.Castagnoli) }
func checksum(bytes []byte) uint32 { return crc32.Checksum(bytes, castagnoli()) }
