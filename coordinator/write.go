package coordinator

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
)

const (
	// MaxAtomicBytes of one step's records, each counted with RecordOverheadBytes,
	// go into one batch. More are cut into batches that commit in order; a
	// machine must not yield a single record above it.
	MaxAtomicBytes = 32 << 20
	// RecordOverheadBytes bounds what a batch adds to a record's key and value.
	RecordOverheadBytes = 32
)

// write is one step's records on their way into the log.
type write struct {
	previous *write
	batches  []Pending
	first    [1]Pending // backs batches in the usual case
	timeout  *time.Timer
	// proposed is a transactional write after the batches.
	proposed Pending
	verdict  Verdict
	// err and settled cover this write and all before it.
	err     error
	settled chan struct{}
}

// queue hands records to the log, fenced by the epoch the state was loaded at.
func (in *instance[M]) queue(records []protocol.Record, proposal *proposal) *write {
	if len(records) == 0 && proposal == nil {
		return nil
	}
	w := &write{previous: in.tail, settled: make(chan struct{})}
	w.batches = w.first[:0]
	w.timeout = time.AfterFunc(in.writeTimeout, in.timeOut)
	in.tail = w
	for len(records) > 0 {
		count := fitting(records)
		pending, err := in.log.Append(in.ctx, in.tenure.Epoch, protocol.NewBatch(records[:count]))
		if err != nil {
			// Resign within the turn: no later write may land without this one.
			in.fail(w, err)
			break
		}
		w.batches, records = append(w.batches, pending), records[count:]
	}
	if proposal != nil && w.err == nil {
		in.propose(w, proposal)
	}
	return w
}

// fitting is how many of the records go into the next batch.
func fitting(records []protocol.Record) int {
	bytes := 0
	for i, record := range records {
		bytes += len(record.Key) + len(record.Value) + RecordOverheadBytes
		if bytes > MaxAtomicBytes && i > 0 {
			return i
		}
	}
	return len(records)
}

// settle learns the outcome of w. Its writer does this even if its client has
// gone, because later steps depend on the answer.
func (in *instance[M]) settle(w *write) {
	for _, batch := range w.batches {
		if err := batch.Wait(in.ctx); err != nil {
			in.fail(w, err)
		}
	}
	var refusal error
	if w.proposed != nil {
		if refusal = w.proposed.Wait(in.ctx); refusal != nil && !isRefusal(refusal) {
			in.fail(w, refusal)
		}
	}
	w.timeout.Stop()
	if w.previous != nil {
		<-w.previous.settled
		if w.err == nil {
			w.err = w.previous.err
		}
	}
	if w.proposed != nil && w.err == nil {
		in.pronounce(w, refusal)
	}
	w.previous, w.batches, w.first[0], w.proposed, w.verdict = nil, nil, nil, nil, nil
	close(w.settled)
}

func (in *instance[M]) fail(w *write, cause error) {
	w.err = kerr.NotCoordinator
	in.resign(cause)
}

func (in *instance[M]) timeOut() { in.resign(context.DeadlineExceeded) }

func (in *instance[M]) resign(cause error) {
	if in.ctx.Err() == nil {
		in.logger.Warn("a coordinator's write failed; its state will be loaded again", "error", cause)
	}
	in.retire()
}

// committed waits for w and every write before it.
func (in *instance[M]) committed(ctx context.Context, w *write) error {
	if w == nil {
		return nil
	}
	select {
	case <-w.settled:
	default:
		if err := in.wait(ctx, w.settled); err != nil {
			return err
		}
	}
	return w.err
}
