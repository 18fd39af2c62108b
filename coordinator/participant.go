package coordinator

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition"
	"splav/protocol"
)

// Participant is a Machine whose records can be part of producers' transactions.
type Participant interface {
	// ReplayStaged is Replay for a record in a transaction.
	ReplayStaged(producerID int64, key, value []byte) error
	// ReplayMarker ends the producer's transaction.
	ReplayMarker(producerID int64, commit bool)
}

// ErrRepeated is the verdict on a marker that the log has already.
var ErrRepeated = errors.New("the marker is in the log already")

// Verdict tells a machine whether the log took a transactional write. The log
// fences producers, so unlike other writes these can be refused without harm.
// Verdicts run in the order of the log, each like a step that writes nothing,
// and before the step that asked returns.
type Verdict func(now time.Time, refusal error)

// proposal is a step's transactional write: staged records, or else a marker.
type proposal struct {
	staged  protocol.Batch
	consent partition.Stamp
	marker  partition.Marker
	verdict Verdict
}

// Stage puts the records that the step has yielded so far into a producer's
// transaction. There must be some, and at most MaxAtomicBytes.
func (s *Step) Stage(producerID int64, producerEpoch int16, consent partition.Stamp, verdict Verdict) {
	s.proposal = &proposal{staged: protocol.NewTransactionalBatch(producerID, producerEpoch, s.Records), consent: consent, verdict: verdict}
	s.Records = s.Records[:0]
}

// Mark yields a marker. A step may call Stage or Mark once.
func (s *Step) Mark(marker partition.Marker, verdict Verdict) {
	s.proposal = &proposal{marker: marker, verdict: verdict}
}

// propose queues a transactional write behind the step's other records.
func (in *instance[M]) propose(w *write, p *proposal) {
	var err error
	if p.staged != nil {
		w.proposed, err = in.log.Stage(in.ctx, in.tenure.Epoch, p.staged, p.consent)
	} else {
		w.proposed, err = in.log.Mark(in.ctx, in.tenure.Epoch, p.marker)
	}
	if w.verdict = p.verdict; err != nil {
		in.fail(w, err)
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, ErrRepeated) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.TransactionCoordinatorFenced)
}

// pronounce runs once every earlier write is settled.
func (in *instance[M]) pronounce(w *write, refusal error) {
	if w.err = in.takeTurn(in.ctx); w.err != nil {
		w.err = kerr.NotCoordinator
		return
	}
	w.verdict(time.Now(), refusal)
	in.setAlarm()
	<-in.turn
}

func replay(machine Machine, batch protocol.Batch) error {
	if !batch.IsTransactional() {
		return batch.Records(func(r protocol.Record) error { return machine.Replay(r.Key, r.Value) })
	}
	participant, ok := machine.(Participant)
	switch {
	case !ok:
		return fmt.Errorf("the batch at offset %d is transactional, which this topic does not allow", batch.BaseOffset())
	case !batch.IsControl():
		return batch.Records(func(r protocol.Record) error { return participant.ReplayStaged(batch.ProducerID(), r.Key, r.Value) })
	}
	marker, err := batch.Marker()
	if err == nil {
		participant.ReplayMarker(marker.ProducerID, marker.Commit)
	}
	return err
}
