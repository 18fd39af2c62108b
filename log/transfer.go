package log

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"splav/disk"
	"splav/protocol"
	"splav/segment"
)

// ErrPurged means that the source has dropped tombstones that this log never got, so
// that extending it would keep deleted keys alive. Stage a new log and import into that.
var ErrPurged = errors.New("the source has purged tombstones that this log lacks")

// Transfer is a stretch of one replica's log on its way to another.
type Transfer struct {
	// From is the offset asked for, or the source's Start if that is later.
	From int64
	// End is the source's End before it read.
	End int64
	// Compacted says that there may be gaps between batches.
	Compacted bool
	// PurgedBelow is the offset after the last tombstone that compaction has dropped.
	PurgedBelow int64
	Batches     []byte
}

// Export returns about maxBytes of verified batches from offset on, for Import or Repair.
func (l *Log) Export(offset int64, maxBytes int) (Transfer, error) {
	for {
		t := Transfer{From: max(offset, l.Start()), End: l.End()}
		batches, err := l.ReadBytes(t.From, maxBytes)
		if errors.Is(err, ErrOutOfRange) && t.From < l.Start() {
			continue
		}
		if err != nil {
			return Transfer{}, err
		}
		lost := l.lost() // after the read, so that it accounts for all that the read missed
		t.Compacted, t.PurgedBelow, t.Batches = lost.compacted, lost.purgedBelow, batches
		return t, nil
	}
}

func (l *Log) lost() loss {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loss
}

// Import appends and flushes the batches that another replica exported from our End,
// as far as they lie before the batch boundary target. Start and End jump over what
// the source has deleted. Repeat until End is target: every call gets closer, or fails.
func (l *Log) Import(t Transfer, target int64, now time.Time) error {
	if err := l.Flush(); err != nil || l.End() >= target {
		return err
	}
	if t.From < l.End() {
		return fmt.Errorf("import into %s: got batches from offset %d, not %d", l.dir, t.From, l.End())
	}
	entries, reached, err := t.entries(target)
	if err != nil {
		return fmt.Errorf("import into %s: %w", l.dir, err)
	}
	if l.LacksPurged(t) {
		return ErrPurged
	}
	return l.take(t, entries, reached, now)
}

// LacksPurged reports whether Import would fail with ErrPurged.
func (l *Log) LacksPurged(t Transfer) bool {
	return t.From <= l.End() && l.Start() < l.End() && t.PurgedBelow > max(l.End(), l.lost().purgedBelow)
}

// Reach verifies a transfer that was exported from offset, and says how far towards
// the batch boundary target it gets.
func (t Transfer) Reach(offset, target int64) (int64, error) {
	if offset < 0 || t.From < offset || target <= offset {
		return 0, fmt.Errorf("%w: got batches from offset %d, to fill %d to %d", disk.ErrDamaged, t.From, offset, target)
	}
	entries, reached, err := t.entries(target)
	if err == nil && len(entries) > 0 && entries[0].Batch().BaseOffset() < offset {
		err = fmt.Errorf("%w: a batch lies across offset %d", disk.ErrDamaged, offset)
	}
	return reached, err
}

// Extend is Import for a transfer that replicas take alike, after one of them has
// found that it reaches end. It skips the batches that this log has already.
func (l *Log) Extend(t Transfer, end int64, now time.Time) error {
	if err := l.Flush(); err != nil || l.End() >= end {
		return err
	}
	entries, _, err := t.entries(end)
	if err != nil {
		return fmt.Errorf("import into %s: %w", l.dir, err)
	}
	return l.take(t, slices.DeleteFunc(entries, func(e segment.Entry) bool { return e.Batch().LastOffset() < l.End() }), end, now)
}

func (l *Log) take(t Transfer, entries []segment.Entry, reached int64, now time.Time) error {
	if t.From > l.End() {
		if err := l.AdvanceStart(min(t.From, reached)); err != nil {
			return err
		}
	}
	if len(entries) > 0 && len(from(l.snapshot(), entries[0].Batch().BaseOffset())) > 0 {
		return fmt.Errorf("import into %s: %w: a batch lies across the end, offset %d", l.dir, disk.ErrDamaged, l.End())
	}
	l.mu.Lock()
	l.loss = l.loss.and(loss{t.Compacted, t.PurgedBelow})
	l.mu.Unlock()
	for _, entry := range entries {
		l.gather(entry, now)
	}
	if err := l.Flush(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = reached
	l.end.Store(reached)
	return nil
}

// entries verifies the batches before the boundary target, and returns the offset up
// to which they are all that the source has. That is target, or at least beyond From.
func (t Transfer) entries(target int64) (entries []segment.Entry, reached int64, err error) {
	reached = t.From
	for rest := t.Batches; len(rest) > 0 && reached < target; {
		var batch protocol.Batch
		if batch, rest, err = protocol.NextBatch(rest); err == nil {
			err = batch.CheckCRC()
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%w: the source's batch at offset %d: %v", disk.ErrDamaged, reached, err) //nolint:errorlint // a client must not take it for a fault in its own batch
		}
		base, next := batch.BaseOffset(), batch.LastOffset()+1
		overlaps := base < reached && len(entries) > 0 // the first may hold From anywhere
		if base < 0 || next <= max(base, reached) || overlaps || base > reached && !t.Compacted || base < target && next > target {
			return nil, 0, fmt.Errorf("%w: the source has offsets %d to %d where %d is due", disk.ErrDamaged, base, next-1, reached)
		}
		if reached = next; base < target {
			entries = append(entries, segment.EntryOf(batch))
		}
	}
	if len(t.Batches) == 0 && t.Compacted {
		reached = max(reached, t.End)
	}
	if reached == t.From && reached < target {
		return nil, 0, fmt.Errorf("%w: the source has nothing from offset %d on, and %d is needed", ErrOutOfRange, t.From, target)
	}
	return entries, min(reached, target), nil
}

// Encode lays the fields out in order, big-endian, with Compacted as one byte.
func (t Transfer) Encode() []byte {
	return append(appendLoss(appendInt64s(nil, t.From, t.End), loss{t.Compacted, t.PurgedBelow}), t.Batches...)
}

// DecodeTransfer undoes Encode. Batches is a slice of encoded.
func DecodeTransfer(encoded []byte) (Transfer, error) {
	reader := kbin.Reader{Src: encoded}
	t := Transfer{From: reader.Int64(), End: reader.Int64(), Compacted: reader.Bool(), PurgedBelow: reader.Int64()}
	if !reader.Ok() {
		return Transfer{}, fmt.Errorf("%w: %d bytes are too few for a transfer", disk.ErrDamaged, len(encoded))
	}
	t.Batches = reader.Src
	return t, nil
}
