package protocol

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Record is one record of a batch. A nil Key or Value is Kafka's null.
//
// On the wire every number is a zigzag varint, and a length of -1 is null:
//
//	length, attributes (one byte), timestamp delta, offset delta,
//	key length, key, value length, value,
//	header count, then per header: key length, key, value length, value
type Record struct {
	Offset    int64
	Timestamp int64
	Key       []byte
	Value     []byte
	// Headers is as on the wire, from the count on. Nil means none.
	Headers []byte
}

// Records calls visit with each record, and stops at the first error. The
// record's slices are valid only during the call.
func (b Batch) Records(visit func(Record) error) error {
	_, err := b.scan(MaxExpandedBytes, func(record *Record, _ []byte) error { return visit(*record) })
	return err
}

// NewBatch builds an uncompressed batch without a producer. The records take
// the offsets from 0 on, whatever their Offset says.
func NewBatch(records []Record) Batch {
	first, latest := int64(NoTimestamp), int64(NoTimestamp)
	if len(records) > 0 {
		first = records[0].Timestamp
	}
	batch := make(Batch, BatchHeaderBytes)
	var body []byte
	for i, record := range records {
		latest = max(latest, record.Timestamp)
		body = appendRecordBody(body[:0], record, record.Timestamp-first, int32(i))
		batch = kbin.AppendVarintBytes(batch, body)
	}
	batch.putInt32(leaderEpochAt, -1)
	batch[magicAt] = BatchMagic
	batch.putInt32(lastOffsetDeltaAt, int32(len(records)-1))
	batch.putInt64(firstTimestampAt, first)
	batch.putInt64(maxTimestampAt, latest)
	batch.putInt64(producerIDAt, NoProducer)
	binary.BigEndian.PutUint16(batch[producerEpochAt:], 0xffff)
	batch.putInt32(baseSequenceAt, -1)
	batch.putInt32(recordCountAt, int32(len(records)))
	return batch.seal()
}

func appendRecordBody(body []byte, record Record, timestampDelta int64, offsetDelta int32) []byte {
	body = append(body, 0)
	body = kbin.AppendVarlong(body, timestampDelta)
	body = kbin.AppendVarint(body, offsetDelta)
	body = kbin.AppendVarintBytes(body, record.Key)
	body = kbin.AppendVarintBytes(body, record.Value)
	if len(record.Headers) == 0 {
		return kbin.AppendVarint(body, 0)
	}
	return append(body, record.Headers...)
}

// Filter returns the batch without the records that keep rejects: b itself if
// there are none. Offsets, producer fields and codec stay, except that a batch
// left with no record is a bare, uncompressed header, as in Kafka.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	var kept []byte
	count, latest := int32(0), int64(NoTimestamp)
	_, err := b.scan(MaxExpandedBytes, func(record *Record, body []byte) error {
		if keep(*record) {
			kept = kbin.AppendVarintBytes(kept, body)
			count, latest = count+1, max(latest, record.Timestamp)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if count == b.RecordCount() {
		return b, nil
	}
	filtered := append(Batch(nil), b[:BatchHeaderBytes]...)
	filtered.putInt32(recordCountAt, count)
	if count == 0 {
		filtered.putAttributes(b.attributes() &^ codecMask)
		return filtered.seal(), nil
	}
	filtered.putInt64(maxTimestampAt, latest)
	if filtered, err = b.Codec().compress(filtered, kept); err != nil {
		return nil, err
	}
	return filtered.seal(), nil
}

// decodeRecord fills record from the bytes that follow its length.
func (b Batch) decodeRecord(record *Record, body []byte) error {
	reader := kbin.Reader{Src: body}
	reader.Int8()
	record.Timestamp = b.FirstTimestamp() + reader.Varlong()
	if b.HasLogAppendTime() {
		record.Timestamp = b.MaxTimestamp()
	}
	record.Offset = b.BaseOffset() + int64(reader.Varint())
	record.Key = reader.VarintBytes()
	record.Value = reader.VarintBytes()
	record.Headers = reader.Src
	headers := reader.VarintArrayLen()
	if headers == 0 {
		record.Headers = nil
	}
	for ; headers > 0 && reader.Ok(); headers-- {
		reader.Span(int(reader.Varint())) // a header's key is never null
		reader.VarintBytes()
	}
	if !reader.Ok() || headers < 0 || len(reader.Src) > 0 {
		return fmt.Errorf("%w: a record's fields do not add up to its length of %d bytes", kerr.InvalidRecord, len(body))
	}
	return nil
}
