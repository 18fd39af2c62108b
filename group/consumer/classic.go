package consumer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/rebalance"
)

// newestEmbeddedVersion is of the subscriptions and assignments inside classic requests.
const newestEmbeddedVersion = 3

// Join serves a member of the classic protocol. It is answered at once and never
// leads: the join is its heartbeat with news, and the sync fetches the outcome.
func (g *Group) Join(step *coordinator.Step, request *classic.JoinRequest, room int, reply *coordinator.Reply[classic.JoinResult]) {
	result := classic.JoinResult{MemberID: request.MemberID}
	if result.MemberID == "" {
		result.MemberID = g.config.UniqueID()
	}
	m, err := g.join(step, request, strings.Clone(result.MemberID), room)
	if result.Err = err; err == nil {
		result.Generation, result.ProtocolType, result.Protocol = m.epoch, ProtocolType, m.classic.protocols[0].Name
	} else if !errors.Is(err, kerr.MemberIDRequired) {
		result.MemberID = request.MemberID
	}
	reply.Send(step, result)
}

func (g *Group) join(step *coordinator.Step, request *classic.JoinRequest, id string, room int) (*member, error) {
	isCommon := func(p classic.Protocol) bool { return g.support[p.Name] == g.classics }
	if !g.config.Migration || request.ProtocolType != ProtocolType || !slices.ContainsFunc(request.Protocols, isCommon) {
		return nil, kerr.InconsistentGroupProtocol
	}
	if request.MemberID == "" && request.InstanceID == nil && request.NeedsMemberID {
		return nil, kerr.MemberIDRequired
	}
	if len(id) > MaxNameBytes+classic.MaxNameBytes {
		return nil, kerr.UnknownMemberID
	}
	known := g.members[id]
	if request.InstanceID != nil {
		if known = g.instances[*request.InstanceID]; request.MemberID != "" {
			if _, err := g.find(id, request.InstanceID); err != nil {
				return nil, err
			}
		}
	}
	g.followTopics()
	p, owned, err := g.classicProfile(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kerr.InconsistentGroupProtocol, err)
	}
	if known != nil && p.classic.equal(known.classic) {
		p.classic = known.classic
	}
	m, err := g.enrol(step, known, id, p, room)
	if err != nil {
		return nil, err
	}
	m.storedEpoch = 0
	g.updateTargets(step, g.config.Timing(g.id).AssignmentInterval)
	g.reconcile(step, m, owned)
	g.keepAlive(step.Now, m)
	g.stopRebalanceTimeout(m)
	g.startRebalanceTimeout(step.Now, m)
	return m, nil
}

// classicProfile reads a join, and what the member says it owns.
func (g *Group) classicProfile(request *classic.JoinRequest) (profile, claim, error) {
	var metadata kmsg.ConsumerMemberMetadata
	if err := metadata.ReadFrom(request.Protocols[0].Metadata); err != nil || metadata.Version < 0 {
		return profile{}, nil, fmt.Errorf("the subscription of client %q is not a consumer's", request.ClientID)
	}
	p := profile{
		instanceID:       strings.Clone(text(request.InstanceID)),
		rack:             text(metadata.Rack),
		clientID:         strings.Clone(request.ClientID),
		clientHost:       strings.Clone(request.ClientHost),
		rebalanceTimeout: request.RebalanceTimeout,
		subscription:     g.subscriptionTo(metadata.Topics, pattern{}),
		classic:          &classicProfile{sessionTimeout: request.SessionTimeout},
	}
	for _, offered := range request.Protocols {
		if !slices.ContainsFunc(p.classic.protocols, func(p classic.Protocol) bool { return p.Name == offered.Name }) {
			p.classic.protocols = append(p.classic.protocols, classic.Protocol{Name: strings.Clone(offered.Name), Metadata: bytes.Clone(offered.Metadata)})
		}
	}
	owned := claim{}
	for _, topic := range metadata.OwnedPartitions {
		owned = g.catalog.extend(owned, topic.Topic, topic.Partitions)
	}
	return p, owned, nil
}

// extend adds partitions of a named topic to a claim, if the topic exists.
func (c *Catalog) extend(owned claim, name string, partitions []int32) claim {
	if topic, exists := c.byName[name]; exists {
		return append(owned, TopicPartitions{ID: topic.ID, Partitions: partitions})
	}
	return owned
}

// classicMember is find for a request that must be of the member's generation.
func (g *Group) classicMember(caller classic.Caller) (*member, error) {
	m, err := g.find(caller.MemberID, caller.InstanceID)
	switch {
	case err != nil:
		return nil, err
	case m.classic == nil:
		return nil, kerr.UnknownMemberID
	case caller.Generation != m.epoch:
		return nil, kerr.IllegalGeneration
	}
	return m, nil
}

// Sync gives a classic member its assignment.
func (g *Group) Sync(step *coordinator.Step, request *classic.SyncRequest, _ int, reply *coordinator.Reply[classic.SyncResult]) {
	reply.Send(step, g.sync(step.Now, request))
}

func (g *Group) sync(now time.Time, request *classic.SyncRequest) classic.SyncResult {
	m, err := g.classicMember(request.Caller)
	if err != nil {
		return classic.SyncResult{Err: err}
	}
	chosen := m.classic.protocols[0]
	if request.ProtocolType != nil && *request.ProtocolType != ProtocolType || request.Protocol != nil && *request.Protocol != chosen.Name {
		return classic.SyncResult{Err: kerr.InconsistentGroupProtocol}
	}
	if m.epoch < g.assignmentEpoch && m.progress != revoking {
		g.startRebalanceTimeout(now, m)
		return classic.SyncResult{Err: kerr.RebalanceInProgress}
	}
	g.stopRebalanceTimeout(m)
	g.keepAlive(now, m)
	assignment := kmsg.ConsumerMemberAssignment{Version: min(int16(binary.BigEndian.Uint16(chosen.Metadata)), newestEmbeddedVersion)}
	for _, topic := range g.config.Topics().named(partitionsOf(m.assigned)) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: topic.Partitions})
	}
	return classic.SyncResult{ProtocolType: ProtocolType, Protocol: chosen.Name, Assignment: assignment.AppendTo(nil)}
}

// Heartbeat extends a classic member's session, and tells it to join again when that would get it further.
func (g *Group) Heartbeat(now time.Time, caller classic.Caller) error {
	m, err := g.classicMember(caller)
	if err != nil {
		return err
	}
	g.keepAlive(now, m)
	g.followTopics()
	behind := m.epoch < g.assignmentEpoch || g.assignmentDue(now, g.config.Timing(g.id).AssignmentInterval)
	if behind || m.progress == revoking || m.progress == awaiting && !g.awaitsOthers(m) {
		g.startRebalanceTimeout(now, m)
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members of either protocol, as a classic member or an operator asks.
func (g *Group) Leave(step *coordinator.Step, departures []classic.Departure) {
	before := len(g.members)
	for i := range departures {
		departure := &departures[i]
		id := departure.MemberID
		if static := g.instances[text(departure.InstanceID)]; id == "" && static != nil {
			id = static.id
		}
		var m *member
		if m, departure.Err = g.find(id, departure.InstanceID); m != nil {
			g.explain(step, m, rebalance.Event{Cause: rebalance.Leaving(departure.Reason), Reason: "a member left", ClientReason: departure.Reason})
			g.remove(step, m)
		}
	}
	if len(g.members) < before {
		g.nextEpoch(step)
	}
}
