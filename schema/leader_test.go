package schema

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"splav/coordinator/coordinatortest"
	"splav/protocol"
	"splav/schema/serde"
)

// testbed is two nodes on one partition, which the first leads.
type testbed struct {
	testing.TB
	partition *coordinatortest.Partition
	nodes     [2]*leader
	leading   int32
}

func newTestbed(t testing.TB) *testbed {
	b := &testbed{TB: t, partition: coordinatortest.New()}
	b.partition.Elect(1)
	for i := range b.nodes {
		b.nodes[i] = newLeader(b.partition.On(int32(i+1)), slog.New(slog.DiscardHandler))
		t.Cleanup(b.nodes[i].runtime.Close)
	}
	return b
}

func (b *testbed) failOver() {
	b.leading = 1 - b.leading
	b.partition.Elect(b.leading + 1)
}

func (b *testbed) ask(r Request) answer { return b.nodes[b.leading].answer(b.Context(), r) }

// want takes the code 0 for success.
func (b *testbed) want(code Code, r Request) Reply {
	b.Helper()
	a := b.ask(r)
	if !a.Served || (a.Error == nil) != (code == 0) || a.Error != nil && a.Error.Code != code {
		b.Fatalf("%s %s: got %+v, want code %d", r.Op, r.Subject, a.Error, code)
	}
	return a.Reply
}

func withFields(fields ...string) serde.Definition {
	for i, field := range fields {
		name, optional := strings.CutSuffix(field, "?")
		if fields[i] = fmt.Sprintf(`{"name":%q,"type":"int"}`, name); optional {
			fields[i] = fmt.Sprintf(`{"name":%q,"type":"int","default":0}`, name)
		}
	}
	return serde.Definition{Text: `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`}
}

func register(subject string, fields ...string) Request {
	return Request{Op: Register, Subject: subject, Definition: withFields(fields...)}
}

func TestLevels(t *testing.T) {
	b := newTestbed(t)
	for i, c := range []struct {
		history  []string
		next     string
		refusers string
	}{
		{[]string{"a"}, "a b?", ""},
		{[]string{"a"}, "a b", "BACKWARD BACKWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		{[]string{"a b"}, "a", "FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE"},
		{[]string{"a", "a b?"}, "a b", "BACKWARD_TRANSITIVE FULL_TRANSITIVE"},
		{[]string{"a b", "a b?"}, "a", "FORWARD_TRANSITIVE FULL_TRANSITIVE"},
	} {
		for _, level := range levels {
			subject := fmt.Sprint(level, i)
			b.want(0, Request{Op: SetConfig, Subject: subject, Config: &Config{Level: level}})
			for _, fields := range c.history {
				b.want(0, register(subject, strings.Fields(fields)...))
			}
			var code Code
			if slices.Contains(strings.Fields(c.refusers), string(level)) {
				code = Incompatible
			}
			next := register(subject, strings.Fields(c.next)...)
			if checked := b.want(0, Request{Op: Check, Subject: subject, Definition: next.Definition}); (len(checked.Conflicts) > 0) != (code != 0) {
				t.Errorf("%s: the check says %q", subject, checked.Conflicts)
			}
			b.want(code, next)
		}
	}
}

func TestAReferenceOutlivesItsReferrers(t *testing.T) {
	b := newTestbed(t)
	b.want(0, register("part", "a"))
	whole := Request{Op: Register, Subject: "whole", Definition: serde.Definition{
		Text: `["null","R"]`, References: []serde.Reference{{Name: "R", Subject: "part", Version: Latest}},
	}}
	if got := b.want(0, whole).Version.References[0].Version; got != 1 {
		t.Errorf("the reference is to version %d", got)
	}
	b.want(ReferenceExists, Request{Op: DeleteSubject, Subject: "part"})
	b.want(0, Request{Op: DeleteSubject, Subject: "whole"})
	b.want(0, Request{Op: DeleteSubject, Subject: "part"})
	b.want(InvalidSchema, whole)
	b.want(ReferenceExists, Request{Op: DeleteSubject, Subject: "part", Permanent: true})
	b.want(0, Request{Op: DeleteSubject, Subject: "whole", Permanent: true})
	b.want(0, Request{Op: DeleteSubject, Subject: "part", Permanent: true})
}

func TestADeposedLeaderAnswersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTestbed(t)
		b.want(0, register("s", "a"))
		b.partition.Usurp(2)
		for _, r := range []Request{{Op: ListSubjects}, register("s", "a"), register("t", "b")} {
			if a := b.ask(r); a.Served {
				t.Errorf("%s was answered: %+v", r.Op, a)
			}
		}
	})
}

// compacted replays only the last record of each key, and no tombstones.
func (b *testbed) compacted() *state {
	var records []record
	for _, batch := range b.partition.Batches() {
		_ = batch.Records(func(r protocol.Record) error {
			records = slices.DeleteFunc(records, func(old record) bool { return slices.Equal(old.key, r.Key) })
			if r.Value != nil {
				records = append(records, record{slices.Clone(r.Key), slices.Clone(r.Value)})
			}
			return nil
		})
	}
	s := newState()
	for _, r := range records {
		if err := s.Replay(r.key, r.value); err != nil {
			b.Fatal(err)
		}
	}
	return s
}

func TestAnIDNeverChangesItsMeaning(t *testing.T) {
	for seed := range uint64(20) {
		b, random := newTestbed(t), rand.New(rand.NewPCG(seed, 0))
		meanings, highest := map[int32]string{}, int32(0)
		for range 150 {
			subject := fmt.Sprint(random.IntN(3))
			switch random.IntN(8) {
			case 0:
				b.failOver()
			case 1, 2:
				b.ask(Request{Op: DeleteSubject, Subject: subject, Permanent: random.IntN(2) == 0})
			case 3, 4:
				b.ask(Request{Op: DeleteVersion, Subject: subject, Version: 1 + random.Int32N(3), Permanent: random.IntN(2) == 0})
			default:
				v := b.want(0, register(subject, fmt.Sprintf("f%d?", random.IntN(8)))).Version
				if earlier, used := meanings[v.ID]; used && earlier != v.Text {
					t.Fatalf("seed %d: id %d was %s and is %s", seed, v.ID, earlier, v.Text)
				}
				meanings[v.ID], highest = v.Text, max(highest, v.ID)
			}
		}
		all, loaded := Request{Op: ListSchemas, Subjects: []string{"0", "1", "2"}, Show: ShowAll}, b.compacted()
		got, _ := loaded.read(all)
		if diff := cmp.Diff(b.want(0, all), got); diff != "" || loaded.highestID != highest {
			t.Fatalf("seed %d: after compaction the highest id is %d, want %d\n%s", seed, loaded.highestID, highest, diff)
		}
	}
}

func TestTheRecordsAreConfluents(t *testing.T) {
	b := newTestbed(t)
	b.want(0, Request{Op: Register, Subject: "s", Definition: serde.Definition{Type: serde.JSON, Text: "{}"}})
	b.want(0, Request{Op: SetConfig, Subject: "s", Config: &Config{Level: "FULL"}})
	b.want(0, Request{Op: SetMode, Mode: ReadOnly})
	var got []string
	for _, batch := range b.partition.Batches() {
		_ = batch.Records(func(r protocol.Record) error {
			got = append(got, string(r.Key), string(r.Value))
			return nil
		})
	}
	if diff := cmp.Diff([]string{
		`{"keytype":"SCHEMA","subject":"s","version":1,"magic":1}`, `{"subject":"s","version":1,"id":1,"schemaType":"JSON","schema":"{}","deleted":false}`,
		`{"keytype":"CONFIG","subject":"s","magic":0}`, `{"subject":"s","compatibilityLevel":"FULL"}`,
		`{"keytype":"MODE","subject":null,"magic":0}`, `{"mode":"READONLY"}`,
	}, got); diff != "" {
		t.Error(diff)
	}
}
