package consumer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/classic"
)

// Upgrade returns a consumer group with the members, generation and assignment
// of a classic one, which it leaves as it is. With an error it yields no records.
func Upgrade(step *coordinator.Step, id string, config *Config, old *classic.Group) (*Group, error) {
	g := New(id, config)
	if old.State() == classic.Empty {
		return g, nil
	}
	if err := g.adopt(old); err != nil {
		return nil, fmt.Errorf("%w: group %q is a classic group that cannot be upgraded while it has members: %w", kerr.GroupIDNotFound, id, err)
	}
	g.epochHash = g.interest.hash
	g.storeEpoch(step)
	for _, m := range g.sorted() {
		g.storeProfile(step, m)
		g.storeTarget(step, m)
		g.storeHoldings(step, m)
		g.keepAlive(step.Now, m)
	}
	g.storeAssignmentEpoch(step)
	return g, nil
}

func (g *Group) adopt(old *classic.Group) error {
	generation, veterans := old.Veterans()
	switch {
	case !g.config.Migration:
		return errors.New("group.consumer.migration.policy forbids it")
	case old.ProtocolType() != ProtocolType:
		return fmt.Errorf("its members are of type %q", old.ProtocolType())
	case len(veterans) > g.config.MaxSize:
		return errors.New("it is larger than group.consumer.max.size")
	}
	g.epoch = max(generation, firstEpoch)
	g.assignmentEpoch = g.epoch
	g.followTopics()
	claims := make([]claim, len(veterans))
	for i, veteran := range veterans {
		p, owned, err := g.classicProfile(&veteran.JoinRequest)
		if err != nil {
			return err
		}
		assigned, err := g.readAssignment(veteran.Assignment)
		if err != nil {
			return err
		}
		m := &member{id: veteran.MemberID, epoch: generation, previousEpoch: generation}
		g.members[m.id], claims[i] = m, owned
		g.setProfile(m, p)
		g.setHoldings(m, g.unowned(assigned, generation), nil)
		m.target = partitionsOf(m.assigned)
	}
	// Between a cooperative rebalance's two rounds, what is being given up is in no assignment.
	for i, veteran := range veterans {
		if m, revoked := g.members[veteran.MemberID], g.unowned(claims[i], generation); len(revoked) > 0 {
			m.progress = revoking
			g.setHoldings(m, m.assigned, revoked)
		}
	}
	return nil
}

func (g *Group) readAssignment(data []byte) (claim, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(data) != nil {
		return nil, errors.New("a member's assignment is not a consumer's")
	}
	if len(assignment.UserData) > 0 {
		return nil, errors.New("its assignor passes data of its own to the members, which would be lost")
	}
	var assigned claim
	for _, topic := range assignment.Topics {
		assigned = g.catalog.extend(assigned, topic.Topic, topic.Partitions)
	}
	return assigned, nil
}

// unowned is the claimed partitions that exist and have no owner yet.
func (g *Group) unowned(claimed claim, epoch int32) []holding {
	var holdings []holding
	for p := range claimed.all() {
		if g.owners[p] == nil && p.Index >= 0 && p.Index < g.catalog.byName[g.catalog.names[p.Topic]].Partitions {
			holdings = append(holdings, holding{p, epoch})
		}
	}
	slices.SortFunc(holdings, compareHoldings)
	return slices.Compact(holdings)
}
