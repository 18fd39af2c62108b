// Package consumer is the state machine of one group under Kafka's consumer
// protocol (KIP-848), in which the coordinator computes the assignment and
// each member moves towards it at its own pace.
//
// Three epochs chase one another:
//
//	group epoch       rises when members, subscriptions or their topics change
//	assignment epoch  is the group epoch that the targets were computed for
//	member epoch      reaches the assignment epoch once the member has given up
//	                  all that is not in its target
//
// A partition goes to its new owner only after the old one has said that it let
// go, or has been removed. Members of the classic protocol take part through
// JoinGroup and SyncGroup, with the member epoch as their generation.
package consumer

import (
	"time"

	"splav/coordinator"
	"splav/group/rebalance"
)

// ProtocolType is what every member of a consumer group speaks.
const ProtocolType = "consumer"

// State is a group's phase, spelled as clients see it.
type State string

// The states of a group.
const (
	Empty       State = "Empty"
	Assigning   State = "Assigning"
	Reconciling State = "Reconciling"
	Stable      State = "Stable"
)

// firstEpoch is that of a new group, since a member's epoch 0 means joining.
const firstEpoch = 1

// Config is what all groups of a node share.
type Config struct {
	// Assignors are those that members may ask for. The first is the default.
	Assignors []string
	MaxSize   int
	// Migration lets a group have members of both protocols.
	Migration bool
	Timing    func(group string) Timing
	Topics    func() *Catalog
	// UniqueID makes a member id.
	UniqueID func() string
	// Rebalances may be nil.
	Rebalances *rebalance.Counts
}

// Timing is the part of the configuration that can be set for one group.
type Timing struct {
	SessionTimeout    time.Duration
	HeartbeatInterval time.Duration
	// AssignmentInterval is the least time between two runs of the assignor, so
	// that a fleet which starts together costs a few runs and not one a member.
	AssignmentInterval time.Duration
}

// Group is the membership of one group.
type Group struct {
	id     string
	config *Config

	epoch           int32
	epochHash       int64 // of the subscribed topics when the epoch began
	assignmentEpoch int32
	// since is when the assignor last ran, or the last member went.
	since time.Time

	members   map[string]*member
	instances map[string]*member // static members by group.instance.id
	owners    map[Partition]*member
	votes     map[string]int // how many members ask for each assignor
	classics  int            // members of the classic protocol
	support   map[string]int // how many of them offer each protocol

	subscriptions map[string]*subscription
	interest      interest
	catalog       *Catalog // that the subscriptions were resolved in

	memberBytes int
	sessions    coordinator.Schedule[*member]
	rebalances  coordinator.Schedule[*member]

	history rebalance.History
	cause   *rebalance.Event // of the assignment that is due
}

// New returns a group that has no records yet.
func New(id string, config *Config) *Group {
	return &Group{
		id: id, config: config, epoch: firstEpoch, assignmentEpoch: firstEpoch,
		members: map[string]*member{}, instances: map[string]*member{},
		owners: map[Partition]*member{}, subscriptions: map[string]*subscription{},
	}
}

// State is the group's phase.
func (g *Group) State() State {
	switch {
	case g.Idle():
		return Empty
	case g.epoch > g.assignmentEpoch:
		return Assigning
	}
	for _, m := range g.members {
		if !g.reconciled(m) {
			return Reconciling
		}
	}
	return Stable
}

// Idle tells whether the group has no members.
func (g *Group) Idle() bool { return len(g.members) == 0 }

// Since is when the group got its assignment, or became empty.
func (g *Group) Since() time.Time { return g.since }

// Size counts the members.
func (g *Group) Size() int { return len(g.members) }

// Bytes estimates the memory that the members and their partitions take.
func (g *Group) Bytes() int {
	return g.memberBytes + g.interest.bytes + partitionOverheadBytes*max(g.interest.partitions, len(g.owners))
}
