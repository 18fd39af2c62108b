// Package share is the state machine of one share group's membership (KIP-932).
//
// Every member is assigned every partition of the topics it subscribes to: a
// partition's leader shares its records out, so any number of members can work
// on one partition, and a job is never stuck behind a busy member. Nothing is
// ever revoked and waited for, and one member's coming or going costs the
// others nothing. What became of the records is kept by package queue.
package share

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"splav/coordinator"
	"splav/group/classic"
)

const (
	// ProtocolType is what every member of a share group speaks.
	ProtocolType = "share"
	// Assignor is the name of Kafka's only assignor for share groups.
	Assignor = "simple"

	// MaxNameBytes bounds a member id, rack, client id or topic name.
	MaxNameBytes = classic.MaxNameBytes
	// MaxTopics bounds the topics of a member, and those that a group has had.
	MaxTopics = 2000

	// firstEpoch is that of a new group, since a member's epoch 0 means joining.
	firstEpoch = 1

	// What things take in memory beyond their strings.
	memberOverheadBytes = 384
	nameOverheadBytes   = 64
)

// State is a group's phase, spelled as clients see it.
type State string

// The states of a group.
const (
	Empty  State = "Empty"
	Stable State = "Stable"
)

// Topic is a topic with all its partitions, which are numbered from 0.
type Topic struct {
	ID         [16]byte
	Name       string
	Partitions int32
}

// Config is what all groups of a node share.
type Config struct {
	MaxSize int
	Timing  func(group string) Timing
	// Topic looks a topic up by name.
	Topic func(name string) (Topic, bool)
	// Deleted is true only with proof.
	Deleted func(topicID [16]byte) bool
}

// Timing is the part of the configuration that can be set for one group.
type Timing struct{ SessionTimeout, HeartbeatInterval time.Duration }

// Group is the membership of one share group.
type Group struct {
	id     string
	config *Config

	// epoch rises whenever a member goes or is given a new assignment.
	epoch    int32
	members  map[string]*member
	sessions coordinator.Schedule[*member]
	// topics are those that the group may have state in, by id.
	topics map[[16]byte]Topic

	memberBytes int
}

type member struct {
	id string
	profile
	// epoch is 0 from a load until the member's next heartbeat.
	epoch, previousEpoch int32
	assignment           []Topic
}

// profile is what a member says of itself.
type profile struct {
	rack, clientID, clientHost string
	subscription               []string // sorted
}

func (p *profile) equal(q *profile) bool {
	return p.rack == q.rack && p.clientID == q.clientID && p.clientHost == q.clientHost && slices.Equal(p.subscription, q.subscription)
}

func (m *member) bytes() int {
	bytes := memberOverheadBytes + len(m.id) + len(m.rack) + len(m.clientID) + len(m.clientHost)
	for _, name := range m.subscription {
		bytes += nameOverheadBytes + len(name)
	}
	return bytes
}

// New returns a group that has no records yet.
func New(id string, config *Config) *Group {
	return &Group{id: id, config: config, epoch: firstEpoch, members: map[string]*member{}, topics: map[[16]byte]Topic{}}
}

// State is the group's phase.
func (g *Group) State() State {
	if g.Idle() {
		return Empty
	}
	return Stable
}

// Size is the number of members.
func (g *Group) Size() int { return len(g.members) }

// Idle tells whether the group has no members.
func (g *Group) Idle() bool { return len(g.members) == 0 }

// Bytes estimates the memory that the group takes.
func (g *Group) Bytes() int { return g.memberBytes + 4*nameOverheadBytes*len(g.topics) }

// Resume gives each loaded member a whole session to find the new coordinator.
func (g *Group) Resume(step *coordinator.Step) {
	timeout := g.config.Timing(g.id).SessionTimeout
	for _, m := range g.members {
		m.assignment = g.assign(m.subscription)
		g.sessions.Set(m, step.Now.Add(timeout))
	}
}

// Deadline is when Advance next has work, or zero for never.
func (g *Group) Deadline() time.Time { return g.sessions.Next() }

// Advance evicts the members whose time is up.
func (g *Group) Advance(step *coordinator.Step) {
	for m, due := g.sessions.PopDue(step.Now); due; m, due = g.sessions.PopDue(step.Now) {
		step.Note(slog.LevelInfo, "evicted a member that sent no heartbeat within its session time-out",
			slog.String("group", g.id), slog.String("member", m.id), slog.String("client", m.clientID))
		g.remove(step, m)
	}
}

func (g *Group) remove(step *coordinator.Step, m *member) {
	g.forget(m)
	step.Write(g.memberKey(m.id), nil)
	g.nextEpoch(step)
}

func (g *Group) forget(m *member) {
	delete(g.members, m.id)
	g.sessions.Remove(m)
	g.memberBytes -= m.bytes()
}

func (g *Group) nextEpoch(step *coordinator.Step) {
	g.epoch++
	g.storeEpoch(step)
}

// Description is a group as ShareGroupDescribe shows it. Its slices are never
// written to again, so they may outlive the step.
type Description struct {
	State   State
	Epoch   int32
	Members []MemberDescription
	// Topics are those that the group may have state in, by name.
	Topics []Topic
}

// MemberDescription is one member of a Description.
type MemberDescription struct {
	ID, Rack, ClientID, ClientHost string
	Epoch                          int32
	Subscription                   []string
	Assignment                     []Topic
}

// Describe reports the group and its members.
func (g *Group) Describe() Description {
	description := Description{State: g.State(), Epoch: g.epoch, Topics: g.liveTopics()}
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		m := g.members[id]
		epoch := m.epoch
		if epoch == 0 {
			epoch = g.epoch
		}
		description.Members = append(description.Members, MemberDescription{m.id, m.rack, m.clientID, m.clientHost, epoch, m.subscription, m.assignment})
	}
	return description
}
