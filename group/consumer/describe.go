package consumer

import "slices"

// Description is a group as ConsumerGroupDescribe shows it. Its slices are never
// written to again, so they may outlive the step.
type Description struct {
	State           State
	Epoch           int32
	AssignmentEpoch int32
	Assignor        string
	Members         []MemberDescription
}

// MemberDescription is one member of a Description.
type MemberDescription struct {
	ID         string
	InstanceID *string
	Rack       *string
	Epoch      int32
	ClientID   string
	ClientHost string
	Topics     []string
	Regex      string
	Assignment []TopicPartitions
	Target     []TopicPartitions
	Classic    bool
}

// Describe reports the group and its members.
func (g *Group) Describe() Description {
	catalog := g.config.Topics()
	description := Description{State: g.State(), Epoch: g.epoch, AssignmentEpoch: g.assignmentEpoch, Assignor: g.assignor()}
	for _, m := range g.sorted() {
		// A partition is the member's until it says that it has given it up.
		held := slices.Concat(m.assigned, m.revoked)
		slices.SortFunc(held, compareHoldings)
		description.Members = append(description.Members, MemberDescription{
			ID:         m.id,
			InstanceID: orNil(m.instanceID),
			Rack:       orNil(m.rack),
			Epoch:      m.epoch,
			ClientID:   m.clientID,
			ClientHost: m.clientHost,
			Topics:     m.subscription.names,
			Regex:      m.subscription.pattern.text,
			Assignment: catalog.named(partitionsOf(held)),
			Target:     catalog.named(m.target),
			Classic:    m.classic != nil,
		})
	}
	return description
}

func orNil(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
