package partition

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/log"
	"splav/protocol"
)

// Stamp orders what a transaction's coordinators decide. A coordinator stamps its
// consent to a producer's first batch, and later the marker. A batch whose stamp is
// older than a marker that has landed belongs to the transaction that it ended;
// storing it would open one that nobody ends. The zero Stamp is none.
type Stamp struct {
	CoordinatorEpoch int32
	Serial           int64 // from 1
}

func (s Stamp) after(other Stamp) bool {
	return cmp.Or(cmp.Compare(s.CoordinatorEpoch, other.CoordinatorEpoch), cmp.Compare(s.Serial, other.Serial)) > 0
}

// Marker ends a producer's transaction in a partition.
type Marker struct {
	ProducerID    int64
	ProducerEpoch int16
	Commit        bool
	// Bumped says that the transaction ran in an epoch below ProducerEpoch.
	Bumped bool
	// Stamp has no Serial in a marker that an operator sends.
	Stamp Stamp
}

// Aborted is a transaction whose records a read_committed consumer must skip.
type Aborted = log.Aborted

// Producer is what a partition knows of one producer.
type Producer struct {
	ID            int64
	Epoch         int16
	LastSequence  int32 // -1 if it has sent nothing in this epoch
	LastTimestamp int64
	// CoordinatorEpoch is that of its last marker, and OpenSince the first offset of
	// its open transaction. Both are -1 if there is none.
	CoordinatorEpoch int32
	OpenSince        int64
}

func (m Marker) target(id ID, now time.Time) target {
	content := protocol.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Commit, CoordinatorEpoch: m.Stamp.CoordinatorEpoch}
	return target{id: id, stamp: m.Stamp, bumped: m.Bumped, batch: content.Batch(now.UnixMilli())}
}

// Mark proposes a marker for some of this shard's partitions. Neither a full disk
// nor min.insync.replicas refuses it. A marker that is there already succeeds with
// a BaseOffset of -1.
func (s *Shard) Mark(ctx context.Context, marker Marker, partitions []ID) *Pending {
	now := time.Now()
	pending, d := s.newPending(len(partitions)), newDraft(now, NoEpoch)
	defer d.release()
	term, err := s.leading()
	if err != nil {
		return pending.refuse(err)
	}
	t := marker.target(ID{}, now)
	for _, t.id = range partitions {
		if !d.fits(t.batch) {
			pending.propose(ctx, term, d)
		}
		d.add(t)
	}
	pending.propose(ctx, term, d)
	return pending
}

// MarkFenced is Mark for a coordinator of this partition; see AppendFenced.
func (p *Partition) MarkFenced(ctx context.Context, leaderEpoch int32, marker Marker) *Pending {
	return p.proposeFenced(ctx, leaderEpoch, []target{marker.target(p.id, time.Now())})
}

// AppendFencedInTransaction is AppendFenced for a batch in a producer's transaction.
func (p *Partition) AppendFencedInTransaction(ctx context.Context, leaderEpoch int32, batch protocol.Batch, consent Stamp) *Pending {
	return p.proposeFenced(ctx, leaderEpoch, []target{{id: p.id, stamp: consent, batch: batch}})
}

// InTransaction reports whether a producer has a transaction open here in that
// epoch. Its batches then need no consent.
func (p *Partition) InTransaction(producerID int64, epoch int16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.producers.byID[producerID]
	return known != nil && known.epoch == epoch && known.inTransaction()
}

// Producers lists the partition's producers by id.
func (p *Partition) Producers() ([]Producer, error) {
	if _, err := p.serving(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	listed := make([]Producer, 0, len(p.producers.byID))
	for _, known := range p.producers.byID {
		described := Producer{known.id, known.epoch, known.lastSequence(), known.lastSeenMs, known.marked.CoordinatorEpoch, known.openSince}
		if known.marked == (Stamp{}) {
			described.CoordinatorEpoch = -1
		}
		listed = append(listed, described)
	}
	p.mu.Unlock()
	slices.SortFunc(listed, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return listed, nil
}

// ReadCommitted is Read that stops at the last stable offset, and lists the
// aborted transactions among the records.
func (p *Partition) ReadCommitted(offset int64, maxBytes int, atLeastOne bool) (protocol.Records, []Aborted, Offsets, error) {
	if _, err := p.serving(); err != nil {
		return nil, nil, Offsets{}, err
	}
	offsets := p.offsets()
	records, aborted, err := p.log.ReadCommitted(offset, offsets.Stable, maxBytes, atLeastOne)
	if err == nil && records.Len() == 0 {
		records, err = nil, records.Close()
	}
	return records, aborted, offsets, p.readError(err)
}

// decideMarker returns the batch to store for a marker, or nil if it is there already.
func (p *Partition) decideMarker(t *target, nowMs int64) (protocol.Batch, error) {
	content, err := t.batch.Marker()
	if err != nil {
		return nil, err
	}
	marker := Marker{content.ProducerID, content.ProducerEpoch, content.Commit, t.bumped, t.stamp}
	if repeated, err := p.producers.checkMarker(marker); repeated || err != nil {
		return nil, err
	}
	first := p.producers.mark(marker, nowMs)
	if first == noOffset || marker.Commit {
		return t.batch, nil
	}
	content.Headers = log.AbortHeaders(first, p.producers.stable(p.end+1))
	return content.Batch(t.batch.MaxTimestamp()), nil
}

// checkMarker fences a marker, or finds that it has landed before. A second copy
// must not be stored: it could end the producer's next transaction.
func (ps *producers) checkMarker(m Marker) (repeated bool, err error) {
	switch p := ps.byID[m.ProducerID]; {
	case p == nil:
		return false, nil
	case m.ProducerEpoch < p.epoch:
		return false, staleEpoch(p, m.ProducerEpoch)
	case m.Bumped && m.ProducerEpoch == p.epoch:
		return true, nil
	case m.Stamp.CoordinatorEpoch < p.marked.CoordinatorEpoch:
		return false, fmt.Errorf("%w: producer %d has a marker from coordinator epoch %d, later than %d",
			kerr.TransactionCoordinatorFenced, p.id, p.marked.CoordinatorEpoch, m.Stamp.CoordinatorEpoch)
	default:
		return m.Stamp.Serial != 0 && !m.Stamp.after(p.marked), nil
	}
}

// mark ends the producer's transaction, and returns its first offset if one was open.
func (ps *producers) mark(m Marker, nowMs int64) (first int64) {
	p := ps.touch(m.ProducerID, m.ProducerEpoch, nowMs)
	if m.Stamp.Serial != 0 { // an operator's slip must not fence the real coordinator
		p.marked = m.Stamp
	}
	if first = p.openSince; p.inTransaction() {
		ps.open.Remove(p.place)
		p.openSince, p.place = noOffset, ps.byIdle.PushBack(p)
	}
	return first
}

// checkTransaction keeps a batch from opening a transaction without consent, and
// keeps other batches out of an open one. The producer may be nil.
func checkTransaction(p *producer, b sequenced) error {
	open := p != nil && p.inTransaction()
	switch {
	case !b.transactional && open:
		return fmt.Errorf("%w: producer %d sent a batch outside its open transaction", kerr.InvalidTxnState, b.producerID)
	case !b.transactional, open && p.epoch == b.epoch:
		return nil
	case b.consent.Serial == 0 || p != nil && !b.consent.after(p.marked):
		return fmt.Errorf("%w: the transaction of producer %d ended before its batch arrived", kerr.InvalidTxnState, b.producerID)
	}
	return nil
}

// stable is the last stable offset of a log that ends at end.
func (ps *producers) stable(end int64) int64 {
	if first := ps.open.Front(); first != nil {
		return first.Value.(*producer).openSince
	}
	return end
}

// publishStable follows a flush, so that readers find the markers of all before it.
func (p *Partition) publishStable() { p.stable.Store(p.producers.stable(p.end)) }
