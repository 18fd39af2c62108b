package raw

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a batch.
const (
	LengthEnd = 12
	MagicAt   = 16
	CRCAt     = 17
	crcEnd    = 21
)

// Bits of a batch's attributes.
const (
	CodecBits        = 0x07
	LogAppendTimeBit = 0x08
	TransactionalBit = 0x10
	ControlBit       = 0x20
)

// Codec is one way to compress a batch's records.
type Codec struct {
	Name     string
	ID       int16
	Compress func([]byte) []byte
}

// Codecs has both framings of snappy.
var (
	Uncompressed = Codec{"none", 0, bytes.Clone}
	Gzip         = Codec{"gzip", 1, streamed(gzip.NewWriter)}
	Zstd         = Codec{"zstd", 4, func(plain []byte) []byte { return zstd.EncodeTo(nil, plain) }}
	Codecs       = []Codec{
		Uncompressed,
		Gzip,
		{"raw snappy", 2, func(plain []byte) []byte { return snappy.Encode(nil, plain) }},
		{"xerial snappy", 2, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
		{"lz4", 3, streamed(lz4.NewWriter)},
		Zstd,
	}
)

func streamed[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(plain []byte) []byte {
		var packed bytes.Buffer
		writer := open(&packed)
		_, _ = writer.Write(plain) // A bytes.Buffer never fails.
		writer.Close()
		return packed.Bytes()
	}
}

// NewBatch numbers the records and stamps them relative to firstTimestamp.
func NewBatch(firstTimestamp int64, records ...kmsg.Record) kmsg.RecordBatch {
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
		FirstTimestamp: firstTimestamp, MaxTimestamp: firstTimestamp,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, record := range records {
		record.OffsetDelta = int32(i)
		b.Records = AppendRecord(b.Records, record)
		b.MaxTimestamp = max(b.MaxTimestamp, firstTimestamp+record.TimestampDelta64)
	}
	return b
}

// AppendRecord fills in the record's length.
func AppendRecord(dst []byte, record kmsg.Record) []byte {
	// Encoded with a length of zero, the length itself takes one byte.
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	return record.AppendTo(dst)
}

// Compress compresses the records of an uncompressed batch.
func Compress(b kmsg.RecordBatch, with Codec) kmsg.RecordBatch {
	b.Attributes |= with.ID
	b.Records = with.Compress(b.Records)
	return b
}

// Encode fills in a truthful length and CRC.
func Encode(b kmsg.RecordBatch) []byte {
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[LengthEnd-4:], uint32(len(encoded)-LengthEnd))
	binary.BigEndian.PutUint32(encoded[CRCAt:], checksum(encoded))
	return encoded
}

func checksum(encoded []byte) uint32 {
	return crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli))
}

// DecodeBatches checks each CRC. The rest is a last batch that is cut short,
// which the protocol allows.
func DecodeBatches(data []byte) (batches []kmsg.RecordBatch, rest []byte, err error) {
	for len(data) >= LengthEnd {
		size := LengthEnd + int(binary.BigEndian.Uint32(data[LengthEnd-4:]))
		if size > len(data) {
			break
		}
		var decoded kmsg.RecordBatch
		if err := decoded.ReadFrom(data[:size]); err != nil {
			return nil, nil, err
		}
		if uint32(decoded.CRC) != checksum(data[:size]) {
			return nil, nil, fmt.Errorf("the batch at offset %d has a wrong CRC", decoded.FirstOffset)
		}
		batches, data = append(batches, decoded), data[size:]
	}
	return batches, data, nil
}

// DecodeRecords reads the uncompressed records of a batch.
func DecodeRecords(data []byte) (records []kmsg.Record, err error) {
	for len(data) > 0 {
		var record kmsg.Record
		if err := record.ReadFrom(data); err != nil {
			return nil, err
		}
		length, width := binary.Varint(data)
		records, data = append(records, record), data[width+int(length):]
	}
	return records, nil
}
