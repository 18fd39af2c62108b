// Package classic is the state machine of one group under Kafka's classic
// protocol, in which the members compute the assignment themselves.
//
//	Empty ─ join ─► PreparingRebalance ─ all joined, or time-out ─► CompletingRebalance
//	  ▲               │    ▲    ▲                                      │        │
//	  └─ none joined ─┘    │    └──── a member joins, leaves, fails ───┘   leader syncs
//	                       └───────── a member joins, leaves, fails ─────── Stable ◄┘
//
// A group is stored when it becomes Stable or Empty. Subscriptions and
// assignments are opaque, so eager and cooperative assignors need nothing apart.
package classic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// State is a group's phase, spelled as clients see it.
type State string

// The states of a group.
const (
	Empty               State = "Empty"
	PreparingRebalance  State = "PreparingRebalance"
	CompletingRebalance State = "CompletingRebalance"
	Stable              State = "Stable"
)

// Config is what all groups of a node share.
type Config struct {
	InitialRebalanceDelay time.Duration
	MinSessionTimeout     time.Duration
	MaxSessionTimeout     time.Duration
	MaxSize               int
	// UniqueID makes the random part of a member id.
	UniqueID func() string
	// Rebalances may be nil.
	Rebalances *rebalance.Counts
}

// Group is the membership of one group.
type Group struct {
	id     string
	config *Config

	state        State
	since        time.Time // when the state was entered
	generation   int32
	protocolType string
	protocol     string
	leader       *member

	members   map[string]*member
	instances map[string]*member  // static members by group.instance.id
	pending   map[string]struct{} // ids handed out with MEMBER_ID_REQUIRED and not used yet
	support   map[string]int      // how many members offer each protocol
	admitted  int                 // members ever added, for seniority

	joining         int // members waiting for a JoinGroup reply
	owingSync       int // members yet to send this generation's SyncGroup
	memberBytes     int
	assignmentBytes int

	sessions      coordinator.Schedule[string] // by member id, pending ones too
	phaseDeadline time.Time                    // of the join phase, or for missing SyncGroups
	gathering     gathering

	subscribed subscriptions
	history    rebalance.History
}

// New returns an empty group.
func New(id string, config *Config) *Group {
	return &Group{id: id, config: config, state: Empty}
}

// State is the group's phase.
func (g *Group) State() State { return g.state }

// Since is when the group entered its state, or zero if it never had members.
func (g *Group) Since() time.Time { return g.since }

// ProtocolType is "consumer", "connect" or the like; empty if no member ever joined.
func (g *Group) ProtocolType() string { return g.protocolType }

// Idle tells whether the group has no members and expects none.
func (g *Group) Idle() bool { return g.state == Empty && len(g.pending) == 0 }

// Size counts the members.
func (g *Group) Size() int { return len(g.members) }

// Bytes estimates the memory that the members take.
func (g *Group) Bytes() int { return g.memberBytes + g.assignmentBytes }

func (g *Group) enter(state State, now time.Time) { g.state, g.since = state, now }

// Caller is how a request identifies its member.
type Caller struct {
	MemberID   string
	InstanceID *string
	Generation int32
}

// find returns the member that a request names, unless it was replaced or removed.
func (g *Group) find(memberID string, instanceID *string) (*member, error) {
	if instanceID == nil {
		if m := g.members[memberID]; m != nil {
			return m, nil
		}
		return nil, kerr.UnknownMemberID
	}
	m := g.instances[*instanceID]
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// current is find for a request that must belong to this generation.
func (g *Group) current(caller Caller) (*member, error) {
	m, err := g.find(caller.MemberID, caller.InstanceID)
	if err == nil && caller.Generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// bySeniority lists the members, longest-standing first.
func (g *Group) bySeniority() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.seniority, b.seniority) })
}

// AdmitCommit decides whether the caller may commit offsets. A member's commit
// also counts as a heartbeat.
func (g *Group) AdmitCommit(now time.Time, caller Caller) error {
	if caller.Generation < 0 && g.state == Empty {
		return nil // a tool, or a consumer that assigns itself partitions
	}
	m, err := g.current(caller)
	if err != nil {
		return err
	}
	if g.state == CompletingRebalance {
		return kerr.RebalanceInProgress
	}
	g.keepAlive(now, m)
	return nil
}

// AdmitOffsetDelete refuses while there are members whose topics we cannot tell.
func (g *Group) AdmitOffsetDelete() error {
	if g.state != Empty && g.protocolType != consumerProtocolType {
		return fmt.Errorf("%w: the group has members of type %q", kerr.NonEmptyGroup, g.protocolType)
	}
	return nil
}

// Description is a group as DescribeGroups shows it. Its byte slices are never
// written to again, so they may outlive the step.
type Description struct {
	State        State
	ProtocolType string
	Protocol     string
	Members      []MemberDescription
}

// MemberDescription has Metadata and Assignment only while the group is Stable.
type MemberDescription struct {
	MemberID   string
	InstanceID *string
	ClientID   string
	ClientHost string
	Metadata   []byte
	Assignment []byte
}

// Describe reports the group and its members.
func (g *Group) Describe() Description {
	description := Description{State: g.state, ProtocolType: g.protocolType}
	if g.state == Stable {
		description.Protocol = g.protocol
	}
	for _, m := range g.bySeniority() {
		described := MemberDescription{MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost}
		if g.state == Stable {
			described.Metadata, described.Assignment = m.metadata(g.protocol), m.assignment
		}
		description.Members = append(description.Members, described)
	}
	return description
}
