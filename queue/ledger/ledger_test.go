package ledger

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"splav/disk"
	"splav/protocol"
	"splav/queue/ledger/ledgerpb"
	"splav/settings"
)

const modelEnd = 6*PageSize + 100

var queueConfig = settings.Topic{Queue: true, IDWindow: time.Minute}

// modelGroup is a flag and a Try for each offset.
type modelGroup struct {
	settled [modelEnd]bool
	tries   map[int64]Try
	dying   []int64
}

func (m *modelGroup) settle(first, limit int64) {
	for offset := first; offset < min(limit, modelEnd); offset++ {
		m.settled[offset] = true
		delete(m.tries, offset)
	}
	m.dying = slices.DeleteFunc(m.dying, func(offset int64) bool { return m.settled[offset] })
}

func TestALedgerAgreesWithAModel(t *testing.T) {
	offsets := rapid.OneOf(rapid.Int64Range(0, modelEnd-1), rapid.Map(rapid.Int64Range(0, 6), func(n int64) int64 { return n * PageSize }))
	rapid.Check(t, func(t *rapid.T) {
		l, groups := New(), map[string]*modelGroup{}
		apply := func(name string, change *ledgerpb.Change) {
			change.Group = []byte(name)
			if err := l.Apply(change, modelEnd, "q", &queueConfig); err != nil {
				t.Fatal(err)
			}
		}
		update := func(name string, u *ledgerpb.Update) {
			apply(name, &ledgerpb.Change{Kind: &ledgerpb.Change_Update{Update: u}})
		}
		reset := func(name string, start int64) {
			apply(name, &ledgerpb.Change{Kind: &ledgerpb.Change_ResetTo{ResetTo: start}})
			groups[name] = &modelGroup{tries: map[int64]Try{}}
			groups[name].settle(0, start)
		}
		reset("q", 0)
		reset("other", 0)
		names := rapid.SampledFrom(slices.Sorted(maps.Keys(groups)))
		t.Repeat(map[string]func(*rapid.T){
			"settle": func(t *rapid.T) {
				name, first, count := names.Draw(t, "group"), offsets.Draw(t, "first"), offsets.Draw(t, "count")/2
				update(name, &ledgerpb.Update{Settled: []int64{first, count}})
				groups[name].settle(first, first+count)
			},
			"try": func(t *rapid.T) {
				name := names.Draw(t, "group")
				m := groups[name]
				try := Try{Offset: offsets.Draw(t, "offset"), Reason: "why", Cause: Cause(rapid.IntRange(0, 1).Draw(t, "cause"))}
				try.Attempts = m.tries[try.Offset].Attempts + 1
				update(name, &ledgerpb.Update{Tries: []*ledgerpb.Try{try.Encode()}})
				if !m.settled[try.Offset] && m.tries[try.Offset].Cause == Alive {
					if m.tries[try.Offset] = try; try.Cause != Alive {
						m.dying = append(m.dying, try.Offset)
					}
				}
			},
			"reset": func(t *rapid.T) { reset(names.Draw(t, "group"), offsets.Draw(t, "start")) },
			"trim": func(t *rapid.T) {
				start := offsets.Draw(t, "start")
				l.Trim(start)
				for _, m := range groups {
					m.settle(0, start)
				}
			},
			"recover": func(t *rapid.T) { l = recovered(t, l) },
			"": func(t *rapid.T) {
				for name, m := range groups {
					m.compare(t, l, name)
				}
				first, needed := offsets.Draw(t, "from"), int64(0)
				for offset := first; offset < modelEnd; offset++ {
					if !groups["q"].settled[offset] || !groups["other"].settled[offset] {
						needed++
					}
				}
				if got := l.Needed("q", first, modelEnd, modelEnd); got != needed {
					t.Fatalf("%d offsets are needed, want %d", got, needed)
				}
			},
		})
	})
}

func (m *modelGroup) compare(t *rapid.T, l *Ledger, name string) {
	want := Standing{Start: modelEnd, Dying: len(m.dying)}
	var pages [modelEnd/PageSize + 1]Bits
	for offset, settled := range m.settled {
		if settled {
			want.Settled++
			pages[offset/PageSize].Add(offset % PageSize)
		} else {
			want.Start = min(want.Start, int64(offset))
		}
	}
	if got, _ := l.Standing(name); got != want {
		t.Fatalf("%s stands at %+v, want %+v", name, got, want)
	}
	for number, settled := range pages {
		if l.View(name, int64(number)).Settled != settled {
			t.Fatalf("%s has other offsets settled in page %d", name, number)
		}
	}
	for offset, want := range m.tries {
		got := l.Try(name, offset)
		if got.Serial = 0; got != want {
			t.Fatalf("%s has %+v, want %+v", name, got, want)
		}
	}
	if got := l.Dying(name, modelEnd); !slices.EqualFunc(got, m.dying, func(try Try, offset int64) bool { return try.Offset == offset }) {
		t.Fatalf("%s buries %+v, want %v", name, got, m.dying)
	}
}

func recovered(t rapid.TB, l *Ledger) *Ledger {
	saved, err := l.Save()
	if err == nil {
		l, err = Load(saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := l.Save(); !bytes.Equal(saved, again) {
		t.Fatal("a loaded ledger is saved differently")
	}
	return l
}

func arrival(end, nowMs int64, tag Tag, headers ...string) *Arrival {
	batch := protocol.NewBatch([]protocol.Record{{Headers: encoded(headers...)}})
	return &Arrival{Tag: tag, Batch: batch, End: end, NowMs: nowMs, Topic: "q", TopicConfig: &queueConfig}
}

func TestAppendTimesSurviveACheckpoint(t *testing.T) {
	l := New()
	timeOf := func(offset int64) int64 { return 1e12 + offset/3*7 }
	for offset := range int64(2 * PageSize) {
		if l.Record(arrival(offset, timeOf(offset), Tag{Scheduled: true}, DelayHeader, "1s")); offset%500 == 0 {
			l = recovered(t, l)
		}
	}
	if err := l.Apply(&ledgerpb.Change{Group: []byte("g"), Kind: &ledgerpb.Change_OpenAt{}}, 2*PageSize, "q", &queueConfig); err != nil {
		t.Fatal(err)
	}
	view := l.View("g", 1)
	for place := 0; place < PageSize; place += 5 {
		if got, want := view.AppendTime(place), timeOf(int64(PageSize+place)); got != want {
			t.Fatalf("place %d was appended at %d, want %d", place, got, want)
		}
	}
}

func TestTokensSurviveACheckpoint(t *testing.T) {
	l, id, source := New(), Tag{Token: NewToken(0, []byte("x"))}, NewToken(1, []byte("x"))
	l.Record(arrival(7, 1000, id))
	l.Record(arrival(8, 1000, Tag{Token: source, Serial: 5}))
	l = recovered(t, l)
	for _, c := range []struct {
		*Arrival
		duplicate bool
	}{
		{arrival(9, 61_000, id), true},
		{arrival(9, 61_001, id), false},
		{arrival(9, 1e9, Tag{Token: source, Serial: 5}), true},
		{arrival(9, 1e9, Tag{Token: source, Serial: 6}), false},
	} {
		if _, duplicate, err := l.Admit(c.Arrival); err != nil || duplicate != c.duplicate {
			t.Errorf("%+v at %d: duplicate is %v: %v", c.Tag, c.NowMs, duplicate, err)
		}
	}
}

func TestAClaimGivesWayToAJobThatIsRoutedBack(t *testing.T) {
	l, token := New(), Token{1}
	claim := &ledgerpb.Claim{Tokens: [][]byte{token[:]}, Partitions: 3}
	if err := l.Apply(&ledgerpb.Change{TimeMs: 1000, Kind: &ledgerpb.Change_Claim{Claim: claim}}, 0, "q", &queueConfig); err != nil {
		t.Fatal(err)
	}
	l = recovered(t, l)
	if _, _, err := l.Admit(arrival(0, 2000, Tag{Token: token, Partitions: 2})); !kerr.IsRetriable(err) {
		t.Errorf("a sender who knows of two partitions got %v", err)
	}
	back := arrival(5, 30_000, Tag{Token: token, Partitions: 4})
	if _, duplicate, err := l.Admit(back); duplicate || err != nil {
		t.Fatalf("duplicate is %v: %v", duplicate, err)
	}
	l.Record(back)
	if first, duplicate, err := recovered(t, l).Admit(arrival(6, 80_000, back.Tag)); first != 5 || !duplicate || err != nil {
		t.Errorf("once the claim is over, the job is at %d, %v: %v", first, duplicate, err)
	}
}

func TestTheFirstRouteToATopicLasts(t *testing.T) {
	l := New()
	apply := func(change *ledgerpb.Change) {
		change.Group = []byte("g")
		if err := l.Apply(change, 0, "q", &queueConfig); err != nil {
			t.Fatal(err)
		}
	}
	apply(&ledgerpb.Change{Kind: &ledgerpb.Change_OpenAt{}})
	for _, c := range []struct {
		topic       [16]byte
		asked, want int32
	}{{[16]byte{1}, 3, 3}, {[16]byte{1}, 7, 3}, {[16]byte{2}, 0, 0}} {
		apply(&ledgerpb.Change{Kind: &ledgerpb.Change_Update{Update: &ledgerpb.Update{Route: &ledgerpb.Route{TopicId: c.topic[:], Partition: c.asked}}}})
		l = recovered(t, l)
		if got, chosen := l.Route("g", c.topic); !chosen || got != c.want {
			t.Errorf("after %+v the route is %d, %v", c, got, chosen)
		}
	}
	if _, chosen := l.Route("g", [16]byte{1}); chosen {
		t.Error("the route to the former topic is kept")
	}
}

func TestGroupsAreBounded(t *testing.T) {
	l := New()
	for i := range MaxGroups + 1 {
		err := l.Apply(&ledgerpb.Change{Group: []byte{byte(i), byte(i >> 8)}, Kind: &ledgerpb.Change_OpenAt{}}, 0, "q", &queueConfig)
		if errors.Is(err, kerr.PolicyViolation) != (i == MaxGroups) {
			t.Fatalf("group %d: %v", i, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	l := New()
	l.Record(arrival(3, 1000, Tag{Scheduled: true, Token: Token{1}}, DelayHeader, "1s"))
	for _, change := range []*ledgerpb.Change{
		{Kind: &ledgerpb.Change_OpenAt{}},
		{Kind: &ledgerpb.Change_Update{Update: &ledgerpb.Update{Settled: []int64{1000, 2000}, Tries: []*ledgerpb.Try{{Offset: 3, Cause: 1}}}}},
	} {
		if err := l.Apply(change, modelEnd, "q", &queueConfig); err != nil {
			f.Fatal(err)
		}
	}
	saved, _ := l.Save()
	f.Add(saved)
	f.Fuzz(func(t *testing.T, saved []byte) {
		switch l, err := Load(saved); {
		case err == nil:
			recovered(t, l)
		case !errors.Is(err, disk.ErrDamaged) && !errors.Is(err, disk.ErrVersion):
			t.Fatal(err)
		}
	})
}
