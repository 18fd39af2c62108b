package protocol

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A marker is a control batch of one record, which ends a producer's transaction:
//
//	key:   version 0 (int16), abort 0 or commit 1 (int16)
//	value: version 0 (int16), coordinator epoch (int32)
const (
	markerKeyBytes   = 4
	markerValueBytes = 6
)

// Marker is the content of a marker.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool
	CoordinatorEpoch int32
	// Headers is as in Record. Clients ignore it.
	Headers []byte
}

// Batch encodes the marker.
func (m Marker) Batch(timestamp int64) Batch {
	key := make([]byte, markerKeyBytes)
	if m.Commit {
		key[markerKeyBytes-1] = 1
	}
	value := binary.BigEndian.AppendUint32(make([]byte, 2, markerValueBytes), uint32(m.CoordinatorEpoch))
	batch := NewBatch([]Record{{Timestamp: timestamp, Key: key, Value: value, Headers: m.Headers}})
	return batch.claim(m.ProducerID, m.ProducerEpoch, transactionalFlag|controlFlag)
}

// Marker decodes a whole control batch.
func (b Batch) Marker() (Marker, error) {
	m, found := Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch()}, false
	err := b.Records(func(record Record) error {
		if len(record.Key) == markerKeyBytes && binary.BigEndian.Uint32(record.Key) <= 1 && len(record.Value) == markerValueBytes {
			m.Commit, m.CoordinatorEpoch = record.Key[markerKeyBytes-1] == 1, int32(binary.BigEndian.Uint32(record.Value[2:]))
			m.Headers, found = append([]byte(nil), record.Headers...), true
		}
		return nil
	})
	if err == nil && (!found || !b.IsControl()) {
		err = fmt.Errorf("%w: the batch at offset %d is not a transaction marker", kerr.CorruptMessage, b.BaseOffset())
	}
	return m, err
}

// NewTransactionalBatch is NewBatch for records that a coordinator writes in a
// producer's transaction. It has no sequence.
func NewTransactionalBatch(producerID int64, producerEpoch int16, records []Record) Batch {
	return NewBatch(records).claim(producerID, producerEpoch, transactionalFlag)
}

func (b Batch) claim(producerID int64, producerEpoch int16, flags uint16) Batch {
	b.putAttributes(b.attributes() | flags)
	b.putInt64(producerIDAt, producerID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(producerEpoch))
	return b.seal()
}
