package group

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"splav/coordinator"
	"splav/group/classic"
	"splav/protocol"
)

func testConfig(deleted map[[16]byte]bool) *config {
	ids := 0
	return &config{
		classic: classic.Config{
			InitialRebalanceDelay: time.Second,
			MaxSize:               3,
			UniqueID:              func() string { ids++; return strconv.Itoa(ids) },
		},
		maxMetadataBytes: 2,
		retention:        time.Minute,
		sweepInterval:    5 * time.Second,
		deleted:          func(id [16]byte) bool { return deleted[id] },
		memory:           &budget{limit: maxNodeBytes},
	}
}

// world is a table under clients that do anything in any order.
type world struct {
	table    *table
	step     coordinator.Step // gathers the whole log
	deleted  map[[16]byte]bool
	topicIDs map[string][16]byte
	clients  [5]actor
	joins    []*coordinator.Reply[classic.JoinResult]
	syncs    []*coordinator.Reply[classic.SyncResult]
}

type actor struct {
	group string
	classic.Caller
	join    *coordinator.Reply[classic.JoinResult]
	members []classic.Subscription
}

var (
	groupIDs   = rapid.SampledFrom([]string{"g", "h"})
	topicNames = rapid.SampledFrom([]string{"orders", "other"})
)

func newWorld() *world {
	w := &world{deleted: map[[16]byte]bool{}, topicIDs: map[string][16]byte{"orders": ordersID, "other": otherID}}
	w.table, w.step.Now = newTable(testConfig(w.deleted)), time.UnixMilli(1_700_000_000_000)
	w.clients = [...]actor{
		{group: "g"}, {group: "g"}, {group: "h"},
		{group: "g", Caller: classic.Caller{InstanceID: new("twin")}},
		{group: "g", Caller: classic.Caller{InstanceID: new("twin")}},
	}
	return w
}

// pick returns a client that has read the answer to its last join.
func (w *world) pick(t *rapid.T) *actor {
	return w.listen(&w.clients[rapid.IntRange(0, len(w.clients)-1).Draw(t, "client")])
}

func (w *world) listen(a *actor) *actor {
	if a.join != nil {
		if result, sent := a.join.Sent(); sent {
			a.MemberID, a.Generation, a.members, a.join = result.MemberID, result.Generation, result.Members, nil
		}
	}
	return a
}

func (w *world) join(t *rapid.T, a *actor) {
	request := joinFor(topicNames.Draw(t, "topic"))
	if rapid.Bool().Draw(t, "sticky") {
		request.Protocols = slices.Insert(request.Protocols, 0, classic.Protocol{Name: "sticky", Metadata: request.Protocols[0].Metadata})
	}
	request.MemberID, request.InstanceID = a.MemberID, a.InstanceID
	request.SessionTimeout, request.RebalanceTimeout = 10*time.Second, time.Duration(rapid.IntRange(0, 15).Draw(t, "poll"))*time.Second
	request.NeedsMemberID = rapid.Bool().Draw(t, "two-step")
	a.join = coordinator.NewReply[classic.JoinResult]()
	w.joins = append(w.joins, a.join)
	w.table.join(&w.step, a.group, request, a.join)
}

func (w *world) sync(a *actor) {
	request, reply := classic.SyncRequest{Caller: a.Caller}, coordinator.NewReply[classic.SyncResult]()
	for _, member := range a.members {
		request.Assignments = append(request.Assignments, classic.Assignment{MemberID: member.MemberID, Data: []byte(member.MemberID)})
	}
	w.syncs = append(w.syncs, reply)
	w.table.sync(&w.step, a.group, &request, reply)
}

func (w *world) offsets(t *rapid.T) []Offset {
	topic := topicNames.Draw(t, "topic")
	return []Offset{{
		Topic: topic, TopicID: w.topicIDs[topic], Partition: rapid.Int32Range(0, 1).Draw(t, "partition"),
		Offset: rapid.Int64().Draw(t, "offset"), LeaderEpoch: rapid.Int32().Draw(t, "epoch"), Metadata: rapid.StringN(0, 3, 3).Draw(t, "metadata"),
	}}
}

func (w *world) pass(duration time.Duration) {
	end := w.step.Now.Add(duration)
	for coordinator.Due(w.table.Deadline(), end) {
		w.step.Now = w.table.Deadline()
		w.table.Advance(&w.step)
	}
	w.step.Now = end
}

// Refusals are part of the play, so the actions ignore them.
func (w *world) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"":     w.check,
		"join": func(t *rapid.T) { w.join(t, w.pick(t)) },
		"restart": func(t *rapid.T) {
			a := w.pick(t)
			a.MemberID = ""
			w.join(t, a)
		},
		"sync": func(t *rapid.T) { w.sync(w.pick(t)) },
		"settle": func(*rapid.T) {
			w.pass(2 * time.Second)
			for i := range w.clients {
				w.sync(w.listen(&w.clients[i]))
			}
		},
		"heartbeat": func(t *rapid.T) {
			a := w.pick(t)
			_ = w.table.heartbeat(&w.step, a.group, a.Caller)
		},
		"leave": func(t *rapid.T) {
			a := w.pick(t)
			w.table.leave(&w.step, a.group, []classic.Departure{{MemberID: a.MemberID, InstanceID: a.InstanceID}})
		},
		"commit": func(t *rapid.T) {
			a := w.pick(t)
			caller := rapid.SampledFrom([]classic.Caller{a.Caller, outsider}).Draw(t, "caller")
			expiry := rapid.SampledFrom([]*time.Duration{nil, new(time.Second)}).Draw(t, "expiry")
			_ = w.table.commit(&w.step, a.group, &CommitRequest{Caller: caller, ExpiresAfter: expiry, Offsets: w.offsets(t)})
		},
		"delete offsets": func(t *rapid.T) { _ = w.table.deleteOffsets(&w.step, groupIDs.Draw(t, "group"), w.offsets(t)) },
		"delete group":   func(t *rapid.T) { _ = w.table.delete(&w.step, groupIDs.Draw(t, "group")) },
		"recreate topic": func(t *rapid.T) {
			topic := topicNames.Draw(t, "topic")
			w.deleted[w.topicIDs[topic]] = true
			w.topicIDs[topic] = [16]byte{0, byte(len(w.deleted)), byte(len(w.deleted) >> 8)}
			w.table.Refresh(&w.step)
		},
		"pass": func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second) },
	}
}

func (w *world) check(t *rapid.T) {
	charged := 0
	for _, g := range w.table.groups {
		charged += groupOverheadBytes + len(g.id) + g.offsetBytes + g.classic.Bytes() + g.historyBytes()
		description := g.classic.Describe()
		if len(description.Members) > w.table.config.classic.MaxSize && description.State != classic.PreparingRebalance {
			t.Fatalf("too many members: %+v", description)
		}
	}
	if used := w.table.config.memory.used.Load(); used != int64(charged) {
		t.Fatalf("%d bytes are booked for groups of %d", used, charged)
	}
	w.checkReplay(t, w.step.Records)
	w.checkReplay(t, compacted(w.step.Records))
}

func (w *world) checkReplay(t *rapid.T, records []protocol.Record) {
	loaded := newTable(testConfig(w.deleted))
	for _, record := range records {
		if err := loaded.Replay(record.Key, record.Value); err != nil {
			t.Fatal(err)
		}
	}
	if !maps.Equal(loaded.topics, w.table.topics) {
		t.Fatalf("loaded topics %v, want %v", loaded.topics, w.table.topics)
	}
	for id := range loaded.groups {
		if w.table.groups[id] == nil {
			t.Fatalf("group %q came back", id)
		}
	}
	for id, live := range w.table.groups {
		g := loaded.ensure(id)
		diff := cmp.Diff(live.offsets, g.offsets, cmp.AllowUnexported(topicOffsets{}, offset{}), cmpopts.EquateEmpty())
		// A rebalance under way is not stored.
		if state := live.classic.State(); state == classic.Stable || state == classic.Empty {
			diff += cmp.Diff(live.classic.Describe(), g.classic.Describe(), cmpopts.EquateEmpty())
		}
		if diff != "" || live.offsetBytes != g.offsetBytes {
			t.Fatalf("group %q, %d bytes, loads as %d bytes: %s", id, live.offsetBytes, g.offsetBytes, diff)
		}
	}
}

// compacted keeps each key's last record, unless that is a tombstone.
func compacted(records []protocol.Record) []protocol.Record {
	var kept []protocol.Record
	seen := map[string]bool{}
	for _, record := range slices.Backward(records) {
		if !seen[string(record.Key)] && record.Value != nil {
			kept = append(kept, record)
		}
		seen[string(record.Key)] = true
	}
	slices.Reverse(kept)
	return kept
}

func unanswered[T any](reply *coordinator.Reply[T]) bool {
	_, sent := reply.Sent()
	return !sent
}

func TestRecordsReplayToTheLiveStateAndAbandonedGroupsVanish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		t.Repeat(w.actions())
		w.pass(time.Hour)
		w.check(t)
		if slices.ContainsFunc(w.joins, unanswered) || slices.ContainsFunc(w.syncs, unanswered) {
			t.Fatal("a request was never answered")
		}
		if left := compacted(w.step.Records); len(w.table.groups) > 0 || len(left) > 0 || !w.table.Deadline().IsZero() {
			t.Fatalf("%d groups, %d records and the deadline %v are left", len(w.table.groups), len(left), w.table.Deadline())
		}
	})
}
