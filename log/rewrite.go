package log

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"splav/protocol"
	"splav/segment"
)

const (
	rewriteBufferBytes = 256 << 10
	// rewriteSyncBytes keeps one long sync from holding up those of the write-ahead log.
	rewriteSyncBytes = 4 << 20
)

// rewrite builds segments to take the place of some neighbouring, sealed ones.
type rewrite struct {
	log        *Log
	generation int64
	old        []*segment.Segment
	fresh      []*segment.Segment
	buffered   []byte
	unsynced   int
	aborted    []Aborted
	committed  bool // or may have been: the files must stay
}

func (l *Log) beginRewrite(first *segment.Segment) *rewrite {
	// A failed rewrite uses up its generation too, as it may have reached the layout.
	l.layout = l.layout.clone()
	l.layout.generation++
	w := &rewrite{log: l, generation: l.layout.generation, old: []*segment.Segment{first}}
	w.startSegment(first.Base())
	return w
}

func (w *rewrite) startSegment(base int64) {
	name := rewritten{segment.Info{Base: base}, w.generation}.temporaryName(w.log.dir)
	w.fresh = append(w.fresh, segment.New(w.log.store.files, name, base, w.old[0].Info().Created))
}

func (w *rewrite) current() *segment.Segment { return w.fresh[len(w.fresh)-1] }

func (w *rewrite) bytes() int64 { return w.current().Info().Bytes + int64(len(w.buffered)) }

// add copies a batch.
func (w *rewrite) add(batch protocol.Batch) error {
	if a, ok := abortedBy(batch, batch[protocol.BatchHeaderBytes:]); ok {
		w.aborted = append(w.aborted, a)
	}
	if w.buffered = append(w.buffered, batch...); len(w.buffered) < rewriteBufferBytes {
		return nil
	}
	return w.flush()
}

func (w *rewrite) flush() error {
	var entries []segment.Entry
	for rest := w.buffered; len(rest) > 0; {
		batch, after, err := protocol.NextBatch(rest)
		if err != nil {
			return err
		}
		entries, rest = append(entries, segment.EntryOf(batch)), after
	}
	if len(entries) == 0 {
		return nil
	}
	if err := w.log.store.CheckRoom(len(w.buffered)); err != nil {
		return err
	}
	if err := w.current().Write(entries); err != nil {
		return err
	}
	w.current().Publish(entries, 0)
	w.unsynced, w.buffered = w.unsynced+len(w.buffered), w.buffered[:0]
	if w.unsynced < rewriteSyncBytes {
		return nil
	}
	w.unsynced = 0
	return w.current().Sync()
}

// finishSegment makes the current segment durable, as the one for the offsets before end.
func (w *rewrite) finishSegment(end int64) error {
	if err := w.flush(); err != nil {
		return err
	}
	w.current().Cover(end, w.old[len(w.old)-1].Info().Modified)
	return w.current().Sync()
}

// commit swaps the segments, and applies change to the layout in the same step.
func (w *rewrite) commit(change func(*layout)) error {
	l, files := w.log, w.log.store.fs
	if err := w.finishSegment(w.old[len(w.old)-1].Info().End); err != nil {
		return err
	}
	if err := files.SyncDir(l.dir); err != nil {
		return err
	}
	added := make([]rewritten, len(w.fresh))
	for i, s := range w.fresh {
		added[i] = rewritten{s.Info(), w.generation}
	}
	next := l.layout.clone()
	next.forget(func(r rewritten) bool { return r.End <= l.deletedBelow })
	next.add(added)
	change(next)
	index, end := l.abortedSnapshot(), w.old[len(w.old)-1].Info().End
	base := max(w.old[0].Base(), l.Start())
	if w.aborted = markersFrom(w.aborted, base); !slices.Equal(w.aborted, index.between(base, end)) {
		next.abortedVersion = w.generation
	}
	if err := next.write(files, l.dir); err != nil {
		found, readErr := readLayout(files, l.dir)
		w.committed = !errors.Is(readErr, fs.ErrNotExist) && (readErr != nil || found.generation == w.generation)
		return err
	}
	l.layout = next
	l.replace(w.old, w.fresh, func() {
		if l.loss = l.loss.and(next.loss); l.aborted.version != next.abortedVersion {
			l.aborted.replace(base, end, w.aborted)
			l.aborted.version = next.abortedVersion
		}
	})
	fresh := w.fresh
	w.fresh = nil
	err := retire(w.old)
	for _, s := range fresh {
		err = errors.Join(err, s.Rename(segment.Name(l.dir, s.Base(), segment.LogSuffix)))
	}
	return err
}

// abandon cleans up unless commit succeeded.
func (w *rewrite) abandon() {
	for _, s := range w.fresh {
		s.Close()
		if !w.committed {
			_ = w.log.store.fs.Remove(s.Name()) // else swept up when the log is next opened
		}
	}
}

// interrupted says why long work should end.
func (l *Log) interrupted(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrClosed
	}
	return ctx.Err()
}

// scan visits the verified batches of s from offset on, until interrupted.
func (l *Log) scan(ctx context.Context, s *segment.Segment, offset int64, visit func(protocol.Batch) error) error {
	return s.Scan(offset, func(batch protocol.Batch) error {
		if err := l.interrupted(ctx); err != nil {
			return err
		}
		return visit(batch)
	})
}
