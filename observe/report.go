package observe

import (
	"time"

	"splav/broker"
	"splav/disk"
	"splav/group"
	"splav/group/rebalance"
)

// Question says which parts of a Report are wanted.
type Question struct {
	Node bool
	// Groups asks for all of them, and Group for one.
	Groups bool
	Group  string
	// Topics asks for the partitions of some.
	Topics []string
	// Everything is what the doctor needs.
	Everything bool
}

// Report is what one node knows and the others do not.
type Report struct {
	ID int32
	// Problem is set if the node did not answer, or only in part.
	Problem string

	Node         *Node
	Groups       []Group
	Partitions   []Partition
	Transactions []Transaction
	Rereads      []broker.Reread
}

// Change is how far a figure has moved over the last Span. Without samples it is zero.
type Change struct {
	By   int64         `json:",omitempty"`
	Span time.Duration `json:",omitempty"`
}

// PerSecond is zero without samples.
func (c Change) PerSecond() float64 {
	if c.Span <= 0 {
		return 0
	}
	return float64(c.By) / c.Span.Seconds()
}

// Node is a node's disk and traffic.
type Node struct {
	disk.Space
	LogBytes    int64
	Connections int

	ProducedRecords, ProducedBytes, FetchedBytes int64
	// Free is in bytes, and SyncTime in nanoseconds.
	Free, Syncs, SyncTime Change
}

// Group is one that the node coordinates.
type Group struct {
	group.Listing
	Members    int
	Offsets    []Commit
	Rebalances []rebalance.Event
}

// Commit is a committed offset. Its history covers only the time in which the group has had members.
type Commit struct {
	Topic     string
	Partition int32
	Offset    int64
	// Still is how long the offset has not moved.
	Still time.Duration `json:",omitempty"`
	Moved Change        `json:",omitzero"`
}

// Partition is one that the node leads.
type Partition struct {
	Topic             string
	Partition         int32
	Start, End, Bytes int64
	Written           Change `json:",omitzero"`
}

// Transaction is an open one that the node coordinates.
type Transaction struct {
	ID           string
	Age, Timeout time.Duration
	Topics       []string
}
