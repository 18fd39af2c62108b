package partition

import (
	"context"
	"errors"
	"time"

	"splav/log"
	"splav/partition/partitionpb"
)

const (
	// The scrub reads scrubStepBytes a second, and rests between passes.
	scrubStepBytes = 4 << 20
	firstScrubRest = 10 * time.Minute
	scrubRest      = 24 * time.Hour
	// scrubVisitBytes is what opening a log counts as, so that many small ones go slowly too.
	scrubVisitBytes = 16 << 10

	minRepairDelay = 250 * time.Millisecond
	maxRepairDelay = time.Minute
)

var errNoOtherReplica = errors.New("there is no other replica")

func (s *Store) scrubLoop(ctx context.Context) {
	for rest := firstScrubRest; pause(ctx, rest); rest = scrubRest {
		s.scrubAll(ctx)
	}
}

// scrubAll finds rot in what nobody reads, while other replicas still have a sound copy.
func (s *Store) scrubAll(ctx context.Context) {
	var spent int64
	for p := range s.partitions {
		for offset, end := p.log.Start(), p.log.End(); offset < end; {
			next, bytes, err := p.log.Verify(offset, scrubStepBytes)
			if err != nil {
				s.report(ctx, "could not scrub a log", p, err)
				break
			}
			if len(p.log.Damage()) > 0 {
				nudge(s.damaged)
			}
			offset, spent = next, spent+max(bytes, scrubVisitBytes)
			for ; spent >= scrubStepBytes; spent -= scrubStepBytes {
				if !pause(ctx, time.Second) {
					return
				}
			}
		}
	}
}

// repairLoop sleeps until damage is found, and then tries until none is left.
func (s *Store) repairLoop(ctx context.Context) {
	for {
		select {
		case <-s.damaged:
		case <-ctx.Done():
			return
		}
		for delay := minRepairDelay; !s.repairAll(ctx); delay = min(2*delay, maxRepairDelay) {
			if !pause(ctx, delay) {
				return
			}
		}
	}
}

func (s *Store) repairAll(ctx context.Context) (whole bool) {
	whole = true
	for p := range s.partitions {
		damage := p.log.Damage()
		if len(damage) == 0 {
			continue
		}
		err := p.repair(ctx, p.shard.others())
		switch {
		case err == nil:
			s.logger.Warn("repaired a damaged log from another replica", "partition", p.String(), "damage", damage[0].Error())
		case ctx.Err() == nil && p.retired.Load() == nil:
			whole = false
			s.logger.Error("a damaged log cannot be repaired yet", "partition", p.String(), "damage", damage[0].Error(), "error", err)
		}
	}
	return whole
}

// repair tries each of the nodes in turn.
func (p *Partition) repair(ctx context.Context, nodes []int32) (err error) {
	if len(nodes) == 0 {
		return errNoOtherReplica
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.mu.Lock()
	p.stopRepair = cancel // closing the log waits for Repair
	p.mu.Unlock()
	if retired := p.retired.Load(); retired != nil {
		return *retired
	}
	p.rewrites.Add(1)
	defer p.rewrites.Add(-1)
	defer p.changed.Store(true)
	for _, node := range nodes {
		failed := p.log.Repair(ctx, p.sourceOn(node))
		if failed == nil {
			return nil
		}
		err = errors.Join(err, failed)
	}
	return err
}

func (p *Partition) sourceOn(node int32) log.Source {
	m := p.shard.machine
	return func(ctx context.Context, offset int64) (log.Transfer, error) {
		answers, err := m.pull(ctx, node, m.table.Load().reconciles, []*partitionpb.PullRequest_Want{{Id: saveID(p.id), Offset: offset, Stay: p.stay}})
		if err != nil {
			return log.Transfer{}, err
		}
		if answers[0].Deleted {
			return log.Transfer{}, errDeleted
		}
		return log.DecodeTransfer(answers[0].Transfer)
	}
}
