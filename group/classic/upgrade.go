package classic

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

// Veteran is a member that has been part of a generation: its last join, and
// its last assignment. It shares the group's memory.
type Veteran struct {
	JoinRequest
	Assignment []byte
}

// Veterans is what a consumer group takes over. Members that are still in their
// first join own nothing, and simply join again.
func (g *Group) Veterans() (generation int32, veterans []Veteran) {
	for _, m := range g.bySeniority() {
		if !m.isNew {
			veterans = append(veterans, Veteran{JoinRequest{
				MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost,
				SessionTimeout: m.sessionTimeout, RebalanceTimeout: m.rebalanceTimeout,
				ProtocolType: g.protocolType, Protocols: m.protocols,
			}, m.assignment})
		}
	}
	return g.generation, veterans
}

// Dissolve tells the members that wait to join again. The group is not used afterwards.
func (g *Group) Dissolve(step *coordinator.Step) {
	for _, m := range g.members {
		g.dismiss(step, m, kerr.RebalanceInProgress)
	}
}
