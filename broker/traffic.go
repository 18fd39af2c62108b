package broker

import (
	"sync/atomic"

	"splav/protocol"
)

// Traffic counts the record batches of Produce and Fetch, as they are on the wire.
type Traffic struct {
	// Produced are the batches that passed validation and were proposed.
	ProducedBytes, ProducedRecords atomic.Int64
	FetchedBytes                   atomic.Int64
}

// Traffic is what has passed since the node started.
func (b *Broker) Traffic() *Traffic { return &b.traffic }

func (t *Traffic) noteProduced(batch protocol.Batch) {
	t.ProducedBytes.Add(int64(len(batch)))
	t.ProducedRecords.Add(int64(batch.RecordCount()))
}

func (t *Traffic) noteFetched(partitions []protocol.Records) {
	bytes := 0
	for _, records := range partitions {
		if records != nil {
			bytes += records.Len()
		}
	}
	t.FetchedBytes.Add(int64(bytes))
}
