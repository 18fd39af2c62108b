package partition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/protocol"
	"splav/queue/ledger"
	"splav/replication"
)

// maxAppendBytes is the room in one entry for batches and their targets.
const maxAppendBytes = replication.MaxCommandBytes - 64

// Append is one validated batch from a producer.
type Append struct {
	Partition *Partition
	Batch     protocol.Batch
	// AcksAll holds the batch to the topic's min.insync.replicas.
	AcksAll bool
	// Follows says that an earlier batch of this producer and epoch is not known
	// to be stored. A producer new to the partition is then refused, where it
	// could otherwise start at any sequence and so skip that batch.
	Follows bool
	// Consent lets a transactional batch open a transaction in the partition.
	Consent Stamp
	// Jobs is what the ledger has to know of the batch.
	Jobs ledger.Tag
}

// Result is what became of one batch.
type Result struct {
	BaseOffset    int64 // -1 on error
	LogAppendTime int64 // -1 unless the topic stamps batches
	LogStart      int64
	// Duplicate says that the ledger knew the batch's token, so nothing was stored.
	Duplicate bool
	// Err wraps a *kerr.Error. After REQUEST_TIMED_OUT the batch may be stored,
	// after NOT_ENOUGH_REPLICAS_AFTER_APPEND it is, and after any other it is not.
	Err error
}

func refused(err error) Result {
	return Result{BaseOffset: -1, LogAppendTime: protocol.NoTimestamp, LogStart: -1, Err: err}
}

// Pending is a set of batches on their way into a shard's log.
type Pending struct {
	shard *Shard
	// results holds the refusals made before proposing; the entries fill the rest, in order.
	results []Result
	// replicas is, for each batch, the copies it waits for beyond a majority's, or nil.
	replicas []int
	entries  []proposed
	one      [1]proposed
}

type proposed struct {
	proposal *replication.Proposal[[]Result]
	batches  int
}

// Append proposes batches for this shard's partitions as one entry, or as several
// if one cannot hold them. It copies them, and returns without waiting for the
// commit. Calls enter the log in the order they are made.
func (s *Shard) Append(ctx context.Context, appends []Append) *Pending {
	now := time.Now()
	pending, d := s.newPending(len(appends)), newDraft(now, NoEpoch)
	defer d.release()

	term, shardErr := s.leading()
	if shardErr == nil {
		bytes := 0
		for i := range appends {
			bytes += len(appends[i].Batch)
		}
		shardErr = s.store.space.admit(now, bytes, s.replicas)
	}
	inSync := len(s.store.host.Leadership(s.id).InSync)
	for i := range appends {
		a := &appends[i]
		err := shardErr
		if err == nil {
			err = checkFraming(a.Batch)
		}
		if err == nil && a.AcksAll {
			err = pending.require(i, a.Partition, inSync)
		}
		if err != nil {
			pending.results[i] = refused(err)
			continue
		}
		if !d.fits(a.Batch) {
			pending.propose(ctx, term, d)
		}
		d.add(target{id: a.Partition.id, follows: a.Follows, batch: a.Batch, stamp: a.Consent, jobs: a.Jobs})
	}
	pending.propose(ctx, term, d)
	return pending
}

// AppendFenced is Append for a coordinator that loaded its state at leaderEpoch.
// The batches, which have no producer, are stored together and in that epoch, or
// not at all. They may use the disk's reserve.
func (p *Partition) AppendFenced(ctx context.Context, leaderEpoch int32, batches ...protocol.Batch) *Pending {
	targets := make([]target, 0, 1)
	for _, batch := range batches {
		targets = append(targets, target{id: p.id, batch: batch})
	}
	return p.proposeFenced(ctx, leaderEpoch, targets)
}

func (p *Partition) proposeFenced(ctx context.Context, leaderEpoch int32, targets []target) *Pending {
	pending, d := p.shard.newPending(len(targets)), newDraft(time.Now(), leaderEpoch)
	defer d.release()

	term, err := p.serving()
	if current := LeaderEpoch(p.baseEpoch, term); err == nil && current != leaderEpoch {
		err = fenced(leaderEpoch, current)
	}
	for i := 0; i < len(targets) && err == nil; i++ {
		if err = checkFraming(targets[i].batch); err == nil && !d.fits(targets[i].batch) {
			err = fmt.Errorf("%w: the batches together exceed %d bytes", kerr.RecordListTooLarge, maxAppendBytes)
		}
		d.add(targets[i])
	}
	if err != nil {
		return pending.refuse(err)
	}
	pending.propose(ctx, term, d)
	return pending
}

func (p *Pending) refuse(err error) *Pending {
	for i := range p.results {
		p.results[i] = refused(err)
	}
	return p
}

// checkFraming keeps out of the log a batch that no replica could apply.
func checkFraming(batch protocol.Batch) error {
	if len(batch)+maxTargetBytes > maxAppendBytes {
		return fmt.Errorf("%w: a batch of %d bytes cannot be replicated; the limit is %d",
			kerr.MessageTooLarge, len(batch), maxAppendBytes-maxTargetBytes)
	}
	if _, rest, err := protocol.NextBatch(batch); err != nil || len(rest) > 0 || batch.LastOffsetDelta() < 0 {
		return fmt.Errorf("%w: not exactly one record batch", kerr.CorruptMessage)
	}
	return nil
}

func (s *Shard) newPending(batches int) *Pending {
	p := &Pending{shard: s, results: make([]Result, batches)}
	p.entries = p.one[:0]
	return p
}

// require applies min.insync.replicas to the ith batch. As in Kafka, a value
// above the number of replicas means all of them.
func (p *Pending) require(i int, to *Partition, inSync int) error {
	replicas := len(p.shard.replicas)
	required := min(to.config.Load().RequiredReplicas(replicas), replicas)
	if inSync < required {
		return fmt.Errorf("%w: %s has %d replicas in sync and needs %d", kerr.NotEnoughReplicas, to, inSync, required)
	}
	if required > replicas/2+1 {
		if p.replicas == nil {
			p.replicas = make([]int, len(p.results))
		}
		p.replicas[i] = required
	}
	return nil
}

func (p *Pending) propose(ctx context.Context, term uint64, d *draft) {
	if len(d.appends) > 0 {
		p.entries = append(p.entries, proposed{p.shard.group.Propose(ctx, term, d.encode()...), len(d.appends)})
		d.reset()
	}
}

// Ready reports that Wait would return at once.
func (p *Pending) Ready() bool {
	for _, entry := range p.entries {
		select {
		case <-entry.proposal.Done():
		default:
			return false
		}
	}
	return p.replicas == nil
}

// Refused returns, without waiting, the error of a batch already known to have failed.
func (p *Pending) Refused() error {
	for i := range p.results {
		if p.results[i].Err != nil {
			return p.results[i].Err
		}
	}
	for _, entry := range p.entries {
		select {
		case <-entry.proposal.Done():
			if _, err := entry.proposal.Wait(context.Background()); err != nil {
				return proposalError(err)
			}
		default:
		}
	}
	return nil
}

// Wait returns a Result for each batch, in order. Call it once.
func (p *Pending) Wait(ctx context.Context) []Result {
	next := 0
	for _, entry := range p.entries {
		applied, err := entry.proposal.Wait(ctx)
		err = proposalError(err)
		for i := range entry.batches {
			for p.results[next].Err != nil {
				next++
			}
			if err != nil {
				p.results[next] = refused(err)
			} else {
				p.results[next] = p.confirm(ctx, next, entry.proposal.Index(), applied[i])
			}
			next++
		}
	}
	return p.results
}

// confirm waits for the replicas that the ith batch needs beyond a majority. For
// a duplicate it waits on the later entry, which covers the first.
func (p *Pending) confirm(ctx context.Context, i int, index uint64, result Result) Result {
	if result.Err != nil || p.replicas == nil || p.replicas[i] == 0 {
		return result
	}
	switch err := p.shard.group.WaitReplicated(ctx, index, p.replicas[i]); {
	case err == nil:
		return result
	case errors.Is(err, replication.ErrNotEnoughReplicas):
		return refused(fmt.Errorf("%w: the batch is stored, but on fewer than %d replicas", kerr.NotEnoughReplicasAfterAppend, p.replicas[i]))
	default:
		return refused(fmt.Errorf("%w: waiting for %d replicas: %w", kerr.RequestTimedOut, p.replicas[i], err))
	}
}

// draft gathers the appends of one entry.
type draft struct {
	command
	bytes  int
	header []byte
	parts  [][]byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft(now time.Time, leaderEpoch int32) *draft {
	d := drafts.Get().(*draft)
	d.timeMs, d.leaderEpoch = now.UnixMilli(), leaderEpoch
	return d
}

func (d *draft) fits(batch protocol.Batch) bool {
	return d.bytes+maxTargetBytes+len(batch) <= maxAppendBytes
}

func (d *draft) add(t target) {
	d.appends = append(d.appends, t)
	d.bytes += maxTargetBytes + len(t.batch)
}

func (d *draft) encode() [][]byte {
	d.header = d.appendHeader(d.header[:0])
	d.parts = append(d.parts[:0], d.header)
	for i := range d.appends {
		d.parts = append(d.parts, d.appends[i].batch)
	}
	return d.parts
}

func (d *draft) reset() {
	clear(d.appends)
	clear(d.parts)
	d.appends, d.parts, d.bytes = d.appends[:0], d.parts[:0], 0
}

func (d *draft) release() {
	d.reset()
	drafts.Put(d)
}
