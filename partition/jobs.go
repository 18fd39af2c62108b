package partition

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"splav/log"
	"splav/partition/partitionpb"
	"splav/protocol"
	"splav/queue/ledger"
	"splav/queue/ledger/ledgerpb"
)

// Jobs is the partition's ledger, which is nil until something is in it.
func (p *Partition) Jobs() *ledger.Ledger { return p.jobs.Load() }

// TopicName is the name of the partition's topic.
func (p *Partition) TopicName() string { return p.topicName }

// WithJobs yields the partitions that this node leads and that are queues or have a ledger.
func (s *Store) WithJobs(yield func(*Partition) bool) {
	for p := range s.partitions {
		if p.Jobs() == nil && !p.config.Load().Queue {
			continue
		}
		if _, err := p.serving(); err == nil && !yield(p) {
			return
		}
	}
}

// ChangeJobs commits a change to the ledger in leaderEpoch, and waits until it is applied here.
func (p *Partition) ChangeJobs(ctx context.Context, leaderEpoch int32, change *ledgerpb.Change) error {
	if err := p.shard.store.holds.awaitThaw(ctx); err != nil {
		return err
	}
	term, err := p.serving()
	if err != nil {
		return err
	}
	if current := LeaderEpoch(p.baseEpoch, term); current != leaderEpoch {
		return fenced(leaderEpoch, current)
	}
	change.TimeMs = time.Now().UnixMilli()
	return p.shard.changeFenced(ctx, term, leaderEpoch, &partitionpb.Change{Kind: &partitionpb.Change_Jobs{Jobs: &partitionpb.Jobs{Id: saveID(p.id), Change: change}}})
}

func (p *Partition) openLedger() *ledger.Ledger {
	if p.Jobs() == nil {
		p.jobs.Store(ledger.New())
	}
	return p.Jobs()
}

func (m *machine) applyJobs(jobs *partitionpb.Jobs, leaderEpoch int32, term uint64) ([]Result, error) {
	p := m.table.Load().byID[loadID(jobs.GetId())]
	if p == nil {
		return []Result{refused(m.table.Load().absence(loadID(jobs.GetId())))}, nil
	}
	// A move that is called off raises the epoch within a term. The next Dispatcher may
	// have read the ledger by now, and would never hear of this change.
	if current := LeaderEpoch(p.baseEpoch, term); leaderEpoch != NoEpoch && leaderEpoch != current {
		return []Result{refused(fenced(leaderEpoch, current))}, nil
	}
	p.changed.Store(true)
	switch err := p.openLedger().Apply(jobs.GetChange(), p.end, p.topicName, p.config.Load()); {
	case errors.Is(err, ledger.ErrUnknownChange):
		return nil, fmt.Errorf("%s: %w", p, err)
	case err != nil:
		return []Result{refused(err)}, nil
	}
	return nil, nil
}

// admitJobs enters a batch in the ledger, unless that refuses it or has it already.
// Nothing may refuse the batch afterwards.
func (p *Partition) admitJobs(t *target, nowMs int64) (result Result, admitted bool) {
	config := p.config.Load()
	if t.jobs == (ledger.Tag{}) && config.MaxLength == 0 {
		return Result{}, true
	}
	arrival := ledger.Arrival{Tag: t.jobs, Batch: t.batch, End: p.end, NowMs: nowMs, Topic: p.topicName, TopicConfig: config}
	p.changed.Store(true)
	switch first, duplicate, err := p.openLedger().Admit(&arrival); {
	case err != nil:
		return refused(err), false
	case duplicate:
		return Result{BaseOffset: first, LogAppendTime: protocol.NoTimestamp, LogStart: p.log.Start(), Duplicate: true}, false
	}
	p.openLedger().Record(&arrival)
	return Result{}, true
}

// removableBelow is the offset of a queue's first unsettled job.
func (p *Partition) removableBelow() int64 {
	if !p.config.Load().Queue {
		return math.MaxInt64
	}
	return p.Jobs().Floor(p.topicName)
}

// retentionStart is where the log should start. Only settling removes a queue's records.
func (p *Partition) retentionStart(now time.Time) int64 {
	switch config := p.config.Load(); {
	case config.Queue:
		return min(p.Jobs().Floor(p.topicName), p.stable.Load())
	case config.Delete:
		return p.log.RetentionStart(log.Retention{Age: config.Retention, Bytes: config.RetentionBytes}, now)
	}
	return 0
}

// sift frees the disk of a queue's settled jobs that lie behind an unsettled one.
// Settling is committed, so a recovery will come to the same ledger again.
func (p *Partition) sift(ctx context.Context, pace func(bytes int) time.Duration) error {
	p.rewrites.Add(1)
	defer p.rewrites.Add(-1)
	jobs := p.Jobs()
	sifted, err := p.log.Sift(ctx, log.Sifting{
		Below: p.durableEnd.Load(), Pace: pace,
		Needed: func(first, limit, most int64) int64 { return jobs.Needed(p.topicName, first, limit, most) },
	})
	if sifted {
		p.changed.Store(true)
	}
	return err
}
