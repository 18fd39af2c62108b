// Package coordinatortest is an internal topic in memory, for testing
// coordinators through failovers and failed writes.
package coordinatortest

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/partition"
	"splav/protocol"
)

// Partition is a topic of one partition, replicated between any number of nodes.
type Partition struct {
	mu        sync.Mutex
	epoch     int32
	believers map[int32]int32 // the epoch at which each node thinks it leads
	changed   chan struct{}
	committed []protocol.Batch
	holding   bool
	held      []*entry
	refusal   error
	verdict   error
}

// entry is a batch, or a barrier if batch is nil.
type entry struct {
	batch   protocol.Batch
	epoch   int32
	outcome chan error
	refusal error
}

func (e *entry) Wait(ctx context.Context) error {
	select {
	case err := <-e.outcome:
		return err
	case <-ctx.Done():
		return kerr.RequestTimedOut
	}
}

// New returns a partition led by node 1.
func New() *Partition {
	p := &Partition{changed: make(chan struct{})}
	p.Elect(1)
	return p
}

// Elect makes node the leader, and tells the others.
func (p *Partition) Elect(node int32) {
	p.mu.Lock()
	p.believers = map[int32]int32{}
	p.mu.Unlock()
	p.Usurp(node)
}

// Usurp makes node the leader, while the last one believes it still is.
func (p *Partition) Usurp(node int32) {
	p.mu.Lock()
	p.epoch++
	p.believers[node] = p.epoch
	p.mu.Unlock()
	p.Announce()
}

// Announce signals a change of the cluster's metadata.
func (p *Partition) Announce() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.changed = make(chan struct{})
}

// Hold keeps batches and barriers from committing until Release.
func (p *Partition) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holding = true
}

// Held counts the batches and barriers that wait for Release.
func (p *Partition) Held() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.held)
}

// Release commits what was held, in order.
func (p *Partition) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.held {
		p.commit(e)
	}
	p.holding, p.held = false, nil
}

// RefuseNext fails the next Append at once.
func (p *Partition) RefuseNext(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusal = err
}

// JudgeNext makes the next transactional write wait its turn, and then be refused.
func (p *Partition) JudgeNext(refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdict = refusal
}

// Batches returns what is committed.
func (p *Partition) Batches() []protocol.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.committed)
}

func (p *Partition) commit(e *entry) {
	if e.epoch != p.epoch {
		e.outcome <- kerr.FencedLeaderEpoch
		return
	}
	if e.batch != nil && e.refusal == nil {
		p.committed = append(p.committed, e.batch)
	}
	e.outcome <- e.refusal
}

func (p *Partition) queue(batch protocol.Batch, epoch int32) *entry {
	e := &entry{batch: batch, epoch: epoch, outcome: make(chan error, 1)}
	if batch != nil && batch.IsTransactional() {
		e.refusal, p.verdict = p.verdict, nil
	}
	if p.holding {
		p.held = append(p.held, e)
	} else {
		p.commit(e)
	}
	return e
}

// On is the topic as a node sees it.
func (p *Partition) On(node int32) coordinator.Topic { return view{p, node} }

type view struct {
	*Partition
	node int32
}

func (view) Partitions() int32 { return 1 }

func (v view) Changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.changed
}

func (v view) Lead(int32) (coordinator.Log, coordinator.Tenure, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	epoch, leading := v.believers[v.node]
	return v, coordinator.Tenure{Epoch: epoch}, leading
}

func (v view) Append(_ context.Context, epoch int32, batch protocol.Batch) (coordinator.Pending, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.refusal; err != nil {
		v.refusal = nil
		return nil, err
	}
	return v.queue(batch, epoch), nil
}

func (v view) Stage(ctx context.Context, epoch int32, batch protocol.Batch, _ partition.Stamp) (coordinator.Pending, error) {
	return v.Append(ctx, epoch, batch)
}

func (v view) Mark(ctx context.Context, epoch int32, m partition.Marker) (coordinator.Pending, error) {
	return v.Append(ctx, epoch, protocol.Marker{ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Commit: m.Commit}.Batch(0))
}

func (v view) Barrier(ctx context.Context) error {
	v.mu.Lock()
	barrier := v.queue(nil, v.believers[v.node])
	v.mu.Unlock()
	return barrier.Wait(ctx)
}

func (v view) Scan(visit func(protocol.Batch) error) error {
	for _, batch := range v.Batches() {
		if err := visit(batch); err != nil {
			return err
		}
	}
	return nil
}
