package partition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/log"
	"splav/partition/partitionpb"
	"splav/queue/ledger"
)

// ID names a partition for good: a topic that is created again has a new id.
type ID struct {
	Topic [16]byte
	Index int32
}

func saveID(id ID) *partitionpb.PartitionID {
	return &partitionpb.PartitionID{TopicId: id.Topic[:], Index: id.Index}
}

func loadID(saved *partitionpb.PartitionID) (id ID) {
	copy(id.Topic[:], saved.GetTopicId())
	id.Index = saved.GetIndex()
	return id
}

var (
	errDeleted   = fmt.Errorf("%w: the topic is deleted", kerr.UnknownTopicOrPartition)
	errRecovered = fmt.Errorf("%w: the replica has stopped", kerr.NotLeaderForPartition)
)

// Partition is one replica of a partition, from one recovery of its shard to the
// next. Its exported methods are safe for concurrent use, and those that return
// an error fail with a *kerr.Error unless this node leads.
type Partition struct {
	residence
	shard     *Shard
	id        ID
	topicName string
	baseEpoch int32
	log       *log.Log
	logNumber uint32

	config     atomic.Pointer[Config]
	jobs       atomic.Pointer[ledger.Ledger]
	retired    atomic.Pointer[error]
	changed    atomic.Bool   // since it was last saved
	durableEnd atomic.Int64  // the last stable offset in the last durable manifest
	stable     atomic.Int64  // the last stable offset, if the log starts before it
	rewrites   atomic.Int32  // compactions and repairs, which Tidy would wait for
	leaving    atomic.Uint64 // see Definition
	readUntil  atomic.Int64  // see readerLease
	watchers   watchers

	// The state machine's own.
	end     int64 // the log may be further; see progress.go
	clockMs int64
	touched bool
	saved   []byte // this partition's part of the last manifest

	mu         sync.Mutex
	producers  producers
	epochs     epochs
	stopRepair context.CancelFunc
}

// ID names the partition.
func (p *Partition) ID() ID { return p.id }

// Shard is the shard that carries the partition.
func (p *Partition) Shard() *Shard { return p.shard }

// Config is the topic's configuration as the shard has it.
func (p *Partition) Config() Config { return *p.config.Load() }

func (p *Partition) String() string { return fmt.Sprintf("%s-%d", p.topicName, p.id.Index) }

// serving reads the term first. A replica retires its partitions before it leads
// again, so an old handle never passes for current in a new term.
func (p *Partition) serving() (term uint64, err error) {
	term, err = p.shard.leading()
	if retired := p.retired.Load(); retired != nil {
		return 0, *retired
	}
	return term, err
}

// LeaderEpoch is the epoch in which this node leads.
func (p *Partition) LeaderEpoch() (int32, error) {
	term, err := p.serving()
	if err != nil {
		return NoEpoch, err
	}
	return LeaderEpoch(p.baseEpoch, term), nil
}

// CheckEpoch compares the leader epoch that a client believes in, if any, with ours.
func (p *Partition) CheckEpoch(given int32) error {
	switch current, err := p.LeaderEpoch(); {
	case err != nil || given == NoEpoch || given == current:
		return err
	case given < current:
		return fenced(given, current)
	default:
		return fmt.Errorf("%w: the leader epoch is %d, not yet %d", kerr.UnknownLeaderEpoch, current, given)
	}
}

// Barrier is the shard's Barrier.
func (p *Partition) Barrier(ctx context.Context) error {
	if err := p.shard.Barrier(ctx); err != nil {
		return err
	}
	_, err := p.serving()
	return err
}

// retire makes the handle fail from now on. The log is still to be closed.
func (p *Partition) retire(cause error) {
	p.retired.CompareAndSwap(nil, &cause)
	p.mu.Lock()
	if p.stopRepair != nil {
		p.stopRepair()
	}
	p.mu.Unlock()
	p.watchers.wake()
}

// readError gives an error of the log its Kafka code.
func (p *Partition) readError(err error) error {
	if err == nil {
		return nil
	}
	if _, notServing := p.serving(); notServing != nil {
		return notServing
	}
	if errors.Is(err, log.ErrOutOfRange) {
		return fmt.Errorf("%w: %s: %w", kerr.OffsetOutOfRange, p, err)
	}
	p.shard.machine.noteFailure(err)
	return fmt.Errorf("%w: %s: %w", kerr.KafkaStorageError, p, err)
}
