package classic

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// JoinRequest is a JoinGroup. The group keeps none of its memory.
type JoinRequest struct {
	MemberID       string
	InstanceID     *string
	ClientID       string
	ClientHost     string
	SessionTimeout time.Duration
	// RebalanceTimeout is a consumer's max.poll.interval.ms.
	RebalanceTimeout time.Duration
	ProtocolType     string
	Protocols        []Protocol
	Reason           string
	// NeedsMemberID: the client understands MEMBER_ID_REQUIRED.
	NeedsMemberID bool
	// CanSkipAssignment: the client can be told that it leads without assigning anew.
	CanSkipAssignment bool
}

// JoinResult answers a JoinRequest. With an error only MemberID is set.
type JoinResult struct {
	Err            error
	MemberID       string
	Generation     int32
	ProtocolType   string
	Protocol       string
	Leader         string
	SkipAssignment bool
	// Members is given to the leader alone.
	Members []Subscription
}

// Subscription is a member's metadata for the chosen protocol.
type Subscription struct {
	MemberID   string
	InstanceID *string
	Metadata   []byte
}

// Validate makes the checks that need no group.
func (r *JoinRequest) Validate(config *Config) error {
	if r.SessionTimeout < config.MinSessionTimeout || r.SessionTimeout > config.MaxSessionTimeout {
		return fmt.Errorf("%w: %v is outside %v to %v", kerr.InvalidSessionTimeout, r.SessionTimeout, config.MinSessionTimeout, config.MaxSessionTimeout)
	}
	if len(r.Protocols) > MaxProtocols {
		return fmt.Errorf("%w: a member may offer at most %d protocols", kerr.InvalidRequest, MaxProtocols)
	}
	longest := max(len(r.ClientID), len(r.ProtocolType))
	if r.InstanceID != nil {
		longest = max(longest, len(*r.InstanceID))
	}
	for _, offered := range r.Protocols {
		longest = max(longest, len(offered.Name))
	}
	if longest > MaxNameBytes {
		return fmt.Errorf("%w: an id or protocol name may have at most %d bytes", kerr.InvalidRequest, MaxNameBytes)
	}
	return nil
}

// Join admits or updates a member, and answers when the join phase ends.
// The group grows by at most room bytes.
func (g *Group) Join(step *coordinator.Step, request *JoinRequest, room int, reply *coordinator.Reply[JoinResult]) {
	if err := g.join(step, request, room, reply); err != nil {
		reply.Send(step, JoinResult{Err: err, MemberID: request.MemberID})
	}
}

func (g *Group) join(step *coordinator.Step, request *JoinRequest, room int, reply *coordinator.Reply[JoinResult]) error {
	known := g.members[request.MemberID]
	if request.MemberID == "" && request.InstanceID != nil {
		known = g.instances[*request.InstanceID]
	}
	if !g.hasSeatFor(known) {
		if known != nil {
			g.remove(step, known, kerr.UnknownMemberID)
			g.completeJoinIfAllJoined(step)
		}
		reply.Send(step, JoinResult{Err: kerr.GroupMaxSizeReached})
		return nil
	}
	if !g.accepts(request) {
		return kerr.InconsistentGroupProtocol
	}
	_, pending := g.pending[request.MemberID]
	if request.MemberID != "" && (!pending || request.InstanceID != nil) {
		if _, err := g.find(request.MemberID, request.InstanceID); err != nil {
			return err
		}
	}
	candidate := g.candidate(request)
	if err := g.checkRoom(step, candidate, known, room); err != nil {
		return err
	}

	switch {
	case known != nil && request.MemberID == "":
		g.replaceStatic(step, known, candidate, request, reply)
	case known != nil:
		g.rejoin(step, known, candidate.profile, request, reply)
	case !pending && request.InstanceID == nil && request.NeedsMemberID:
		g.addPending(candidate.id, step.Now.Add(request.SessionTimeout))
		reply.Send(step, JoinResult{Err: kerr.MemberIDRequired, MemberID: candidate.id})
	default:
		g.removePending(candidate.id)
		g.admit(step, candidate, request, reply)
	}
	return nil
}

// candidate is the member that the request describes, with a new id if it brings none.
func (g *Group) candidate(request *JoinRequest) *member {
	m := &member{id: strings.Clone(request.MemberID), profile: profileOf(request), isNew: true}
	prefix := m.clientID
	if request.InstanceID != nil {
		prefix = strings.Clone(*request.InstanceID)
		m.instanceID = &prefix
	}
	if m.id == "" {
		m.id = prefix + "-" + g.config.UniqueID()
	}
	return m
}

// hasSeatFor applies group.max.size. In a rebalance, seats go to those who join first.
func (g *Group) hasSeatFor(known *member) bool {
	if g.state == PreparingRebalance {
		return known != nil && known.join != nil || g.joining < g.config.MaxSize
	}
	return known != nil || len(g.members) < g.config.MaxSize
}

// accepts tells whether some protocol would still be common to all members.
func (g *Group) accepts(request *JoinRequest) bool {
	if g.state == Empty {
		return request.ProtocolType != "" && len(request.Protocols) > 0
	}
	return request.ProtocolType == g.protocolType && slices.ContainsFunc(request.Protocols, g.isCommon)
}

func (g *Group) checkRoom(step *coordinator.Step, candidate, known *member, room int) error {
	growth := candidate.bytes()
	if known != nil {
		growth -= known.bytes()
	} else if _, pending := g.pending[candidate.id]; pending {
		growth -= pendingBytes(candidate.id)
	}
	var cause string
	switch {
	case growth <= 0:
		return nil
	case g.memberBytes+growth > MaxMemberBytes:
		cause = fmt.Sprintf("the group's members and subscriptions would exceed %d bytes", MaxMemberBytes)
	case growth > room:
		cause = "the node's memory for groups is used up"
	default:
		return nil
	}
	step.Note(slog.LevelWarn, "refused a member", slog.String("group", g.id), slog.String("client", candidate.clientID), slog.String("reason", cause))
	return fmt.Errorf("%w: %s", kerr.GroupMaxSizeReached, cause)
}

func (g *Group) admit(step *coordinator.Step, m *member, request *JoinRequest, reply *coordinator.Reply[JoinResult]) {
	if g.state == Empty {
		g.protocolType = strings.Clone(request.ProtocolType)
	}
	g.add(m)
	g.awaitJoin(step, m, reply)
	g.sessions.Set(m.id, step.Now.Add(newMemberTimeout))
	g.gathering.arrived = true
	g.rebalance(step, because(rebalance.Joined, "a member joined", m, request.Reason))
}

// rejoin rebalances only if the member changed its subscription or leads a
// stable group, which is how a leader asks for a new assignment. Any other
// member merely lost its last reply.
func (g *Group) rejoin(step *coordinator.Step, m *member, p profile, request *JoinRequest, reply *coordinator.Reply[JoinResult]) {
	cause, why := rebalance.Subscription, "a member changed its subscription or owned partitions"
	if g.state != PreparingRebalance && m.sameProtocols(&p) {
		if g.state == CompletingRebalance || m != g.leader {
			reply.Send(step, g.joined(m))
			return
		}
		cause, why = rebalance.Other, "the leader asked for it"
	}
	g.update(m, m.id, p)
	g.awaitJoin(step, m, reply)
	g.rebalance(step, because(cause, why, m, request.Reason))
}

// replaceStatic gives a restarted static member its place back under a new id,
// which fences the process that held the old one.
func (g *Group) replaceStatic(step *coordinator.Step, m, candidate *member, request *JoinRequest, reply *coordinator.Reply[JoinResult]) {
	oldID := m.id
	g.dismiss(step, m, kerr.FencedInstanceID)
	g.update(m, candidate.id, candidate.profile)
	g.keepAlive(step.Now, m)
	if g.state != Stable || g.selectProtocol(g.bySeniority()) != g.protocol {
		// In CompletingRebalance the leader is assigning to the old id.
		g.awaitJoin(step, m, reply)
		g.rebalance(step, because(rebalance.Joined, "a static member restarted during a rebalance or with other protocols", m, request.Reason))
		return
	}
	g.readSubscriptions()
	g.store(step)
	result := g.joined(m)
	if m == g.leader {
		if request.CanSkipAssignment {
			result.SkipAssignment = true
		} else {
			// Believing it follows, the client computes no assignment that we would ignore.
			result.Leader, result.Members = oldID, nil
		}
	}
	reply.Send(step, result)
}

func (g *Group) awaitJoin(step *coordinator.Step, m *member, reply *coordinator.Reply[JoinResult]) {
	g.answerJoin(step, m, JoinResult{Err: kerr.RebalanceInProgress, MemberID: m.id})
	m.join = reply
	g.joining++
}

func (g *Group) answerJoin(step *coordinator.Step, m *member, result JoinResult) {
	if m.join != nil {
		m.join.Send(step, result)
		m.join = nil
		g.joining--
	}
}

// joined is the present generation as m is to see it.
func (g *Group) joined(m *member) JoinResult {
	result := JoinResult{MemberID: m.id, Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol}
	if g.leader != nil {
		result.Leader = g.leader.id
	}
	if m == g.leader {
		result.Members = make([]Subscription, 0, len(g.members))
		for _, each := range g.bySeniority() {
			result.Members = append(result.Members, Subscription{each.id, each.instanceID, each.metadata(g.protocol)})
		}
	}
	return result
}
