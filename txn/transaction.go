package txn

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/partition"
)

// State is where a transactional id stands. Its String is Kafka's name.
type State = kmsg.TransactionState

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

// lastEpoch is the highest that a producer is given. The one above it is kept for
// the markers that fence that producer.
const lastEpoch = math.MaxInt16 - 1

// Producer is one incarnation of a transactional id's client.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer is what a client presents when it has just started.
var NoProducer = Producer{ID: -1, Epoch: -1}

// Partition is a partition in a transaction. The id keeps a marker out of a later
// topic of the same name.
type Partition struct {
	partition.ID
	TopicName string
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(strings.Compare(a.TopicName, b.TopicName), slices.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// transaction is a transactional id and its latest transaction.
type transaction struct {
	id       string
	producer Producer
	// previous is what a client that missed the reply to its last request still
	// holds, or NoProducer if that client is fenced.
	previous  Producer
	timeout   time.Duration
	state     State
	version2  bool
	startedMs int64 // -1 before the first transaction
	updatedMs int64
	// partitions are those of the ongoing transaction, sorted.
	partitions []Partition
	// ending is set in the Prepare states. It may outlast them, see table.add.
	ending *ending

	charged int
}

// ending is a decided transaction whose markers may not all have landed. Only
// done changes once the step that made it is over.
type ending struct {
	marker     partition.Marker
	partitions []Partition
	// done is closed when they have.
	done chan struct{}
}

func (x *transaction) holds(p Partition) bool {
	_, found := slices.BinarySearchFunc(x.partitions, p, comparePartitions)
	return found
}

func (x *transaction) decided(commit bool) bool {
	return x.state == prepared(commit) || x.state == completed(commit)
}

func (x *transaction) preparing() bool { return x.state == prepareCommit || x.state == prepareAbort }

func prepared(commit bool) State {
	if commit {
		return prepareCommit
	}
	return prepareAbort
}

func completed(commit bool) State {
	if commit {
		return completeCommit
	}
	return completeAbort
}

// What an id and each of its partitions take in memory beyond their names.
const (
	transactionOverheadBytes = 512
	partitionOverheadBytes   = 64
)

func (x *transaction) bytes() int {
	bytes := transactionOverheadBytes + len(x.id) + partitionBytes(x.partitions)
	if x.ending != nil {
		bytes += partitionBytes(x.ending.partitions)
	}
	return bytes
}

func partitionBytes(partitions []Partition) (bytes int) {
	for i := range partitions {
		bytes += partitionOverheadBytes + len(partitions[i].TopicName)
	}
	return bytes
}
