package partition

import (
	"container/list"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition/partitionpb"
	"splav/protocol"
)

const (
	// MaxProducers bounds the idempotent producers that one partition remembers.
	// Past it, a new producer takes the place of the one that has been silent
	// longest, or is refused if that one might still be retrying.
	MaxProducers = 100_000
	// producerRetryWindow is well above clients' default delivery time-outs.
	producerRetryWindow = 15 * time.Minute

	// rememberedBatches is how many requests Kafka's clients keep in flight.
	rememberedBatches = 5

	noOffset = -1
)

// sequenced is what a batch says of its place in its producer's stream.
type sequenced struct {
	producerID  int64
	epoch       int16
	first, last int32 // negative in a batch that a coordinator wrote

	transactional bool
	consent       Stamp
}

func placeOf(batch protocol.Batch, consent Stamp) sequenced {
	first := batch.BaseSequence()
	return sequenced{batch.ProducerID(), batch.ProducerEpoch(), first, addSequence(first, batch.LastOffsetDelta()), batch.IsTransactional(), consent}
}

// addSequence wraps to zero after the largest int32, as Kafka's sequences do.
func addSequence(sequence, n int32) int32 {
	return (sequence + n) & math.MaxInt32
}

// storedBatch is enough to answer a batch that is sent again.
type storedBatch struct {
	first, last   int32
	baseOffset    int64
	logAppendTime int64
}

type producer struct {
	id         int64
	lastSeenMs int64
	epoch      int16
	count      int
	batches    [rememberedBatches]storedBatch // oldest first
	openSince  int64                          // the first offset of its open transaction, or noOffset
	marked     Stamp                          // of its last marker
	place      *list.Element
}

func (p *producer) inTransaction() bool { return p.openSince != noOffset }

func (p *producer) lastSequence() int32 {
	if p.count == 0 {
		return -1
	}
	return p.batches[p.count-1].last
}

// producers is one partition's idempotence and transaction state. It does no I/O
// and reads no clock. The times it is given must not go back.
type producers struct {
	byID map[int64]*producer
	// A producer is in one of these. With an open transaction it is never forgotten.
	byIdle list.List // the longest silent first
	open   list.List // the oldest transaction first
}

// check decides what to do with a batch: store it (nil, nil), answer it as the
// duplicate of a stored one, or refuse it. For follows, see Append.Follows.
func (ps *producers) check(b sequenced, follows bool, nowMs int64) (*storedBatch, error) {
	p := ps.byID[b.producerID]
	if p != nil && b.epoch < p.epoch {
		return nil, staleEpoch(p, b.epoch)
	}
	switch err := checkTransaction(p, b); {
	case err != nil || b.first < 0:
		return nil, err
	case p == nil:
		return nil, ps.checkNew(b, follows, nowMs)
	case b.epoch > p.epoch:
		return nil, expectSequence(b, 0)
	}
	for i := range p.count {
		if stored := &p.batches[i]; stored.first == b.first && stored.last == b.last {
			return stored, nil
		}
	}
	return nil, expectSequence(b, addSequence(p.lastSequence(), 1))
}

func staleEpoch(p *producer, sent int16) error {
	return fmt.Errorf("%w: producer %d sent epoch %d, but has reached %d", kerr.InvalidProducerEpoch, p.id, sent, p.epoch)
}

func (ps *producers) checkNew(b sequenced, follows bool, nowMs int64) error {
	if follows {
		return fmt.Errorf("%w: producer %d sent sequence %d after a batch that was not stored",
			kerr.OutOfOrderSequenceNumber, b.producerID, b.first)
	}
	if len(ps.byID) >= MaxProducers && !ps.anySilentSince(nowMs-producerRetryWindow.Milliseconds()) {
		return fmt.Errorf("%w: the partition has had %d producers within %v; reuse producers",
			kerr.ThrottlingQuotaExceeded, MaxProducers, producerRetryWindow)
	}
	return nil
}

func expectSequence(b sequenced, want int32) error {
	if b.first == want {
		return nil
	}
	return fmt.Errorf("%w: producer %d at epoch %d sent sequence %d, expected %d",
		kerr.OutOfOrderSequenceNumber, b.producerID, b.epoch, b.first, want)
}

// record remembers a batch that passed check and was stored.
func (ps *producers) record(b sequenced, baseOffset, logAppendTime, nowMs int64) {
	p := ps.touch(b.producerID, b.epoch, nowMs)
	if b.transactional && !p.inTransaction() {
		ps.begin(p, baseOffset)
	}
	if b.first < 0 {
		return
	}
	if p.count == rememberedBatches {
		p.count = copy(p.batches[:], p.batches[1:])
	}
	p.batches[p.count] = storedBatch{b.first, b.last, baseOffset, logAppendTime}
	p.count++
}

// touch returns a producer that is about to have a batch or a marker stored.
func (ps *producers) touch(id int64, epoch int16, nowMs int64) *producer {
	p := ps.byID[id]
	if p == nil {
		if len(ps.byID) >= MaxProducers && ps.byIdle.Len() > 0 {
			ps.forget(ps.idlest())
		}
		p = ps.add(id)
	}
	if p.epoch != epoch {
		p.epoch, p.count = epoch, 0
	}
	if p.lastSeenMs = nowMs; !p.inTransaction() {
		ps.byIdle.MoveToBack(p.place)
	}
	return p
}

func (ps *producers) begin(p *producer, firstOffset int64) {
	ps.byIdle.Remove(p.place)
	p.openSince, p.place = firstOffset, ps.open.PushBack(p)
}

// anySilentSince reports whether expire would forget a producer.
func (ps *producers) anySilentSince(cutoffMs int64) bool {
	return ps.byIdle.Len() > 0 && ps.idlest().lastSeenMs <= cutoffMs
}

// expire forgets the producers that have stored nothing after the cutoff.
func (ps *producers) expire(cutoffMs int64) {
	for ps.anySilentSince(cutoffMs) {
		ps.forget(ps.idlest())
	}
}

// isLatest reports whether the batch at baseOffset is the producer's newest.
func (ps *producers) isLatest(producerID, baseOffset int64) bool {
	p := ps.byID[producerID]
	return p != nil && p.count > 0 && p.batches[p.count-1].baseOffset == baseOffset
}

func (ps *producers) idlest() *producer {
	return ps.byIdle.Front().Value.(*producer)
}

func (ps *producers) add(id int64) *producer {
	if ps.byID == nil {
		ps.byID = map[int64]*producer{}
	}
	p := &producer{id: id, openSince: noOffset}
	p.place = ps.byIdle.PushBack(p)
	ps.byID[id] = p
	return p
}

func (ps *producers) forget(p *producer) {
	ps.byIdle.Remove(p.place)
	delete(ps.byID, p.id)
}

func (ps *producers) save() []*partitionpb.Producer {
	saved := make([]*partitionpb.Producer, 0, len(ps.byID))
	for _, producers := range []*list.List{&ps.byIdle, &ps.open} {
		for e := producers.Front(); e != nil; e = e.Next() {
			saved = append(saved, e.Value.(*producer).save())
		}
	}
	return saved
}

func (p *producer) save() *partitionpb.Producer {
	out := &partitionpb.Producer{
		Id: p.id, Epoch: int32(p.epoch), LastSeenMs: p.lastSeenMs, CoordinatorEpoch: p.marked.CoordinatorEpoch, Serial: p.marked.Serial,
	}
	if p.inTransaction() {
		out.OpenSince = new(p.openSince)
	}
	for _, b := range p.batches[:p.count] {
		out.Batches = append(out.Batches, &partitionpb.StoredBatch{
			FirstSequence: b.first, LastSequence: b.last, BaseOffset: b.baseOffset, LogAppendTime: b.logAppendTime,
		})
	}
	return out
}

func (ps *producers) load(saved []*partitionpb.Producer) error {
	for _, in := range saved {
		if n := len(in.Batches); n > rememberedBatches || ps.byID[in.Id] != nil {
			return fmt.Errorf("producer %d is listed twice, or with %d batches", in.Id, n)
		}
		p := ps.add(in.Id)
		p.epoch, p.lastSeenMs, p.count = int16(in.Epoch), in.LastSeenMs, len(in.Batches)
		p.marked = Stamp{in.CoordinatorEpoch, in.Serial}
		if in.OpenSince != nil {
			ps.begin(p, *in.OpenSince)
		}
		for i, b := range in.Batches {
			p.batches[i] = storedBatch{b.FirstSequence, b.LastSequence, b.BaseOffset, b.LogAppendTime}
		}
	}
	return nil
}
