package fault

import (
	"maps"
	"slices"
	"time"
)

const (
	unknownEpoch = -1
	// clockSlack covers timestamps being whole milliseconds of the wall clock.
	clockSlack = 10 * time.Millisecond
)

// ledger is one partition's part of a History.
type ledger struct {
	*verdict
	partition Partition
	writes    map[string]*Write
	readings  map[Reader][]Record
	reports   []Report

	// log is what the acknowledgements and the readings together say each offset holds.
	log       map[int64]witnessed
	lastOfKey map[string]int64
}

type witnessed struct {
	Record
	by string
}

func newLedger(v *verdict, p Partition) *ledger {
	return &ledger{
		verdict: v, partition: p, writes: map[string]*Write{}, readings: map[Reader][]Record{},
		log: map[int64]witnessed{}, lastOfKey: map[string]int64{},
	}
}

func (l *ledger) checkRecords() {
	for _, w := range l.writes {
		if w.Outcome == Acknowledged {
			l.witness(Record{Content: w.Content, Offset: w.Offset, Epoch: unknownEpoch}, "its producer")
		}
	}
	for reader, records := range l.readings {
		for _, record := range records {
			l.checkOrigin(record, reader)
			l.witness(record, reader.Name)
		}
	}
	l.checkLog()
	for reader, records := range l.readings {
		l.checkReading(reader, records)
	}
}

func (l *ledger) witness(record Record, by string) {
	switch known, ok := l.log[record.Offset]; {
	case ok && known.ID != record.ID:
		l.add(Displaced, l.partition, "offset %d holds %s says %s, but %s says %s", record.Offset, known.ID, known.by, record.ID, by)
	case !ok || known.Epoch == unknownEpoch:
		l.log[record.Offset] = witnessed{record, by}
	case record.Epoch != unknownEpoch && record.Epoch != known.Epoch:
		l.add(Changed, l.partition, "offset %d has epoch %d says %s, but %d says %s", record.Offset, known.Epoch, known.by, record.Epoch, by)
	}
}

func (l *ledger) checkOrigin(record Record, reader Reader) {
	switch w := l.writes[record.ID]; {
	case w == nil:
		l.add(Changed, l.partition, "%s read %+v, which nobody wrote here", reader.Name, record)
	case w.Content != record.Content:
		l.add(Changed, l.partition, "%s read %+v, which was written as %+v", reader.Name, record, w.Content)
	case w.Outcome == Refused:
		l.add(Unrefused, l.partition, "%s read %s at offset %d, which was refused at %v", reader.Name, w.ID, record.Offset, w.End)
	}
}

// checkLog walks the offsets in order.
func (l *ledger) checkLog() {
	firstOffsets, latest, epoch := map[string]int64{}, map[string]*Write{}, int32(unknownEpoch)
	for _, offset := range slices.Sorted(maps.Keys(l.log)) {
		record := l.log[offset]
		l.lastOfKey[record.Key] = offset
		if record.Epoch != unknownEpoch && record.Epoch < epoch {
			l.add(WentBack, l.partition, "offset %d has leader epoch %d, after epoch %d", offset, record.Epoch, epoch)
		}
		epoch = max(epoch, record.Epoch)
		w := l.writes[record.ID]
		if w == nil || w.MayRepeat {
			continue
		}
		if first, seen := firstOffsets[w.ID]; seen {
			l.add(Doubled, l.partition, "%s is at offsets %d and %d", w.ID, first, offset)
			continue
		}
		firstOffsets[w.ID] = offset
		if before := latest[w.Producer]; w.Producer != "" && before != nil && before.Number > w.Number {
			l.add(Reordered, l.partition, "%s at offset %d comes after %s", w.ID, offset, before.ID)
		}
		latest[w.Producer] = w
	}
}

func (l *ledger) checkReading(reader Reader, records []Record) {
	got := map[int64]time.Duration{}
	var end int64
	for _, record := range records {
		if record.Offset < end && !reader.Rereads {
			l.add(Reordered, l.partition, "%s got offset %d after offset %d", reader.Name, record.Offset, end-1)
		}
		got[record.Offset], end = record.At, max(end, record.Offset+1)
	}
	if reader.FinishedAt > 0 {
		end = max(end, l.promisedEnd())
		l.checkDeletions(reader, records, got)
	}
	// A missing record must have been gone by the time the reader got the next one.
	passedAt := reader.FinishedAt
	for offset := end - 1; offset >= 0; offset-- {
		if at, ok := got[offset]; ok {
			passedAt = at
		} else if !l.mayBeGone(offset, passedAt) {
			l.add(Lost, l.partition, "%s has nothing at offset %d%s", reader.Name, offset, l.describe(offset))
		}
	}
}

func (l *ledger) describe(offset int64) string {
	record, known := l.log[offset]
	if !known {
		return ""
	}
	if w := l.writes[record.ID]; w != nil && w.Outcome == Acknowledged {
		return ", where " + record.ID + " was acknowledged at " + w.End.String()
	}
	return ", where " + record.by + " has " + record.ID
}

// promisedEnd is the furthest that any client was told the log reaches.
func (l *ledger) promisedEnd() (end int64) {
	for offset := range l.log {
		end = max(end, offset+1)
	}
	for _, report := range l.reports {
		if report.Quantity == LatestOffset || report.Quantity == HighWatermark {
			end = max(end, report.Value)
		}
	}
	return end
}

// mayBeGone says whether retention or compaction was free to remove an offset by then.
func (l *ledger) mayBeGone(offset int64, by time.Duration) bool {
	topic := l.partition.Topic
	record, known := l.log[offset]
	if !known {
		return topic.shrinks() || topic.isCompacted()
	}
	superseded := l.lastOfKey[record.Key] > offset
	purged := record.Tombstone && l.isOlder(offset, topic.TombstoneRetention, by)
	return l.hasExpired(offset, by) || topic.isCompacted() && (superseded || purged)
}

func (l *ledger) hasExpired(offset int64, by time.Duration) bool {
	retention := l.partition.Topic.Retention
	return retention > 0 && l.isOlder(offset, retention, by) ||
		slices.ContainsFunc(l.partition.Topic.trims, func(t trim) bool { return offset < t.before && t.at <= by })
}

// isOlder gives a record that nobody knows the benefit of the doubt.
func (l *ledger) isOlder(offset int64, age, at time.Duration) bool {
	w := l.writes[l.log[offset].ID]
	return w == nil || w.Begin+age-clockSlack <= at
}

// checkDeletions finds values that outlived the tombstone that deleted them.
func (l *ledger) checkDeletions(reader Reader, records []Record, got map[int64]time.Duration) {
	for _, record := range records {
		last := l.lastOfKey[record.Key]
		if _, hasLast := got[last]; !hasLast && l.log[last].Tombstone && !record.Tombstone {
			l.add(Resurrected, l.partition, "%s has key %s at offset %d, but not its tombstone at %d", reader.Name, record.Key, record.Offset, last)
		}
	}
}
