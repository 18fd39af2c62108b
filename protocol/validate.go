package protocol

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	firstProduceVersionWithZstd = 7

	// maxRequestExpansion bounds the work that many small bombs in one request
	// can cause: beyond MaxExpandedBytes, it may expand to this many times its size.
	maxRequestExpansion = 100
)

// BatchRules is what a topic asks of the batches produced to it.
type BatchRules struct {
	MaxBytes int
	// NeedsKey holds for compacted topics.
	NeedsKey bool
	// Records' timestamps must lie in this range, or be NoTimestamp.
	EarliestTimestamp, LatestTimestamp int64
	Compression                        Compression
	Headers                            HeaderChecker // may be nil
}

// RecordError blames one record for the refusal of its batch.
type RecordError struct {
	Index int32
	Err   error
}

func (e *RecordError) Error() string { return e.Err.Error() }
func (e *RecordError) Unwrap() error { return e.Err }

// Validator checks the batches of one Produce request.
type Validator struct {
	version int16
	// expansionLeft is how much more this request may decompress.
	expansionLeft int
	// grown is what its batches have gained by changing codec.
	grown int
}

// NewValidator starts on a request of the given version.
func NewValidator(version int16) Validator {
	return Validator{version: version, expansionLeft: MaxExpandedBytes}
}

// Validate checks what a client sent for one partition, and returns it as a
// batch. Like Kafka, it corrects a wrong maximum timestamp, in place.
func (v *Validator) Validate(records []byte, rules BatchRules) (Batch, error) {
	batch, err := soleBatch(records)
	if err != nil {
		return nil, err
	}
	if batch.Codec() == Zstd && v.version < firstProduceVersionWithZstd {
		return nil, fmt.Errorf("%w: zstd needs Produce v%d or later", kerr.UnsupportedCompressionType, firstProduceVersionWithZstd)
	}
	if len(batch) > rules.MaxBytes {
		return nil, fmt.Errorf("%w: the batch has %d bytes, and max.message.bytes is %d", kerr.MessageTooLarge, len(batch), rules.MaxBytes)
	}
	if err := batch.CheckCRC(); err != nil {
		return nil, err
	}
	if err := checkHeader(batch); err != nil {
		return nil, err
	}
	latest, err := v.checkRecords(batch, rules)
	if err != nil {
		return nil, err
	}
	if latest != batch.MaxTimestamp() {
		batch.putInt64(maxTimestampAt, latest)
		batch.seal()
	}
	return v.recompress(batch, rules)
}

// IsCompressed reports whether validating records would decompress them.
func IsCompressed(records []byte) bool {
	return len(records) >= BatchHeaderBytes && Batch(records).Codec() != Uncompressed
}

func soleBatch(records []byte) (Batch, error) {
	batch := Batch(records)
	switch {
	case len(records) <= magicAt || batch.Size() > len(records):
		return nil, fmt.Errorf("%w: a partition needs one whole batch, and got %d bytes", kerr.InvalidRecord, len(records))
	case batch.Magic() == 0 || batch.Magic() == 1:
		return nil, fmt.Errorf("%w: message format %d is not supported, only format %d", kerr.InvalidRecord, batch.Magic(), BatchMagic)
	}
	batch, rest, err := NextBatch(records)
	if len(rest) > 0 {
		return nil, fmt.Errorf("%w: a partition takes exactly one batch, and %d bytes follow the first", kerr.InvalidRecord, len(rest))
	}
	return batch, err
}

func checkHeader(batch Batch) error {
	switch count := batch.RecordCount(); {
	case batch.BaseOffset() != 0:
		return fmt.Errorf("%w: a produced batch must start at offset 0, not %d", kerr.InvalidRecord, batch.BaseOffset())
	case count <= 0 || batch.LastOffsetDelta() != count-1:
		return fmt.Errorf("%w: the batch declares %d records and a last offset delta of %d", kerr.InvalidRecord, count, batch.LastOffsetDelta())
	case batch.IsControl():
		return fmt.Errorf("%w: clients may not write control batches", kerr.InvalidRecord)
	case batch.IsTransactional() && batch.ProducerID() <= NoProducer:
		return fmt.Errorf("%w: a transactional batch needs a producer id", kerr.InvalidRecord)
	case batch.ProducerID() > NoProducer && (batch.BaseSequence() < 0 || batch.ProducerEpoch() < 0):
		return fmt.Errorf("%w: producer %d sent sequence %d in epoch %d", kerr.InvalidRecord,
			batch.ProducerID(), batch.BaseSequence(), batch.ProducerEpoch())
	case batch.HasLogAppendTime():
		return fmt.Errorf("%w: only the broker may mark a batch as LogAppendTime", kerr.InvalidTimestamp)
	}
	return nil
}

// checkRecords returns the latest timestamp.
func (v *Validator) checkRecords(batch Batch, rules BatchRules) (int64, error) {
	v.expansionLeft += maxRequestExpansion * len(batch)
	index, latest := int32(0), int64(math.MinInt64)
	expanded, err := batch.scan(min(v.expansionLeft, MaxExpandedBytes), func(record *Record, _ []byte) error {
		if err := rules.check(record, index); err != nil {
			return &RecordError{Index: index, Err: err}
		}
		index, latest = index+1, max(latest, record.Timestamp)
		return nil
	})
	v.expansionLeft -= expanded
	return max(latest, NoTimestamp), err
}

func (r *BatchRules) check(record *Record, index int32) error {
	switch {
	case record.Offset != int64(index):
		return fmt.Errorf("%w: record %d has offset delta %d", kerr.InvalidRecord, index, record.Offset)
	case r.NeedsKey && record.Key == nil:
		return fmt.Errorf("%w: record %d has no key, which a compacted topic needs", kerr.InvalidRecord, index)
	case record.Timestamp != NoTimestamp && (record.Timestamp < r.EarliestTimestamp || record.Timestamp > r.LatestTimestamp):
		return fmt.Errorf("%w: record %d has timestamp %d, and the topic accepts %d to %d", kerr.InvalidTimestamp,
			index, record.Timestamp, r.EarliestTimestamp, r.LatestTimestamp)
	case record.Headers != nil && r.Headers != nil:
		return r.Headers.CheckHeaders(record.Headers)
	}
	return nil
}
