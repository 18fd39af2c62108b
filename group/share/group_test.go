package share

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"splav/coordinator"
)

const (
	session = 45 * time.Second
	plenty  = 1 << 30
)

// world is a group with its topics, its clock and its compacted log.
type world struct {
	*Group
	topics map[string]Topic
	now    time.Time
	log    map[string][]byte
}

func newWorld() *world {
	w := &world{topics: map[string]Topic{"a": {[16]byte{1}, "a", 2}}, now: time.Unix(1e9, 0), log: map[string][]byte{}}
	w.Group = New("g", &Config{
		MaxSize: 3,
		Timing:  func(string) Timing { return Timing{session, 5 * time.Second} },
		Topic:   func(name string) (topic Topic, exists bool) { topic, exists = w.topics[name]; return },
		Deleted: func(id [16]byte) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(w.topics)), func(t Topic) bool { return t.ID == id })
		},
	})
	return w
}

func (w *world) step(run func(*coordinator.Step)) (written int) {
	step := &coordinator.Step{Now: w.now}
	run(step)
	for _, record := range step.Records {
		if w.log[string(record.Key)] = record.Value; record.Value == nil {
			delete(w.log, string(record.Key))
		}
	}
	return len(step.Records)
}

func (w *world) beat(id string, epoch int32, topics ...string) (result HeartbeatResult, err error) {
	request := &HeartbeatRequest{MemberID: id, Epoch: epoch, ClientID: "client", Topics: topics}
	if err := request.Validate(); err != nil {
		return result, err
	}
	if written := w.step(func(step *coordinator.Step) { result, err = w.Heartbeat(step, request, plenty) }); err != nil && written > 0 {
		panic("a refused heartbeat wrote records")
	}
	return result, err
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.step(w.Advance)
}

// reload replays the log in the random order of a map.
func (w *world) reload() (err error) {
	w.Group = New(w.id, w.config)
	for raw, value := range w.log {
		key, _, badKey := ParseKey([]byte(raw))
		err = errors.Join(err, badKey, w.Replay(key, value))
	}
	w.step(w.Resume)
	return err
}

func TestEveryMemberFollowsItsTopics(t *testing.T) {
	w := newWorld()
	first, _ := w.beat("1", JoinEpoch, "a", "b")
	second, _ := w.beat("2", JoinEpoch, "a")
	want := []Topic{w.topics["a"]}
	if !slices.Equal(first.Assignment, want) || !slices.Equal(second.Assignment, want) || first.Interval != waitingInterval {
		t.Fatalf("got %+v and %+v", first, second)
	}
	if quiet, _ := w.beat("1", first.Epoch); quiet.Assignment != nil || quiet.Epoch != first.Epoch {
		t.Fatalf("another's joining disturbed a member: %+v", quiet)
	}
	w.topics["a"], w.topics["b"] = Topic{[16]byte{1}, "a", 3}, Topic{[16]byte{2}, "b", 1}
	for _, why := range []string{"the topics changed", "it missed the reply"} {
		if got, err := w.beat("1", first.Epoch); got.Epoch <= first.Epoch || !slices.Equal(got.Assignment, []Topic{w.topics["a"], w.topics["b"]}) {
			t.Fatalf("after %s: got %+v, %v", why, got, err)
		}
	}
}

func TestSilentMemberIsEvicted(t *testing.T) {
	w := newWorld()
	stays, _ := w.beat("stays", JoinEpoch, "a")
	silent, _ := w.beat("silent", JoinEpoch, "a")
	w.pass(session - time.Second)
	_, _ = w.beat("stays", stays.Epoch)
	w.pass(time.Second)
	if _, err := w.beat("silent", silent.Epoch); !errors.Is(err, kerr.UnknownMemberID) || w.Size() != 1 {
		t.Fatalf("got %v, with %d members", err, w.Size())
	}
}

func TestLimits(t *testing.T) {
	w := newWorld()
	if _, err := w.Heartbeat(&coordinator.Step{}, &HeartbeatRequest{MemberID: "1", Topics: []string{"a"}}, 0); !errors.Is(err, kerr.GroupMaxSizeReached) {
		t.Errorf("without memory: %v", err)
	}
	for _, id := range []string{"1", "2", "3"} {
		_, _ = w.beat(id, JoinEpoch, "a")
	}
	for want, topics := range map[error][]string{kerr.GroupMaxSizeReached: {"a"}, kerr.InvalidRequest: make([]string, MaxTopics+1)} {
		if _, err := w.beat("4", JoinEpoch, topics...); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	if _, err := w.beat(strings.Repeat("x", MaxNameBytes+1), JoinEpoch, "a"); !errors.Is(err, kerr.InvalidRequest) {
		t.Errorf("a long id: %v", err)
	}
}

// A member never notices that the coordinator moved, and the log keeps all that matters.
func TestReloadChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, epochs := newWorld(), map[string]int32{}
		id, topics := rapid.SampledFrom([]string{"1", "2", "3"}), rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3)
		send := func(t *rapid.T, id string, epoch int32, topics ...string) {
			result, err := w.beat(id, epoch, topics...)
			if _, member := epochs[id]; (err == nil) != (member || epoch == JoinEpoch) {
				t.Fatalf("%s at epoch %d: %v", id, epoch, err)
			}
			if epochs[id] = result.Epoch; result.Epoch <= 0 {
				delete(epochs, id)
			}
		}
		stored := func() (facts []string) {
			d := w.Describe()
			for _, m := range d.Members {
				facts = append(facts, m.ID+m.ClientID+strings.Join(m.Subscription, ","))
			}
			for _, topic := range d.Topics {
				facts = append(facts, topic.Name+string(topic.ID[:]))
			}
			return facts
		}
		t.Repeat(map[string]func(*rapid.T){
			"join":  func(t *rapid.T) { send(t, id.Draw(t, "id"), JoinEpoch, topics.Draw(t, "topics")...) },
			"leave": func(t *rapid.T) { send(t, id.Draw(t, "id"), LeaveEpoch) },
			"beat": func(t *rapid.T) {
				id := id.Draw(t, "id")
				send(t, id, max(epochs[id], 1))
			},
			"recreate": func(*rapid.T) { w.topics["b"] = Topic{[16]byte{2, w.topics["b"].ID[1] + 1}, "b", 1} },
			"reload": func(t *rapid.T) {
				before, epoch, bytes := stored(), w.epoch, w.memberBytes
				if err := w.reload(); err != nil || w.epoch != epoch || w.memberBytes != bytes || !cmp.Equal(stored(), before) {
					t.Fatalf("%v: at epoch %d with %q, before at %d with %q", err, w.epoch, stored(), epoch, before)
				}
			},
		})
		w.pass(session)
		if w.step(w.Erase); len(w.log) > 0 {
			t.Fatalf("an erased group left %q", w.log)
		}
	})
}

func FuzzReplay(f *testing.F) {
	w := newWorld()
	_, _ = w.beat("1", JoinEpoch, "a")
	for key, value := range w.log {
		f.Add([]byte(key), value)
	}
	f.Fuzz(func(t *testing.T, raw, value []byte) {
		w := newWorld()
		if key, known, err := ParseKey(raw); known && err == nil && w.Replay(key, value) == nil {
			if w.step(w.Resume); len(w.Describe().Members) > 1 {
				t.Fatal("one record made several members")
			}
		}
	})
}
