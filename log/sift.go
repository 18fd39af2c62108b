package log

import (
	"context"
	"fmt"
	"time"

	"splav/protocol"
	"splav/segment"
)

// smallShare is the share of a full segment below which one is merged into a neighbour's rewrite.
const smallShare = 16

// Sifting says which records Sift must keep.
type Sifting struct {
	// Below and Pace are as in a Compaction.
	Below int64
	Pace  func(bytes int) time.Duration
	// Needed counts the offsets from first up to limit that must stay, but no further than most.
	Needed func(first, limit, most int64) int64
}

// Sift rewrites the sealed segments of which at most half the records are needed,
// and reports whether there were any. So a record is copied less than once on average.
func (l *Log) Sift(ctx context.Context, s Sifting) (sifted bool, err error) {
	if err := l.beginUpkeep(); err != nil {
		return false, err
	}
	defer l.endUpkeep()
	if err := l.deleteBeforeStart(); err != nil {
		return false, err
	}
	l.mu.Lock()
	segments, active, segmentBytes := l.segments, l.active, l.config.segmentBytes()
	l.mu.Unlock()
	for base := range l.kept {
		if len(segments) == 0 || base < segments[0].Base() {
			delete(l.kept, base)
		}
	}
	sealed := func(candidate *segment.Segment) bool { return candidate != active && candidate.Info().End <= s.Below }
	small := func(candidate *segment.Segment) bool { return candidate.Info().Bytes < segmentBytes/smallShare }
	due := func(candidate *segment.Segment) bool {
		info := candidate.Info()
		held, known := l.kept[info.Base]
		if !known {
			held = info.End - info.Base
		}
		return held > 0 && sealed(candidate) && s.Needed(info.Base, info.End, held/2+1) <= held/2
	}
	r := &cleaning{Compaction: Compaction{Pace: s.Pace}, log: l}
	for i := range segments {
		if !due(segments[i]) {
			continue
		}
		// Taking in what is left of the segment before keeps the files few.
		old := segments[i : i+1 : i+1]
		if now := from(l.snapshot(), segments[i].Base()-1); len(now) > 1 && now[1] == segments[i] && small(now[0]) {
			old = now[:2:2]
		}
		if err := s.rewrite(ctx, r, old); err != nil {
			return sifted, fmt.Errorf("sift %s: %w", l.dir, err)
		}
		sifted = true
	}
	return sifted, nil
}

func (s *Sifting) rewrite(ctx context.Context, r *cleaning, old []*segment.Segment) error {
	l, kept, end := r.log, int64(0), old[len(old)-1].Info().End
	w := l.beginRewrite(old[0])
	defer w.abandon()
	w.old = old
	for _, each := range old {
		err := r.scan(ctx, each, 0, func(batch protocol.Batch) (err error) {
			first, limit := batch.BaseOffset(), batch.LastOffset()+1
			// The last batch stays, so that readers get to the end, and markers stay for the records that do.
			switch needed := s.Needed(first, limit, limit-first); {
			case batch.IsControl(), needed == limit-first:
			case needed == 0 && limit < end:
				return nil
			default:
				if batch, err = batch.Filter(func(record protocol.Record) bool { return s.Needed(record.Offset, record.Offset+1, 1) > 0 }); err != nil {
					return err
				}
			}
			if !batch.IsControl() {
				kept += int64(batch.RecordCount())
			}
			return w.add(batch)
		})
		if err != nil {
			return err
		}
	}
	if err := w.commit(func(y *layout) { y.loss = y.loss.and(loss{compacted: true}) }); err != nil {
		return err
	}
	if l.kept == nil {
		l.kept = map[int64]int64{}
	}
	delete(l.kept, old[len(old)-1].Base())
	l.kept[old[0].Base()] = kept
	return nil
}
