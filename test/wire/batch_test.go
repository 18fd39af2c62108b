package wire

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Batches are built here from kmsg and the compression libraries, never with
// splav's own code, whose mistakes would then cancel out.

// Positions in a batch.
const (
	lengthEnd = 12
	magicAt   = 16
	crcAt     = 17
	crcEnd    = 21
)

// Bits of a batch's attributes.
const (
	logAppendTimeBit = 0x08
	controlBit       = 0x20
)

type codec struct {
	name     string
	id       int16
	compress func([]byte) []byte
}

var (
	uncompressed = codec{"none", 0, bytes.Clone}
	gzipCodec    = codec{"gzip", 1, streamed(gzip.NewWriter)}
	zstdCodec    = codec{"zstd", 4, func(plain []byte) []byte { return zstd.EncodeTo(nil, plain) }}
	codecs       = []codec{
		uncompressed,
		gzipCodec,
		{"raw snappy", 2, func(plain []byte) []byte { return snappy.Encode(nil, plain) }},
		{"xerial snappy", 2, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
		{"lz4", 3, streamed(lz4.NewWriter)},
		zstdCodec,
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

// batch is a record batch whose fields a test may still falsify.
type batch kmsg.RecordBatch

// newBatch numbers the records and stamps them relative to firstTimestamp.
func newBatch(firstTimestamp int64, records ...kmsg.Record) batch {
	b := batch{
		PartitionLeaderEpoch: -1, Magic: 2,
		LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
		FirstTimestamp: firstTimestamp, MaxTimestamp: firstTimestamp,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for i, record := range records {
		record.OffsetDelta = int32(i)
		b.Records = appendRecord(b.Records, record)
		b.MaxTimestamp = max(b.MaxTimestamp, firstTimestamp+record.TimestampDelta64)
	}
	return b
}

func appendRecord(dst []byte, record kmsg.Record) []byte {
	// Encoded with a length of zero, the length itself takes one byte.
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	return record.AppendTo(dst)
}

// batchOf has a record without a key for each value.
func batchOf(values ...string) batch {
	var records []kmsg.Record
	for _, value := range values {
		records = append(records, kmsg.Record{Value: []byte(value)})
	}
	return newBatch(time.Now().UnixMilli(), records...)
}

// batchAt has a record for each timestamp.
func batchAt(timestamps ...int64) batch {
	var records []kmsg.Record
	for _, timestamp := range timestamps {
		records = append(records, kmsg.Record{Value: []byte("v"), TimestampDelta64: timestamp - timestamps[0]})
	}
	return newBatch(timestamps[0], records...)
}

func (b batch) compressed(with codec) batch {
	b.Attributes |= with.id
	b.Records = with.compress(b.Records)
	return b
}

func (b batch) from(p producer, sequence int32) batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	return b
}

// encode fills in a truthful length and CRC.
func (b batch) encode() []byte {
	encoded := (*kmsg.RecordBatch)(&b).AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[crcAt:], checksum(encoded))
	return encoded
}

func checksum(encoded []byte) uint32 {
	return crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli))
}

// decodeBatches checks each CRC. It ignores a last batch that is cut short,
// which the protocol allows.
func decodeBatches(t *testing.T, data []byte) []batch {
	t.Helper()
	var batches []batch
	for len(data) >= lengthEnd {
		size := lengthEnd + int(binary.BigEndian.Uint32(data[lengthEnd-4:]))
		if size > len(data) {
			break
		}
		var decoded kmsg.RecordBatch
		check(t, decoded.ReadFrom(data[:size]))
		wantEqual(t, "CRC", uint32(decoded.CRC), checksum(data[:size]))
		batches, data = append(batches, batch(decoded)), data[size:]
	}
	return batches
}

func baseOffsets(t *testing.T, data []byte) []int64 {
	t.Helper()
	var offsets []int64
	for _, b := range decodeBatches(t, data) {
		offsets = append(offsets, b.FirstOffset)
	}
	return offsets
}

// values reads uncompressed batches.
func values(t *testing.T, data []byte) []string {
	t.Helper()
	var found []string
	for _, b := range decodeBatches(t, data) {
		for rest := b.Records; len(rest) > 0; {
			length, width := binary.Varint(rest)
			var record kmsg.Record
			check(t, record.ReadFrom(rest))
			found, rest = append(found, string(record.Value)), rest[width+int(length):]
		}
	}
	return found
}
