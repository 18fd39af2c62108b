package classic

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
)

const (
	initialDelay   = 3 * time.Second
	sessionTimeout = 10 * time.Second
	pollInterval   = time.Minute
)

// scene drives one group. Its step gathers every record and note.
type scene struct {
	*testing.T
	group *Group
	step  *coordinator.Step
}

func newScene(t *testing.T) *scene {
	ids := 0
	config := &Config{
		InitialRebalanceDelay: initialDelay,
		MinSessionTimeout:     time.Second,
		MaxSessionTimeout:     time.Hour,
		MaxSize:               math.MaxInt32,
		UniqueID:              func() string { ids++; return strconv.Itoa(ids) },
	}
	return &scene{t, New("g", config), &coordinator.Step{Now: time.UnixMilli(1_700_000_000_000)}}
}

// pass moves time on, stopping at each deadline as the runtime would.
func (s *scene) pass(duration time.Duration) {
	end := s.step.Now.Add(duration)
	for coordinator.Due(s.group.Deadline(), end) {
		s.step.Now = s.group.Deadline()
		s.group.Advance(s.step)
	}
	s.step.Now = end
}

// passAlive is pass with the clients sending heartbeats.
func (s *scene) passAlive(duration time.Duration, clients ...*client) {
	for ; duration > 0; duration -= time.Second {
		for _, c := range clients {
			_ = c.heartbeat() // REBALANCE_IN_PROGRESS extends the session too
		}
		s.pass(min(duration, time.Second))
	}
}

// stable brings the clients to a stable first generation, led by the first.
func (s *scene) stable(clients ...*client) {
	s.Helper()
	for _, c := range clients {
		c.join()
	}
	s.pass(2 * initialDelay)
	s.finish(clients...)
}

// finish syncs clients whose joins were answered. Each is assigned its own name.
func (s *scene) finish(clients ...*client) {
	s.Helper()
	var assignments []Assignment
	for _, c := range clients {
		s.is(c.joined().Err, nil)
		assignments = append(assignments, Assignment{c.request.MemberID, []byte(c.request.ClientID)})
	}
	for _, c := range clients {
		c.sync(assignments...)
	}
	for _, c := range clients {
		s.is(c.synced().Err, nil)
		equal(s, string(c.synced().Assignment), c.request.ClientID)
	}
	equal(s, s.group.State(), Stable)
}

func (s *scene) is(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](s *scene, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("got %v, want %v", got, want)
	}
}

// reasons lists why each rebalance so far began.
func (s *scene) reasons() []string {
	var reasons []string
	for _, note := range s.step.Notes {
		for _, attr := range note.Attrs {
			if note.Message == "rebalancing" && attr.Key == "reason" {
				reasons = append(reasons, attr.Value.String())
			}
		}
	}
	return reasons
}

// failOver replaces the group with what its last record holds.
func (s *scene) failOver() {
	s.Helper()
	restored, err := Restore("g", s.group.config, s.step.Records[len(s.step.Records)-1].Value)
	s.is(err, nil)
	s.group = restored
	restored.Resume(s.step)
}

type client struct {
	scene      *scene
	request    JoinRequest
	generation int32
	joinReply  *coordinator.Reply[JoinResult]
	syncReply  *coordinator.Reply[SyncResult]
}

func subscribe(topics ...string) []byte {
	metadata := kmsg.ConsumerMemberMetadata{Topics: topics}
	return metadata.AppendTo(nil)
}

func (s *scene) client(name string, protocols ...string) *client {
	c := &client{scene: s, request: JoinRequest{
		ClientID: name, SessionTimeout: sessionTimeout, RebalanceTimeout: pollInterval, ProtocolType: "consumer",
	}}
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	for _, protocol := range protocols {
		c.request.Protocols = append(c.request.Protocols, Protocol{protocol, subscribe("orders")})
	}
	return c
}

func (s *scene) static(name string, protocols ...string) *client {
	c := s.client(name, protocols...)
	c.request.InstanceID = &name
	return c
}

func (c *client) join() *client {
	c.joinReply = coordinator.NewReply[JoinResult]()
	c.scene.group.Join(c.scene.step, &c.request, math.MaxInt32, c.joinReply)
	return c
}

func (c *client) waiting() bool {
	_, sent := c.joinReply.Sent()
	return !sent
}

// joined reads the answer to the last join, and takes on its id and generation.
func (c *client) joined() JoinResult {
	c.scene.Helper()
	result, sent := c.joinReply.Sent()
	if !sent {
		c.scene.Fatalf("the join of %s has no answer", c.request.ClientID)
	}
	c.request.MemberID, c.generation = result.MemberID, result.Generation
	return result
}

func (c *client) caller() Caller {
	return Caller{c.request.MemberID, c.request.InstanceID, c.generation}
}

func (c *client) sync(assignments ...Assignment) *client {
	c.syncReply = coordinator.NewReply[SyncResult]()
	c.scene.group.Sync(c.scene.step, &SyncRequest{Caller: c.caller(), Assignments: assignments}, math.MaxInt32, c.syncReply)
	return c
}

func (c *client) synced() SyncResult {
	c.scene.Helper()
	result, sent := c.syncReply.Sent()
	if !sent {
		c.scene.Fatalf("the sync of %s has no answer", c.request.ClientID)
	}
	return result
}

func (c *client) heartbeat() error { return c.scene.group.Heartbeat(c.scene.step.Now, c.caller()) }
func (c *client) commit() error    { return c.scene.group.AdmitCommit(c.scene.step.Now, c.caller()) }

func (s *scene) leave(departure Departure) error {
	departures := []Departure{departure}
	s.group.Leave(s.step, departures)
	return departures[0].Err
}
