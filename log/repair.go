package log

import (
	"context"
	"errors"
	"fmt"

	"splav/protocol"
	"splav/segment"
)

// Source gets another replica's Export from an offset.
type Source func(ctx context.Context, offset int64) (Transfer, error)

// Repair replaces all known Damage with the source's batches. Reads and appends go
// on meanwhile, and an error or a crash leaves each segment as it was or repaired.
//
// Only the damaged offsets are fetched, unless either replica has purged tombstones
// after them. A mix of the two logs could then hold a record without the tombstone that
// deleted it, so everything from Start to past the damage and our purges is fetched.
func (l *Log) Repair(ctx context.Context, source Source) error {
	if err := l.beginUpkeep(); err != nil {
		return err
	}
	defer l.endUpkeep()
	for {
		damage := l.Damage()
		if len(damage) == 0 {
			return nil
		}
		if err := l.store.fs.MkdirAll(l.dir); err != nil { // the damage may be that it is gone
			return err
		}
		err := l.patch(ctx, source, from(l.snapshot(), damage[0].From)[0])
		if errors.Is(err, ErrPurged) {
			err = l.refetch(ctx, source, max(damage[len(damage)-1].To, l.lost().purgedBelow))
		}
		if err != nil {
			return fmt.Errorf("repair offsets %d to %d in %s: %w", damage[0].From, damage[0].To-1, damage[0].File, err)
		}
	}
}

// repair is a rewrite that takes some of its batches from another replica.
type repair struct {
	*rewrite
	source       Source
	segmentBytes int64
	lost         loss // by the source, in what it gave
	next         int64
}

func (l *Log) beginRepair(source Source, old []*segment.Segment) *repair {
	l.seal(old[len(old)-1])
	r := &repair{rewrite: l.beginRewrite(old[0]), source: source, next: max(old[0].Base(), l.Start())}
	r.old = old
	l.mu.Lock()
	defer l.mu.Unlock()
	r.segmentBytes = max(l.config.segmentBytes(), old[0].Info().Bytes)
	return r
}

// patch rewrites one segment, keeping the batches that are sound.
func (l *Log) patch(ctx context.Context, source Source, s *segment.Segment) error {
	r := l.beginRepair(source, []*segment.Segment{s})
	defer r.abandon()
	firstFetched := s.Info().End
	for r.next < s.Info().End {
		err := l.scan(ctx, s, r.next, r.add)
		if err == nil {
			break
		}
		damage, ok := errors.AsType[*segment.Damage](err)
		if !ok {
			if damage = damageAt(s, r.next); damage == nil {
				return err
			}
		}
		if l.lost().purgedBelow > r.next {
			return ErrPurged
		}
		firstFetched = min(firstFetched, r.next)
		if err := r.fetch(ctx, damage.To, r.next); err != nil {
			return err
		}
	}
	return r.finish(firstFetched)
}

// damageAt explains a read error by damage that a scrub has found at offset.
func damageAt(s *segment.Segment, offset int64) *segment.Damage {
	for _, damage := range s.Damage() {
		if damage.From <= offset && offset < damage.To {
			return damage
		}
	}
	return nil
}

// refetch replaces all the segments that have offsets before end.
func (l *Log) refetch(ctx context.Context, source Source, end int64) error {
	old := from(l.snapshot(), l.Start())
	for len(old) > 0 && old[len(old)-1].Base() >= end {
		old = old[:len(old)-1]
	}
	if len(old) == 0 {
		return nil // retention has taken the damage
	}
	r := l.beginRepair(source, old)
	defer r.abandon()
	if err := r.fetch(ctx, old[len(old)-1].Info().End, anyPurge); err != nil {
		return err
	}
	return r.finish(0)
}

// anyPurge accepts what the source had purged when it gave its first batches.
const anyPurge = -1

// fetch adds the source's batches up to end, unless it has purged beyond purgedBelow.
func (r *repair) fetch(ctx context.Context, end, purgedBelow int64) error {
	for r.next < end {
		if err := r.log.interrupted(ctx); err != nil {
			return err
		}
		t, err := r.source(ctx, r.next)
		if err != nil {
			return err
		}
		if t.From != r.next {
			return fmt.Errorf("%w: the source starts at offset %d", ErrOutOfRange, t.From)
		}
		if purgedBelow == anyPurge {
			purgedBelow = t.PurgedBelow
		}
		if t.PurgedBelow > max(purgedBelow, r.next) {
			return ErrPurged
		}
		entries, reached, err := t.entries(end)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := r.add(append(entry.Header[:], entry.Body...)); err != nil {
				return err
			}
		}
		r.next, r.lost = reached, r.lost.and(loss{t.Compacted, min(t.PurgedBelow, end)})
	}
	return nil
}

// add starts further segments as needed: the source may have compacted less than we had.
func (r *repair) add(batch protocol.Batch) error {
	if r.bytes() > 0 && r.bytes()+int64(len(batch)) > r.segmentBytes {
		if err := r.finishSegment(batch.BaseOffset()); err != nil {
			return err
		}
		r.startSegment(batch.BaseOffset())
	}
	r.next = batch.LastOffset() + 1
	return r.rewrite.add(batch)
}

func (r *repair) finish(firstFetched int64) error {
	return r.commit(func(y *layout) {
		y.loss = y.loss.and(r.lost)
		y.dirtyFrom(firstFetched)
	})
}
