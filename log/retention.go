package log

import (
	"errors"
	"time"

	"splav/disk"
	"splav/segment"
)

const deletedSuffix = ".deleted"

// Retention is how much a log keeps. As in Kafka, a negative value is no limit.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// RetentionStart returns the Start that retention asks for. As in Kafka, the oldest
// segment goes when its newest record is too old, or when the others hold enough
// bytes; the last segment is no exception.
func (l *Log) RetentionStart(retention Retention, now time.Time) int64 {
	start := l.Start()
	infos := infosOf(from(l.snapshot(), start))
	var rest int64
	for _, info := range infos {
		rest += info.Bytes
	}
	for _, info := range infos {
		rest -= info.Bytes
		tooOld := retention.Age >= 0 && now.UnixMilli()-newest(info) > retention.Age.Milliseconds()
		tooMuch := retention.Bytes >= 0 && rest >= retention.Bytes
		if !tooOld && !tooMuch {
			break
		}
		start = info.End
	}
	return start
}

// newest is the time of a segment's newest record, or of its arrival if none has one.
func newest(info segment.Info) int64 {
	if info.MaxTimestamp < 0 {
		return info.Modified
	}
	return info.MaxTimestamp
}

func infosOf(segments []*segment.Segment) []segment.Info {
	infos := make([]segment.Info, len(segments))
	for i, s := range segments {
		infos[i] = s.Info()
	}
	return infos
}

// AdvanceStart flushes, and hides the offsets before start. Beyond End it leaves the
// log empty there. Tidy deletes the files.
func (l *Log) AdvanceStart(start int64) error {
	if err := l.Flush(); err != nil || start <= l.Start() {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active != nil && l.active.Info().End <= start {
		l.active = nil
	}
	l.next = max(l.next, start)
	l.end.Store(l.next)
	l.start.Store(start)
	l.aborted.trim(start)
	return nil
}

// Tidy deletes the segments before Start, saves indexes, and frees the memory of
// those not used since the last call. Call it every few seconds, apart from the
// appender: it may sync. With nothing to do it touches no file.
func (l *Log) Tidy() error {
	if err := l.beginUpkeep(); err != nil {
		return err
	}
	defer l.endUpkeep()
	err := l.deleteBeforeStart()
	if err == nil {
		err = l.fileAborted()
	}
	l.mu.Lock()
	segments, active := l.segments, l.active
	l.mu.Unlock()
	for _, s := range segments {
		if err == nil {
			err = s.SaveIndex(s == active)
		}
		if err == nil && s != active {
			err = s.CutOverhang()
		}
		s.Trim()
	}
	return err
}

func (l *Log) deleteBeforeStart() error {
	l.mu.Lock()
	expired := l.segments[:len(l.segments)-len(from(l.segments, l.Start()))]
	l.mu.Unlock()
	if len(expired) == 0 {
		return nil
	}
	if err := l.markDeleted(expired[len(expired)-1].Info().End); err != nil {
		return err
	}
	l.replace(expired, nil, func() {})
	return retire(expired)
}

func (l *Log) markDeleted(below int64) error {
	fs, earlier := l.store.fs, l.deletedBelow
	below = max(below, earlier)
	if err := fs.MkdirAll(l.dir); err != nil { // the damage may be that it is gone
		return err
	}
	marker, err := fs.Open(segment.Name(l.dir, below, deletedSuffix), disk.Create)
	if err != nil {
		return err
	}
	if err := errors.Join(marker.Close(), fs.SyncDir(l.dir)); err != nil || below == earlier {
		return err
	}
	l.deletedBelow = below
	return fs.Remove(segment.Name(l.dir, earlier, deletedSuffix))
}

func retire(segments []*segment.Segment) (err error) {
	for _, s := range segments {
		err = errors.Join(err, s.Retire())
	}
	return err
}
