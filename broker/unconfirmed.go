package broker

import (
	"math"
	"sync"

	"splav/protocol"
)

// maxUnconfirmed caps the streams that one connection may leave unconfirmed.
const maxUnconfirmed = 100_000

// stream is one idempotent producer's batches for one partition. The topic is
// as the request gave it, because a refusal may be that we do not know it yet.
type stream struct {
	topicName string
	topicID   [16]byte
	producer  int64
	partition int32
	epoch     int16
}

// unconfirmed keeps a connection's batches in order where a shard cannot. A
// shard checks the sequences of producers it knows, but lets a new one start
// anywhere: were a first batch refused, the second would take its place. So the
// connection remembers each stream's earliest sequence until a batch is stored.
type unconfirmed struct {
	mu       sync.Mutex
	earliest map[stream]int32
}

// streamOf reads a batch that may be invalid, since a corrupt one is resent too.
func streamOf(topicName string, topicID [16]byte, partition int32, records []byte) (s stream, sequence int32, idempotent bool) {
	batch := protocol.Batch(records)
	if len(batch) < protocol.BatchHeaderBytes || batch.ProducerID() < 0 {
		return stream{}, 0, false
	}
	return stream{topicName, topicID, batch.ProducerID(), partition, batch.ProducerEpoch()}, batch.BaseSequence(), true
}

// add notes a batch, and reports whether it follows one that is not known to be stored.
func (u *unconfirmed) add(s stream, sequence int32) (follows bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if earliest, ok := u.earliest[s]; ok && isAfter(sequence, earliest) {
		return true
	}
	if u.earliest == nil {
		u.earliest = map[stream]int32{}
	}
	u.earliest[s] = sequence
	return false
}

// confirm forgets a stream: its shard now knows the producer.
func (u *unconfirmed) confirm(s stream) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.earliest, s)
}

func (u *unconfirmed) full() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.earliest) > maxUnconfirmed
}

// isAfter compares sequences, which wrap from the largest int32 to zero.
func isAfter(a, b int32) bool {
	distance := (a - b) & math.MaxInt32
	return distance > 0 && distance <= math.MaxInt32/2
}
