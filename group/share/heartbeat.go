package share

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
)

// The member epochs that are requests.
const (
	JoinEpoch  = 0
	LeaveEpoch = -1
)

// waitingInterval is the heartbeat interval of a member with a topic that does
// not exist yet. At the usual interval its first jobs would wait for seconds.
const waitingInterval = time.Second

// HeartbeatRequest is a ShareGroupHeartbeat. What is nil has not changed since
// the last. The group keeps none of its memory.
type HeartbeatRequest struct {
	MemberID   string
	Epoch      int32
	Rack       *string
	ClientID   string
	ClientHost string
	Topics     []string
}

// HeartbeatResult answers a HeartbeatRequest.
type HeartbeatResult struct {
	Epoch    int32
	Interval time.Duration
	// Assignment is nil if the member already has it.
	Assignment []Topic
}

// Validate does the checks that need no group.
func (r *HeartbeatRequest) Validate() error {
	if fault := r.fault(); fault != "" {
		return fmt.Errorf("%w: %s", kerr.InvalidRequest, fault)
	}
	return nil
}

func (r *HeartbeatRequest) fault() string {
	tooLong := func(name string) bool { return len(name) > MaxNameBytes }
	switch {
	case tooLong(r.MemberID) || tooLong(r.ClientID) || r.Rack != nil && tooLong(*r.Rack) || slices.ContainsFunc(r.Topics, tooLong):
		return fmt.Sprintf("a member id, rack, client id or topic name may have at most %d bytes", MaxNameBytes)
	case len(r.Topics) > MaxTopics:
		return fmt.Sprintf("a member may subscribe to at most %d topics", MaxTopics)
	case strings.TrimSpace(r.MemberID) == "":
		return "the member id is empty"
	case r.Rack != nil && strings.TrimSpace(*r.Rack) == "":
		return "the rack is empty"
	case r.Epoch < LeaveEpoch:
		return fmt.Sprintf("%d is not a member epoch", r.Epoch)
	case r.Epoch == JoinEpoch && len(r.Topics) == 0:
		return "a member that joins must subscribe to a topic"
	}
	return ""
}

// Heartbeat lets a member join, stay or leave. The group grows by at most room
// bytes. With an error nothing has changed.
func (g *Group) Heartbeat(step *coordinator.Step, request *HeartbeatRequest, room int) (HeartbeatResult, error) {
	m, known := g.members[request.MemberID]
	switch {
	case !known && request.Epoch != JoinEpoch:
		return HeartbeatResult{}, fmt.Errorf("%w: group %q has no member %q", kerr.UnknownMemberID, g.id, request.MemberID)
	case request.Epoch == LeaveEpoch:
		g.remove(step, m)
		return HeartbeatResult{Epoch: LeaveEpoch}, nil
	case !known && len(g.members) >= g.config.MaxSize:
		return HeartbeatResult{}, fmt.Errorf("%w: group %q has %d members, which is group.share.max.size", kerr.GroupMaxSizeReached, g.id, len(g.members))
	case !known:
		m = &member{id: strings.Clone(request.MemberID)}
	case !g.mayBeAt(m, request.Epoch):
		return HeartbeatResult{}, fmt.Errorf("%w: the member is not at epoch %d; it must join again", kerr.FencedMemberEpoch, request.Epoch)
	}

	next := member{id: m.id, profile: m.revised(request)}
	growth := next.bytes()
	if known {
		growth -= m.bytes()
	}
	if growth > max(room, 0) {
		return HeartbeatResult{}, fmt.Errorf("%w: the node's memory for groups is used up", kerr.GroupMaxSizeReached)
	}
	assignment := g.assign(next.subscription)
	if err := g.Adopt(step, assignment); err != nil {
		return HeartbeatResult{}, err
	}
	if !known || !m.equal(&next.profile) {
		g.members[m.id], m.profile = m, next.profile
		g.memberBytes += growth
		g.storeMember(step, m)
	}
	if m.epoch == 0 || !slices.Equal(assignment, m.assignment) {
		g.nextEpoch(step)
		m.epoch, m.previousEpoch, m.assignment = g.epoch, request.Epoch, assignment
	}

	timing := g.config.Timing(g.id)
	g.sessions.Set(m, step.Now.Add(timing.SessionTimeout))
	result := HeartbeatResult{Epoch: m.epoch, Interval: timing.HeartbeatInterval}
	if len(assignment) < len(m.subscription) {
		result.Interval = min(result.Interval, waitingInterval)
	}
	if request.Epoch != m.epoch || request.Topics != nil {
		result.Assignment = assignment
	}
	return result, nil
}

// mayBeAt lets the previous epoch pass, since the member may have missed a
// reply. Members' epochs are not stored, so after a load any that was given out passes.
func (g *Group) mayBeAt(m *member, epoch int32) bool {
	return epoch == JoinEpoch || epoch == m.epoch || epoch == m.previousEpoch || m.epoch == 0 && epoch <= g.epoch
}

// revised lays what the request gives over a profile.
func (p profile) revised(request *HeartbeatRequest) profile {
	set := func(field, given *string) {
		if given != nil && *given != *field {
			*field = strings.Clone(*given)
		}
	}
	set(&p.rack, request.Rack)
	set(&p.clientID, &request.ClientID)
	set(&p.clientHost, &request.ClientHost)
	if request.Topics != nil {
		p.subscription = slices.Compact(slices.Sorted(slices.Values(request.Topics)))
		for i, name := range p.subscription {
			p.subscription[i] = strings.Clone(name)
		}
	}
	return p
}

// assign returns the subscribed topics that exist. It is never nil.
func (g *Group) assign(subscription []string) []Topic {
	assignment := make([]Topic, 0, len(subscription))
	for _, name := range subscription {
		if topic, exists := g.config.Topic(name); exists {
			assignment = append(assignment, topic)
		}
	}
	return assignment
}
