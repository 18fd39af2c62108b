package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// story is a sound history for a test to spoil. One producer writes four records, at
// seconds 10, 20, 30 and 40. The first two are in epoch 1, and the others in epoch 2.
type story struct {
	Partition
	writes    []Write
	tail, end []Record
	reports   []Report
	commits   []Commit
	lookups   []Lookup
}

func at(second int) Span {
	return Span{time.Duration(second) * time.Second, time.Duration(second+1) * time.Second}
}

func newStory() *story {
	s := &story{Partition: Partition{Topic: &Topic{Name: "t"}}}
	for i, key := range []string{"a", "b", "a", "c"} {
		content, span := Content{ID: fmt.Sprint("p/", i), Key: key}, at(10*(i+1))
		s.writes = append(s.writes, Write{Partition: s.Partition, Content: content, Span: span, Outcome: Acknowledged, Offset: int64(i), Producer: "p", Number: i})
		s.tail = append(s.tail, Record{Content: content, Offset: int64(i), Epoch: int32(1 + i/2), At: span.End})
		s.end = append(s.end, Record{Content: content, Offset: int64(i), Epoch: int32(1 + i/2), At: time.Minute})
	}
	return s
}

func (s *story) report(second int, quantity Quantity, value int64, epoch int32) {
	s.reports = append(s.reports, Report{s.Partition, at(second), 1, quantity, value, epoch})
}

func (s *story) commit(second int, offset int64, outcome Outcome) {
	s.commits = append(s.commits, Commit{Position{"g", s.Partition}, at(second), outcome, fmt.Sprint(offset), offset})
}

func (s *story) lookUp(second int, offset int64) {
	s.lookups = append(s.lookups, Lookup{Position{"g", s.Partition}, at(second), 1, fmt.Sprint(offset), offset})
}

func (s *story) lose(offsets ...int64) {
	s.end = slices.DeleteFunc(s.end, func(r Record) bool { return slices.Contains(offsets, r.Offset) })
}

func (s *story) repeatLast() {
	s.end = append(s.end, s.end[3])
	s.end[4].Offset = 4
}

// deleteKey makes the third record a tombstone for the first.
func (s *story) deleteKey(keptFor time.Duration) {
	s.Topic.TombstoneRetention = keptFor
	s.writes[2].Tombstone, s.tail[2].Tombstone, s.end[2].Tombstone = true, true, true
}

func (s *story) check() []Violation {
	h := NewHistory()
	h.writes, h.reports, h.commits, h.lookups = s.writes, s.reports, s.commits, s.lookups
	h.AddRecords(Reader{Partition: s.Partition, Name: "tail"}, s.tail...)
	h.AddRecords(Reader{Partition: s.Partition, Name: "last", FinishedAt: time.Minute}, s.end...)
	return h.Check()
}

func TestTheCheckerFindsEachAnomaly(t *testing.T) {
	for name, test := range map[string]struct {
		want  Anomaly
		spoil func(*story)
	}{
		"a hole":                      {Lost, func(s *story) { s.lose(1) }},
		"the end is cut off":          {Lost, func(s *story) { s.tail = nil; s.lose(3) }},
		"an empty log":                {Lost, func(s *story) { s.end = nil }},
		"read but not acknowledged":   {Lost, func(s *story) { s.writes[3].Outcome = Unknown; s.lose(3) }},
		"a reader skips":              {Lost, func(s *story) { s.tail = slices.Delete(s.tail, 1, 2) }},
		"an end that the log lacks":   {Lost, func(s *story) { s.report(50, LatestOffset, 5, 0) }},
		"a start without retention":   {Lost, func(s *story) { s.report(50, LogStart, 1, 0) }},
		"a start that moved early":    {Lost, func(s *story) { s.Topic.Retention = 35 * time.Second; s.report(50, LogStart, 2, 0) }},
		"expired early":               {Lost, func(s *story) { s.Topic.Retention = 45 * time.Second; s.lose(0, 1) }},
		"a key's only value":          {Lost, func(s *story) { s.Topic.TombstoneRetention = time.Second; s.lose(1) }},
		"a tombstone purged early":    {Lost, func(s *story) { s.deleteKey(time.Hour); s.lose(0, 2) }},
		"only the tombstone is gone":  {Resurrected, func(s *story) { s.deleteKey(time.Second); s.lose(2) }},
		"stored twice":                {Doubled, (*story).repeatLast},
		"out of its producer's order": {Reordered, func(s *story) { s.writes[1].Number = 9 }},
		"a reader goes back":          {Reordered, func(s *story) { s.tail = append(s.tail, s.tail[3]) }},
		"another value":               {Changed, func(s *story) { s.end[1].Checksum++ }},
		"another epoch":               {Changed, func(s *story) { s.end[3].Epoch++ }},
		"never written":               {Changed, func(s *story) { s.writes = s.writes[:3] }},
		"an offset given twice": {Displaced, func(s *story) {
			s.writes = append(s.writes, Write{Partition: s.Partition, Content: Content{ID: "q/0"}, Span: at(40), Outcome: Acknowledged, Offset: 3})
		}},
		"refused and stored":        {Unrefused, func(s *story) { s.writes[1].Outcome = Refused }},
		"a stale end":               {WentBack, func(s *story) { s.report(35, LatestOffset, 2, 0) }},
		"a stale epoch":             {WentBack, func(s *story) { s.report(35, LeaderEpoch, 1, 0) }},
		"a stale start":             {WentBack, func(s *story) { s.Topic.Retention = 1; s.report(45, LogStart, 2, 0); s.report(50, LogStart, 1, 0) }},
		"a leader that lags":        {WentBack, func(s *story) { s.report(25, HighWatermark, 1, 2) }},
		"a write before the end":    {WentBack, func(s *story) { s.report(35, HighWatermark, 4, 2) }},
		"epochs fall along the log": {WentBack, func(s *story) { s.tail[3].Epoch, s.end[3].Epoch = 1, 1 }},
		"an overwritten commit":     {Regressed, func(s *story) { s.commit(1, 1, Acknowledged); s.commit(3, 2, Acknowledged); s.lookUp(5, 1) }},
		"a forgotten commit":        {Regressed, func(s *story) { s.commit(1, 1, Acknowledged); s.lookUp(5, -1) }},
		"a commit seen, then gone": {Regressed, func(s *story) {
			s.commit(1, 1, Acknowledged)
			s.commit(3, 2, Unknown)
			s.lookUp(5, 2)
			s.lookUp(7, 1)
		}},
		"a refused commit":     {Unrefused, func(s *story) { s.commit(1, 1, Refused); s.lookUp(5, 1) }},
		"a commit nobody made": {Changed, func(s *story) { s.lookUp(5, 1) }},
	} {
		s := newStory()
		test.spoil(s)
		if got := s.check(); len(got) == 0 || slices.ContainsFunc(got, func(v Violation) bool { return v.Anomaly != test.want }) {
			t.Errorf("%s: got %v, want only %q", name, got, test.want)
		}
	}
}

func TestTheCheckerAllowsWhatKafkaAllows(t *testing.T) {
	for name, vary := range map[string]func(*story){
		"nothing unusual":              func(*story) {},
		"a timed-out write is stored":  func(s *story) { s.writes[3].Outcome = Unknown },
		"a timed-out write is not":     func(s *story) { s.writes[3].Outcome, s.tail = Unknown, nil; s.lose(3) },
		"a retry without idempotence":  func(s *story) { s.writes[3].MayRepeat = true; s.repeatLast() },
		"expiry":                       func(s *story) { s.Topic.Retention = 35 * time.Second; s.lose(0, 1); s.report(56, LogStart, 2, 0) },
		"compaction":                   func(s *story) { s.deleteKey(time.Hour); s.lose(0) },
		"a purged tombstone":           func(s *story) { s.deleteKey(time.Second); s.lose(0, 2) },
		"an end asked during a write":  func(s *story) { s.report(30, LatestOffset, 2, 0) },
		"a deposed leader's watermark": func(s *story) { s.report(45, HighWatermark, 1, 1) },
		"a lookup during a commit":     func(s *story) { s.commit(1, 1, Acknowledged); s.commit(3, 2, Acknowledged); s.lookUp(3, 1) },
		"a timed-out commit comes late": func(s *story) {
			s.commit(1, 1, Unknown)
			s.commit(3, 2, Acknowledged)
			s.lookUp(5, 1)
		},
	} {
		s := newStory()
		vary(s)
		if got := s.check(); len(got) > 0 {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestReplicasThatDifferAreFound(t *testing.T) {
	for want, spoil := range map[string]func(*replicaCopy){
		"ends at 3":       func(c *replicaCopy) { c.records, c.end = c.records[:3], 3 },
		"ends at 0":       func(c *replicaCopy) { *c = replicaCopy{} },
		"and another has": func(c *replicaCopy) { c.records[1].Epoch++ },
	} {
		sound, odd := replicaCopy{newStory().end, 4}, replicaCopy{newStory().end, 4}
		if err := agree(map[int32]replicaCopy{1: sound, 2: odd}, &Topic{}); err != nil {
			t.Fatal(err)
		}
		spoil(&odd)
		if err := agree(map[int32]replicaCopy{1: sound, 2: odd}, &Topic{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
