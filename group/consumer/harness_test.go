package consumer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/consumer/assignor"
	"splav/protocol"
)

const (
	sessionTimeout   = 45 * time.Second
	rebalanceTimeout = 20 * time.Second
	plenty           = 1 << 30
)

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a group with its clock, topics and log. The log is step.Records.
type world struct {
	*Group
	t       failer
	step    coordinator.Step
	timing  Timing
	topics  map[string]assignor.Topic
	current *Catalog
	ids     int
}

func newWorld(t failer, partitions int32) *world {
	w := &world{t: t, topics: map[string]assignor.Topic{}, timing: Timing{SessionTimeout: sessionTimeout, HeartbeatInterval: 5 * time.Second}}
	w.step.Now = time.UnixMilli(1_700_000_000_000)
	w.Group = New("g", &Config{
		Assignors: []string{"uniform", "range"}, MaxSize: plenty, Migration: true,
		Timing:   func(string) Timing { return w.timing },
		Topics:   func() *Catalog { return w.current },
		UniqueID: w.newID,
	})
	w.setTopic("orders", partitions)
	return w
}

func (w *world) newID() string {
	w.ids++
	return fmt.Sprint("m", w.ids)
}

// setTopic creates a topic, grows it, or for no partitions deletes it.
func (w *world) setTopic(name string, partitions int32) {
	topic, exists := w.topics[name]
	if !exists {
		topic.Name = name
		copy(topic.ID[:], w.newID())
	}
	topic.Partitions = max(topic.Partitions, partitions)
	if w.topics[name] = topic; partitions == 0 {
		delete(w.topics, name)
	}
	w.current = NewCatalog(slices.Collect(maps.Values(w.topics)))
}

func (w *world) wait(d time.Duration) {
	w.step.Now = w.step.Now.Add(d)
	if coordinator.Due(w.Deadline(), w.step.Now) {
		w.Advance(&w.step)
	}
}

// load is the group that the log gives, after compacting its first records.
func (w *world) load(compacted int) *Group {
	w.t.Helper()
	latest := map[string]int{}
	for i, record := range w.step.Records[:compacted] {
		latest[string(record.Key)] = i
	}
	g := New("g", w.config)
	for i, record := range w.step.Records {
		if i < compacted && (latest[string(record.Key)] != i || record.Value == nil) {
			continue
		}
		w.is(replay(g, record), nil)
	}
	g.Resume(&w.step)
	return g
}

func replay(g *Group, record protocol.Record) error {
	key, _, err := ParseKey(record.Key)
	if err != nil {
		return err
	}
	return g.Replay(key, record.Value)
}

func (w *world) failOver() { w.Group = w.load(0) }

func (w *world) is(got, want error) {
	w.t.Helper()
	if !errors.Is(got, want) {
		w.t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// client is a member as it sees itself. It lets go of what it is told to at once.
type client struct {
	w        *world
	id       string
	instance *string
	topics   []string
	regex    string
	assignor *string
	classic  bool
	epoch    int32
	owned    []Partition
	interval time.Duration
}

func (w *world) client() *client { return &client{w: w, id: w.newID(), topics: []string{"orders"}} }

func (c *client) request() *HeartbeatRequest {
	return &HeartbeatRequest{
		MemberID: c.id, Epoch: c.epoch, InstanceID: c.instance, ClientID: "test", RebalanceTimeout: rebalanceTimeout,
		Topics: append([]string{}, c.topics...), Regex: &c.regex, Assignor: c.assignor, Owned: byTopic(c.owned),
	}
}

// quiet is the heartbeat of a member with nothing to say.
func (c *client) quiet(epoch int32) *HeartbeatRequest {
	return &HeartbeatRequest{MemberID: c.id, Epoch: epoch, InstanceID: c.instance, ClientID: "test", RebalanceTimeout: -1}
}

func (w *world) send(request *HeartbeatRequest) (HeartbeatResult, error) {
	if err := request.Prepare(w.config); err != nil {
		return HeartbeatResult{}, err
	}
	return w.ConsumerHeartbeat(&w.step, request, plenty)
}

func (c *client) beat() error {
	if c.classic {
		if c.epoch > 0 && c.w.Heartbeat(c.w.step.Now, c.caller()) == nil {
			return nil
		}
		return c.rejoin()
	}
	result, err := c.w.send(c.request())
	if err == nil {
		c.epoch, c.interval, c.owned = result.Epoch, result.Interval, slices.Collect(claim(result.Assignment).all())
	}
	return err
}

func (c *client) caller() classic.Caller {
	return classic.Caller{MemberID: c.id, InstanceID: c.instance, Generation: c.epoch}
}

func (c *client) joinRequest() *classic.JoinRequest {
	metadata := kmsg.ConsumerMemberMetadata{Version: 1, Topics: c.topics}
	for _, topic := range c.w.current.named(c.owned) {
		metadata.OwnedPartitions = append(metadata.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic.Name, Partitions: topic.Partitions})
	}
	request := &classic.JoinRequest{
		InstanceID: c.instance, SessionTimeout: sessionTimeout, RebalanceTimeout: rebalanceTimeout,
		ProtocolType: ProtocolType, Protocols: []classic.Protocol{{Name: "sticky", Metadata: metadata.AppendTo(nil)}},
	}
	if c.epoch > 0 {
		request.MemberID = c.id
	}
	return request
}

// rejoin is a cooperative classic member's join and sync.
func (c *client) rejoin() error {
	w, reply := c.w, coordinator.NewReply[classic.JoinResult]()
	w.Join(&w.step, c.joinRequest(), plenty, reply)
	joined, _ := reply.Sent()
	if joined.Err != nil {
		return joined.Err
	}
	c.id, c.epoch = joined.MemberID, joined.Generation
	synced := w.sync(w.step.Now, &classic.SyncRequest{Caller: c.caller()})
	w.is(synced.Err, nil)
	assigned, err := w.readAssignment(synced.Assignment)
	c.owned = slices.Collect(assigned.all())
	return err
}

func (c *client) commit(partitions ...Partition) error {
	return c.w.AdmitCommit(c.caller(), true, slices.Values(partitions))
}

// converge needs a round each to join, revoke, acknowledge and take over.
func (w *world) converge(clients ...*client) {
	w.t.Helper()
	for range 5 {
		w.wait(w.timing.AssignmentInterval)
		for _, c := range clients {
			w.is(c.beat(), nil)
		}
	}
	equal(w, "state", w.State(), Stable)
}
