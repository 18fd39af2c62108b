package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"splav/disk"
	"splav/log"
	"splav/partition/partitionpb"
	"splav/protocol"
	"splav/replication"
)

// caller is replication.Host's Call.
type caller func(ctx context.Context, node int32, method string, request []byte) ([]byte, error)

// environment is what the state machines of one node share.
type environment struct {
	fs     disk.FS
	logs   *log.Store
	logger *slog.Logger
	call   caller
	// A token asks upkeep to delete files, or to look for damage.
	untidy, damaged chan struct{}
	// flushes counts writes, so that compaction can tell when to hold back.
	flushes atomic.Uint64
}

func newEnvironment(fs disk.FS, logger *slog.Logger, call caller) *environment {
	return &environment{
		fs: fs, logs: log.NewStore(fs, 0, logger), logger: logger, call: call,
		untidy: make(chan struct{}, 1), damaged: make(chan struct{}, 1),
	}
}

// noteFailure starts a repair if err is about damage.
func (e *environment) noteFailure(err error) {
	if errors.Is(err, disk.ErrDamaged) {
		nudge(e.damaged)
	}
}

// machine is a shard's state machine.
type machine struct {
	*environment
	shard *Shard
	dir   string
	table atomic.Pointer[table]
	trash *trash

	commands uint64
	progress progress
	captured *capture
	// captures has, by token, where this node's own Capture commands deliver.
	captures sync.Map

	// Kept between calls of Apply, to save allocations.
	command command
	touched []*Partition
}

var _ replication.StateMachine[[]Result] = (*machine)(nil)

func newMachine(env *environment, shard *Shard, dir string) *machine {
	m := &machine{environment: env, shard: shard, dir: dir, trash: newTrash(env.fs, dir)}
	m.table.Store(newTable())
	return m
}

// Apply gives an awaited append a Result for each batch. A change has one only if it is refused.
func (m *machine) Apply(entries []replication.Entry, results [][]Result) (err error) {
	c := &m.command
	for i, entry := range entries {
		if err := c.decode(entry.Command); err != nil {
			return fmt.Errorf("entry %d: %w", entry.Index, err)
		}
		m.commands++
		if c.change != nil {
			results[i], err = m.applyChange(c, entry.Term)
		} else {
			results[i], err = m.applyAppends(c, entry)
		}
		clear(c.appends)
		if err != nil {
			return err
		}
	}
	return m.flush()
}

func (m *machine) applyAppends(c *command, entry replication.Entry) (results []Result, err error) {
	if entry.Awaited {
		results = make([]Result, len(c.appends))
	}
	partitions := m.table.Load().byID
	for i := range c.appends {
		t := &c.appends[i]
		t.origin = originOf(entry, i)
		var result Result
		if p := partitions[t.id]; p == nil {
			result = refused(m.table.Load().absence(t.id))
		} else {
			if result, err = p.applyAppend(c, t, entry.Term); err != nil {
				return nil, err
			}
			if result.Err == nil && !p.touched {
				p.touched, m.touched = true, append(m.touched, p)
			}
		}
		if results != nil {
			results[i] = result
		}
	}
	return results, nil
}

// applyAppend decides on one batch, and gathers it for the next flush.
func (p *Partition) applyAppend(c *command, t *target, term uint64) (Result, error) {
	epoch := LeaderEpoch(p.baseEpoch, term)
	if c.leaderEpoch != NoEpoch && c.leaderEpoch != epoch {
		return refused(fenced(c.leaderEpoch, epoch)), nil
	}
	nowMs, batch := max(p.clockMs, c.timeMs), t.batch
	result := Result{BaseOffset: p.end, LogAppendTime: protocol.NoTimestamp, LogStart: p.log.Start()}
	if p.config.Load().LogAppendTime {
		result.LogAppendTime = nowMs
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if batch.IsControl() {
		var err error
		if batch, err = p.decideMarker(t, nowMs); batch == nil {
			return refused(err), nil
		}
	} else if batch.ProducerID() > protocol.NoProducer {
		place := placeOf(batch, t.stamp)
		duplicate, err := p.producers.check(place, t.follows, nowMs)
		if err != nil {
			// Clients compare the log start with their last offset, to tell expiry from loss.
			return Result{BaseOffset: -1, LogAppendTime: protocol.NoTimestamp, LogStart: result.LogStart, Err: err}, nil
		}
		if duplicate != nil {
			result.BaseOffset, result.LogAppendTime = duplicate.baseOffset, duplicate.logAppendTime
			return result, nil
		}
		if other, admitted := p.admitJobs(t, nowMs); !admitted {
			return other, nil
		}
		p.producers.record(place, result.BaseOffset, result.LogAppendTime, nowMs)
	} else if other, admitted := p.admitJobs(t, nowMs); !admitted {
		return other, nil
	}
	p.epochs.note(epoch, p.end)
	p.clockMs, p.end = nowMs, p.end+int64(batch.LastOffsetDelta())+1

	switch next := p.log.Next(); {
	case next == result.BaseOffset:
		p.log.AppendFrom(t.origin, batch, epoch, result.LogAppendTime, time.UnixMilli(nowMs))
	case next < p.end: // else an unfinished catch-up has stored the batch already
		return Result{}, fmt.Errorf("%s: the log ends at offset %d, where a batch starts at %d", p, next, result.BaseOffset)
	}
	return result, nil
}

// flush writes each touched partition once.
func (m *machine) flush() error {
	for _, p := range m.touched {
		p.touched = false
		p.changed.Store(true)
		if err := p.log.Flush(); err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		p.publishStable()
		p.watchers.wake()
	}
	m.flushes.Add(uint64(len(m.touched)))
	clear(m.touched)
	m.touched = m.touched[:0]
	return nil
}

func (m *machine) applyChange(c *command, term uint64) ([]Result, error) {
	if err := m.flush(); err != nil {
		return nil, err
	}
	switch kind := c.change.Kind.(type) {
	case *partitionpb.Change_Reconcile:
		if kind.Reconcile.GetMetadataVersion() < m.table.Load().metadataVersion {
			return []Result{refused(ErrStaleMetadata)}, nil
		}
		return nil, m.reconcile(kind.Reconcile)
	case *partitionpb.Change_Transit:
		return nil, m.applyTransit(kind.Transit)
	case *partitionpb.Change_MoveStarts:
		return m.table.Load().refusal(kind.MoveStarts), m.moveStarts(kind.MoveStarts.GetMoves())
	case *partitionpb.Change_ExpireProducers:
		m.expireProducers(kind.ExpireProducers.GetCutoffMs())
		return nil, nil
	case *partitionpb.Change_Jobs:
		return m.applyJobs(kind.Jobs, c.leaderEpoch, term)
	default:
		return nil, errBadCommand
	}
}
