package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"splav/disk"
	"splav/segment"
)

// Open returns the log in dir as it was at state, less what retention and compaction
// have removed since; whatever was appended later is cut off. It reads no records,
// unless the aborted index must be rebuilt.
// A missing or short segment does not fail it, but shows as Damage.
//
// The parent of dir must exist durably (disk.MakeDir) by the first Checkpoint, and an
// earlier Log on dir must be closed.
func (s *Store) Open(dir string, state State, config Config) (*Log, error) {
	l := &Log{store: s, dir: filepath.Clean(dir), config: config, next: state.End}
	l.changed.L = &l.mu
	if err := l.recover(state); err != nil {
		l.Close()
		return nil, fmt.Errorf("open the log in %s: %w", dir, err)
	}
	return l, nil
}

// Stage returns an empty log at offset start, to be filled by Import, after removing
// whatever dir holds. It takes another log's place when its dir and State do so in
// the owner's manifest; the other can be deleted after that.
func (s *Store) Stage(dir string, start int64, config Config) (*Log, error) {
	if _, err := s.fs.List(dir); !errors.Is(err, fs.ErrNotExist) {
		// The old layout and marker must not come back and speak for the new segments.
		if err := errors.Join(s.fs.Remove(dir), s.fs.SyncDir(filepath.Dir(dir))); err != nil {
			return nil, err
		}
	}
	return s.Open(dir, State{Start: start, End: start}, config)
}

func (l *Log) recover(state State) error {
	if err := state.check(); err != nil {
		return err
	}
	d, err := readDirectory(l.store.fs, l.dir)
	if err != nil {
		return err
	}
	l.layout, l.deletedBelow, l.loss = d.layout, d.deletedBelow, loss{state.Compacted, state.PurgedBelow}
	l.start.Store(max(state.Start, min(d.deletedBelow, state.End)))
	l.end.Store(state.End)
	if d.layoutDamage != nil {
		// A State taken since the last rewrite needs no layout. Under an older one the
		// rewritten segments fail their checks, and are repaired like any other.
		l.store.logger.Warn("ignoring the damaged layout of a compacted log", "error", d.layoutDamage)
	}
	if d.layout != nil {
		l.loss = l.loss.and(d.layout.loss)
		if err := l.finishRewrites(d, state.End); err != nil {
			return err
		}
	}
	infos := d.segments(state.Segments)
	if err := l.sweep(d, infos); err != nil {
		return err
	}
	l.Synced(State{Segments: infos})
	for i, info := range infos {
		if err := l.adopt(info, i == len(infos)-1); err != nil {
			return err
		}
	}
	return l.openAborted(state.Aborted, d)
}

// finishRewrites does the renames that a crash left undone, and cuts the layout back to end.
func (l *Log) finishRewrites(d *directory, end int64) error {
	files, y := l.store.fs, d.layout
	for _, r := range d.unrenamed() {
		// The process that wrote the layout may have died before it was durable.
		if err := files.SyncDir(l.dir); err != nil {
			return err
		}
		if err := files.Rename(r.temporaryName(l.dir), segment.Name(l.dir, r.Base, segment.LogSuffix)); err != nil {
			return err
		}
	}
	if y.cleanedBelow <= end && !slices.ContainsFunc(y.segments, func(r rewritten) bool { return r.End > end }) {
		return nil
	}
	y.dirtyFrom(end)
	y.forget(func(r rewritten) bool { return r.Base >= end })
	if last := len(y.segments) - 1; last >= 0 && y.segments[last].End > end {
		whole := l.openSegment(y.segments[last].Info)
		defer whole.Close()
		cut, err := whole.InfoBefore(end)
		if err != nil {
			return err
		}
		y.segments[last].Info = cut
	}
	return y.write(files, l.dir)
}

func (l *Log) sweep(d *directory, segments []segment.Info) error {
	garbage := d.garbage(segments)
	if len(garbage) > 0 && (d.layout != nil || d.deletedBelow > 0) {
		// What makes these files garbage must be durable before they go.
		if err := l.store.fs.SyncDir(l.dir); err != nil {
			return err
		}
	}
	for _, name := range garbage {
		if err := l.store.fs.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) openSegment(info segment.Info) *segment.Segment {
	return segment.Open(l.store.files, segment.Name(l.dir, info.Base, segment.LogSuffix), info)
}

func (l *Log) adopt(info segment.Info, last bool) error {
	s := l.openSegment(info)
	l.segments = append(l.segments, s)
	size, err := l.store.fs.Size(s.Name())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if size < info.Bytes {
		return s.NoteShort(size)
	}
	if size > info.Bytes {
		// What lies beyond may be in use under another name. Tidy cuts it off after that.
		if names, err := l.store.fs.Links(s.Name()); err != nil || names > 1 || !last {
			s.NoteOverhang()
			return err
		}
		if err := truncate(l.store.fs, s.Name(), info.Bytes); err != nil {
			return err
		}
		l.syncedTo = info.End - 1 // the next checkpoint makes the cut durable
	}
	wasRewritten := last && l.layout != nil && slices.Contains(l.layout.infos(), info)
	if last && !wasRewritten && info.End > l.Start() {
		l.active = s
	}
	return nil
}

func truncate(files disk.FS, name string, size int64) error {
	file, err := files.Open(name, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}
