package log

import (
	"cmp"
	"slices"

	"splav/protocol"
)

// abortFilter tells which batches are aborted, when asked in the order of their offsets.
type abortFilter struct {
	waiting []Aborted       // by first offset
	until   map[int64]int64 // by producer: the marker of its latest aborted transaction
}

func (l *Log) newAbortFilter(from, to int64) *abortFilter {
	index := l.abortedSnapshot()
	f := &abortFilter{waiting: index.overlapping(from, to), until: map[int64]int64{}}
	slices.SortFunc(f.waiting, func(a, b Aborted) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return f
}

func (f *abortFilter) covers(batch protocol.Batch) bool {
	for ; len(f.waiting) > 0 && f.waiting[0].FirstOffset <= batch.BaseOffset(); f.waiting = f.waiting[1:] {
		f.until[f.waiting[0].ProducerID] = f.waiting[0].LastOffset
	}
	return batch.IsTransactional() && batch.BaseOffset() < f.until[batch.ProducerID()]
}

// keepsMarker treats a marker like a tombstone, once an earlier round has removed
// all of its transaction. A replica that has the records but not the marker must
// then start its log again, which counting the marker as purged brings about.
//
// Its own offset is not enough. The replica may have copied the records when later
// tombstones were purged already, and so count the marker's place as purged too.
// But the records went in a round that reached beyond any purge of that time.
func (r *cleaning) keepsMarker(marker protocol.Batch) bool {
	needed := r.unmarked[marker.ProducerID()]
	delete(r.unmarked, marker.ProducerID())
	if needed || marker.BaseOffset() >= r.purgeBelow || marker.BaseOffset() == r.lastBatch {
		return true
	}
	r.purgedBelow = max(r.purgedBelow, r.dirtyFrom, marker.BaseOffset()+1)
	return false
}
