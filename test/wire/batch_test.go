package wire

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

const (
	lengthEnd = raw.LengthEnd
	magicAt   = raw.MagicAt
	crcAt     = raw.CRCAt

	logAppendTimeBit = raw.LogAppendTimeBit
	controlBit       = raw.ControlBit
)

type codec = raw.Codec

var uncompressed, gzipCodec, zstdCodec, codecs = raw.Uncompressed, raw.Gzip, raw.Zstd, raw.Codecs

// batch is a record batch whose fields a test may still falsify.
type batch kmsg.RecordBatch

func newBatch(firstTimestamp int64, records ...kmsg.Record) batch {
	return batch(raw.NewBatch(firstTimestamp, records...))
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

func (b batch) compressed(with codec) batch { return batch(raw.Compress(kmsg.RecordBatch(b), with)) }

func (b batch) from(p producer, sequence int32) batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	return b
}

func (b batch) encode() []byte { return raw.Encode(kmsg.RecordBatch(b)) }

func decodeBatches(t *testing.T, data []byte) (batches []batch) {
	t.Helper()
	decoded, _, err := raw.DecodeBatches(data)
	check(t, err)
	for _, b := range decoded {
		batches = append(batches, batch(b))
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
		records, err := raw.DecodeRecords(b.Records)
		check(t, err)
		for _, record := range records {
			found = append(found, string(record.Value))
		}
	}
	return found
}
