package partition

import (
	"context"
	"errors"
	"slices"
	"time"

	"splav/log"
	"splav/partition/partitionpb"
	"splav/replication"
)

const (
	tidyInterval = 10 * time.Second
	// minUpkeepInterval keeps an interval of zero from spinning.
	minUpkeepInterval = 10 * time.Millisecond
	proposalTimeout   = 10 * time.Second
)

// startUpkeep gives each job one loop for the whole node, so that a long
// compaction holds up neither retention nor repair.
func (s *Store) startUpkeep(ctx context.Context) {
	every := func(interval time.Duration, nudged <-chan struct{}, job func(context.Context)) {
		s.tasks.Go(func() {
			for pauseUnless(ctx, max(interval, minUpkeepInterval), nudged) {
				job(ctx)
			}
		})
	}
	every(s.settings.Load().RetentionCheckInterval, nil, s.proposeRetention)
	every(s.settings.Load().ProducerIDExpirationCheckInterval, nil, s.proposeProducerExpiry)
	every(tidyInterval, s.untidy, s.tidyAll)
	s.tasks.Go(func() { s.compactLoop(ctx) })
	s.tasks.Go(func() { s.repairLoop(ctx) })
	s.tasks.Go(func() { s.scrubLoop(ctx) })
	s.tasks.Go(func() { s.wakeOnLostLeadership(ctx) })
	s.tasks.Go(func() { s.space.watchPeers(ctx, s.peers, s.call) })
}

// wakeOnLostLeadership sends long polls on to the new leader.
func (s *Store) wakeOnLostLeadership(ctx context.Context) {
	led := map[replication.GroupID]uint64{}
	for {
		changed := s.host.Changed()
		for _, shard := range s.all() {
			// A whole term may have come and gone since the last look.
			if term, leading := shard.Term(); !leading || term != led[shard.id] {
				led[shard.id] = term
				for _, p := range shard.machine.table.Load().sorted {
					p.watchers.wake()
				}
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) proposeRetention(ctx context.Context) {
	if s.holds.any(time.Now()) {
		return
	}
	s.proposeForEachLed(ctx, func(t *table, now time.Time) (changes []*partitionpb.Change) {
		var moves []*partitionpb.MoveStarts_Move
		for _, p := range t.byID {
			if start := p.retentionStart(now); start > p.log.Start() {
				moves = append(moves, &partitionpb.MoveStarts_Move{Id: saveID(p.id), Start: start})
			}
		}
		for some := range slices.Chunk(moves, maxChangesPerEntry) {
			changes = append(changes, &partitionpb.Change{Kind: &partitionpb.Change_MoveStarts{MoveStarts: &partitionpb.MoveStarts{Moves: some}}})
		}
		return changes
	})
}

func (s *Store) proposeProducerExpiry(ctx context.Context) {
	s.proposeForEachLed(ctx, func(t *table, now time.Time) []*partitionpb.Change {
		expire := &partitionpb.ExpireProducers{CutoffMs: now.UnixMilli() - s.settings.Load().ProducerIDExpiration.Milliseconds()}
		due := slices.ContainsFunc(t.sorted, func(p *Partition) bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.producers.anySilentSince(expire.CutoffMs)
		})
		if !due {
			return nil
		}
		return []*partitionpb.Change{{Kind: &partitionpb.Change_ExpireProducers{ExpireProducers: expire}}}
	})
}

func (s *Store) proposeForEachLed(ctx context.Context, decide func(*table, time.Time) []*partitionpb.Change) {
	for _, shard := range s.all() {
		term, leading := shard.Term()
		if !leading {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, proposalTimeout)
		for _, change := range decide(shard.machine.table.Load(), time.Now()) {
			if shard.change(ctx, term, change) != nil {
				break // whoever leads at the next check decides again
			}
		}
		cancel()
	}
}

// tidyAll frees the disk of deleted topics and of segments before a log's start.
func (s *Store) tidyAll(ctx context.Context) {
	for _, shard := range s.all() {
		if err := shard.machine.trash.empty(); err != nil {
			s.logger.Warn("could not remove the files of a deleted topic", "error", err)
		}
	}
	for p := range s.partitions {
		if p.rewrites.Load() == 0 && ctx.Err() == nil {
			s.report(ctx, "could not tidy a log", p, p.log.Tidy())
		}
	}
}

// report logs a failure of upkeep, unless it only means that the job was stopped.
func (s *Store) report(ctx context.Context, message string, p *Partition, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, log.ErrClosed) {
		s.noteFailure(err)
		s.logger.Warn(message, "partition", p.String(), "error", err)
	}
}
