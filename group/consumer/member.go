package consumer

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/rebalance"
)

// progress is how far a member is from its target, numbered as in Kafka's records.
type progress int8

const (
	settled  progress = 0
	revoking progress = 1 // it has yet to say that it gave partitions up
	awaiting progress = 2 // others have yet to give up partitions of its target
)

type member struct {
	id string
	profile

	epoch         int32
	previousEpoch int32
	progress      progress
	assigned      []holding
	revoked       []holding // no longer assigned, but not given up yet
	target        []Partition

	// storedEpoch is set from a load until the member is heard from. See mayBeAt.
	storedEpoch int32
	// rebalanceDue: the member's rebalance time-out is running.
	rebalanceDue bool
}

// profile is what a member says of itself. An empty string is one it did not give.
type profile struct {
	instanceID       string
	rack             string
	clientID         string
	clientHost       string
	assignor         string
	rebalanceTimeout time.Duration
	subscription     *subscription
	classic          *classicProfile // nil under the consumer protocol
}

type classicProfile struct {
	sessionTimeout time.Duration
	protocols      []classic.Protocol // at least one, most preferred first
}

func (c *classicProfile) equal(other *classicProfile) bool {
	return c != nil && other != nil && c.sessionTimeout == other.sessionTimeout &&
		slices.EqualFunc(c.protocols, other.protocols, func(a, b classic.Protocol) bool {
			return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
		})
}

// bytes counts even a shared subscription, which records and descriptions repeat.
func (p *profile) bytes(id string) int {
	total := memberOverheadBytes + len(id) + len(p.instanceID) + len(p.rack) + len(p.clientID) + len(p.clientHost) + len(p.subscription.key)
	if p.classic != nil {
		for _, offered := range p.classic.protocols {
			total += nameOverheadBytes + len(offered.Name) + len(offered.Metadata)
		}
	}
	return total
}

// setProfile is all that changes a profile, and keeps the indexes and totals in
// step. A member comes from the zero profile and goes to it.
func (g *Group) setProfile(m *member, p profile) {
	old := m.profile
	m.profile = p
	if old.instanceID != "" && g.instances[old.instanceID] == m {
		delete(g.instances, old.instanceID)
	}
	if p.instanceID != "" {
		g.instances[p.instanceID] = m
	}
	if p.subscription != nil {
		g.retain(p.subscription)
		g.count(m.id, &p, +1)
	}
	if old.subscription != nil {
		g.count(m.id, &old, -1)
		g.release(old.subscription)
	}
}

func (g *Group) count(id string, p *profile, sign int) {
	g.memberBytes += sign * p.bytes(id)
	if p.assignor != "" {
		tally(&g.votes, p.assignor, sign)
	}
	if p.classic != nil {
		g.classics += sign
		for _, offered := range p.classic.protocols {
			tally(&g.support, offered.Name, sign)
		}
	}
}

// setHoldings is all that changes who owns a partition.
func (g *Group) setHoldings(m *member, assigned, revoked []holding) {
	for _, h := range slices.Concat(m.assigned, m.revoked) {
		if g.owners[h.Partition] == m {
			delete(g.owners, h.Partition)
		}
	}
	m.assigned, m.revoked = assigned, revoked
	for _, h := range slices.Concat(assigned, revoked) {
		g.owners[h.Partition] = m
	}
}

// find returns the member that a request names, unless it was replaced or removed.
func (g *Group) find(memberID string, instanceID *string) (*member, error) {
	if instanceID == nil {
		if m := g.members[memberID]; m != nil {
			return m, nil
		}
		return nil, fmt.Errorf("%w: %q is not a member of group %q", kerr.UnknownMemberID, memberID, g.id)
	}
	m := g.instances[*instanceID]
	switch {
	case m == nil:
		return nil, fmt.Errorf("%w: no member of group %q has instance id %q", kerr.UnknownMemberID, g.id, *instanceID)
	case m.id != memberID:
		return nil, fmt.Errorf("%w: instance id %q has passed to member %q", kerr.FencedInstanceID, *instanceID, m.id)
	}
	return m, nil
}

// enrol makes the member of that id have the profile. known is the member so far,
// if any, under another id if it is a static one that restarted. Nothing changes
// if the group would grow past its limits, or by more than room bytes.
func (g *Group) enrol(step *coordinator.Step, known *member, id string, p profile, room int) (*member, error) {
	if known != nil && known.id == id && known.profile == p {
		return known, nil
	}
	if err := g.checkRoom(known, id, &p, room); err != nil {
		step.Note(slog.LevelWarn, "refused a member", slog.String("group", g.id), slog.String("client", p.clientID), slog.Any("error", err))
		return nil, err
	}
	assignor := g.assignor()
	changed := known == nil || known.subscription != p.subscription
	m := known
	if known == nil || known.id != id {
		m = &member{id: id}
	}
	namesake := g.members[id]
	g.setProfile(m, p)
	if namesake != nil && namesake != m {
		g.remove(step, namesake) // It came back under another instance id.
		changed = true
	}
	g.members[id] = m
	if known != nil && known != m {
		g.succeed(step, known, m)
	} else {
		g.storeProfile(step, m)
	}
	if changed || assignor != g.assignor() {
		why := rebalance.Event{Cause: rebalance.Joined, Reason: "a member joined"}
		if known != nil {
			why = rebalance.Event{Cause: rebalance.Subscription, Reason: "a member changed its subscription or assignor"}
		}
		g.explain(step, m, why)
		g.nextEpoch(step)
	}
	return m, nil
}

// succeed hands a static member's partitions to its next process, with no rebalance.
func (g *Group) succeed(step *coordinator.Step, old, m *member) {
	var assigned []holding
	for _, h := range old.assigned {
		assigned = append(assigned, holding{Partition: h.Partition})
	}
	m.target = old.target
	g.remove(step, old)
	g.setHoldings(m, assigned, nil)
	g.storeProfile(step, m)
	g.storeTarget(step, m)
}

func (g *Group) checkRoom(known *member, id string, p *profile, room int) error {
	growth, partitionBytes := p.bytes(id), 0
	if p.subscription.members == 0 {
		growth += p.subscription.bytes()
		partitionBytes = partitionOverheadBytes * p.subscription.partitions()
	}
	if known != nil {
		growth -= known.bytes(known.id)
	}
	switch {
	case known == nil && len(g.members) >= g.config.MaxSize:
		return fmt.Errorf("%w: the group has the %d members that group.consumer.max.size allows", kerr.GroupMaxSizeReached, g.config.MaxSize)
	case growth > 0 && g.memberBytes+g.interest.bytes+growth > MaxMemberBytes:
		return fmt.Errorf("%w: the group's members and subscriptions would exceed %d bytes", kerr.GroupMaxSizeReached, MaxMemberBytes)
	case growth+partitionBytes > max(room, 0):
		return fmt.Errorf("%w: the node's memory for groups is used up", kerr.GroupMaxSizeReached)
	}
	return nil
}

// remove takes m out and frees its partitions. The caller starts the next epoch.
func (g *Group) remove(step *coordinator.Step, m *member) {
	for _, kind := range []int16{holdingsKind, targetKind, profileKind} {
		step.Write(g.memberKey(kind, m), nil)
	}
	g.forget(m)
}

func (g *Group) forget(m *member) {
	g.setHoldings(m, nil, nil)
	g.setProfile(m, profile{})
	g.sessions.Remove(m)
	g.rebalances.Remove(m)
	delete(g.members, m.id)
}
