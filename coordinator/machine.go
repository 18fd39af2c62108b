// Package coordinator runs state machines whose durable state is the records
// of an internal compacted topic, one machine per partition that this node leads.
//
// The runtime loads a machine from its log, hands it one request at a time,
// writes the records it yields and holds every reply back until all that the
// machine has written so far is committed. A machine therefore changes its
// state at once and never undoes anything: when a write fails, or may have, the
// machine is thrown away and loaded again.
package coordinator

import (
	"context"
	"time"

	"splav/partition"
	"splav/protocol"
)

// Machine is the state of one partition. It does no I/O and reads no clock.
type Machine interface {
	// Replay applies a stored record. A nil value is a tombstone. The slices
	// are valid only during the call.
	Replay(key, value []byte) error
	// Start follows the last Replay.
	Start(*Step)
	// Deadline is when Advance next has work, or zero for never.
	Deadline() time.Time
	// Advance does what has fallen due.
	Advance(*Step)
	// Refresh follows a change of the cluster's metadata.
	Refresh(*Step)
	// Discard is the last call, also to a machine that never started.
	Discard()
}

// Topic is the internal topic as this node sees it.
type Topic interface {
	// Partitions is 0 while the topic does not exist.
	Partitions() int32
	// Lead returns a partition's log if this node leads it.
	Lead(partition int32) (Log, Tenure, bool)
	// Changed is closed when leadership or the cluster's metadata next changes.
	Changed() <-chan struct{}
}

// Tenure names one unbroken leadership of a partition.
type Tenure struct {
	TopicID [16]byte
	Epoch   int32
}

// Log is a partition on its leader.
type Log interface {
	// Append queues the batch behind earlier ones. The log takes it only if
	// its leader epoch is still the given one. An error means it was not queued.
	Append(ctx context.Context, epoch int32, batch protocol.Batch) (Pending, error)
	// Stage and Mark are Append for a batch in a transaction, and for a marker.
	Stage(ctx context.Context, epoch int32, batch protocol.Batch, consent partition.Stamp) (Pending, error)
	Mark(ctx context.Context, epoch int32, marker partition.Marker) (Pending, error)
	// Barrier proves that this node still leads, and that every batch queued
	// before the call is either in the log or never will be.
	Barrier(ctx context.Context) error
	// Scan visits the committed batches from the log's start.
	Scan(visit func(protocol.Batch) error) error
}

// Pending is a batch on its way into the log.
type Pending interface {
	// Wait returns nil once the batch is committed. It is called once.
	Wait(ctx context.Context) error
}
