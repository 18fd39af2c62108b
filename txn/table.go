package txn

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/partition"
)

const (
	// MaxIDBytes is the longest transactional id: what a record's key can hold.
	MaxIDBytes = 32767
	// MaxPartitions bounds one transaction, so that its record fits in a batch.
	MaxPartitions = 50_000
	// maxNodeBytes bounds the ids and transactions that clients can make a node hold.
	maxNodeBytes = 512 << 20
)

var errFull = fmt.Errorf("%w: this node's %d MiB for transactional ids are used up; reuse ids", kerr.PolicyViolation, maxNodeBytes>>20)

// config is what the tables of a node share.
type config struct {
	maxTimeout   time.Duration
	idExpiration time.Duration
	// deliver gets an ending's markers stored, and then calls table.finish.
	deliver func(ctx context.Context, id string, e *ending)

	maxBytes  int64
	usedBytes atomic.Int64
	serial    atomic.Int64
}

func (c *config) hasRoom(bytes int) bool { return c.usedBytes.Load()+int64(bytes) <= c.maxBytes }

// table is the state machine of one partition of the transaction topic.
type table struct {
	config   *config
	byID     map[string]*transaction
	hold     *hold
	schedule coordinator.Schedule[*transaction]

	key, value []byte // scratch for encoding
}

func newTable(config *config) *table {
	return &table{config: config, byID: map[string]*transaction{}}
}

// stamp is later than any before it: a table that is loaded again in the same
// epoch is on the same node, which has not restarted.
func (t *table) stamp(step *coordinator.Step) partition.Stamp {
	return partition.Stamp{CoordinatorEpoch: step.Epoch, Serial: t.config.serial.Add(1)}
}

// store follows every change to a transaction.
func (t *table) store(step *coordinator.Step, x *transaction) {
	x.updatedMs = step.Now.UnixMilli()
	t.key, t.value = appendKey(t.key[:0], x.id), x.appendValue(t.value[:0])
	step.Write(t.key, t.value)
	t.track(x)
}

// track books a transaction's memory and its next deadline.
func (t *table) track(x *transaction) {
	bytes := x.bytes()
	t.config.usedBytes.Add(int64(bytes - x.charged))
	x.charged = bytes
	switch {
	case x.ending != nil:
		t.schedule.Remove(x)
	case x.state == ongoing:
		t.schedule.Set(x, time.UnixMilli(x.startedMs).Add(x.timeout))
	default:
		t.schedule.Set(x, time.UnixMilli(x.updatedMs).Add(t.config.idExpiration))
	}
}

// Replay implements coordinator.Machine.
func (t *table) Replay(rawKey, value []byte) error {
	var key kmsg.TxnMetadataKey
	err := key.ReadFrom(rawKey)
	if err == nil && key.Version != keyVersion {
		return nil // another kind of record, skipped as in Kafka
	}
	delete(t.byID, key.TransactionalID)
	if err == nil && value != nil {
		var x *transaction
		if x, err = decodeTransaction(key.TransactionalID, value); err == nil {
			t.byID[x.id] = x
		}
	}
	if err != nil {
		return fmt.Errorf("the record with key %.200q is unreadable: %w", rawKey, err)
	}
	return nil
}

// Start implements coordinator.Machine: it sends again the markers that may be missing.
func (t *table) Start(step *coordinator.Step) {
	for _, x := range t.byID {
		if x.ending != nil {
			t.send(step, x)
		}
		t.track(x)
	}
}

// Deadline implements coordinator.Machine.
func (t *table) Deadline() time.Time { return t.schedule.Next() }

// Advance implements coordinator.Machine: it aborts transactions that have run out
// of time, and forgets ids that have been idle.
func (t *table) Advance(step *coordinator.Step) {
	for {
		x, due := t.schedule.PopDue(step.Now)
		if !due {
			return
		}
		if x.state == ongoing {
			step.Note(slog.LevelInfo, "aborting a transaction that timed out", slog.String("transactional_id", x.id), slog.Duration("timeout", x.timeout))
			t.fence(step, x, x.producer)
			continue
		}
		t.key = appendKey(t.key[:0], x.id)
		step.Write(t.key, nil)
		t.config.usedBytes.Add(-int64(x.charged))
		delete(t.byID, x.id)
	}
}

// Refresh implements coordinator.Machine. Deleted topics are noticed when their markers are due.
func (t *table) Refresh(*coordinator.Step) {}

// Discard implements coordinator.Machine.
func (t *table) Discard() {
	for _, x := range t.byID {
		t.config.usedBytes.Add(-int64(x.charged))
	}
}

// current returns the transaction of a producer that is not fenced.
func (t *table) current(id string, producer Producer) (*transaction, error) {
	x := t.byID[id]
	switch {
	case x == nil || x.producer.ID != producer.ID && x.previous.ID != producer.ID || producer.ID < 0:
		return nil, fmt.Errorf("%w: producer %d does not hold this transactional id, or the id has expired", kerr.InvalidProducerIDMapping, producer.ID)
	case x.producer != producer || producer.Epoch > lastEpoch:
		return nil, fenced(x, producer)
	}
	return x, nil
}

func fenced(x *transaction, given Producer) error {
	return fmt.Errorf("%w: producer %d in epoch %d was replaced, or its transaction has ended or timed out; the epoch is now %d",
		kerr.ProducerFenced, given.ID, given.Epoch, x.producer.Epoch)
}
