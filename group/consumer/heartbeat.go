package consumer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// The member epochs that are requests.
const (
	JoinEpoch  = 0
	LeaveEpoch = -1
	// PauseEpoch is a static member's way to stop and keep its partitions for its next process.
	PauseEpoch = -2
)

// HeartbeatRequest is a ConsumerGroupHeartbeat. What is nil has not changed
// since the last. The group keeps none of its memory.
type HeartbeatRequest struct {
	// MemberID is empty if the coordinator is to choose it.
	MemberID   string
	Epoch      int32
	InstanceID *string
	Rack       *string
	ClientID   string
	ClientHost string
	// RebalanceTimeout is max.poll.interval.ms, or negative if it has not changed.
	RebalanceTimeout time.Duration
	Topics           []string
	Regex            *string
	Assignor         *string
	Owned            []TopicPartitions
	// MaySee, if set, keeps a regular expression from matching the topics that it refuses.
	MaySee func(topic string) bool

	pattern pattern
}

// HeartbeatResult answers a HeartbeatRequest.
type HeartbeatResult struct {
	MemberID string
	Epoch    int32
	Interval time.Duration
	// Assignment is nil if the member already has it.
	Assignment []TopicPartitions
}

// Prepare must precede Heartbeat. It does the checks and the work that need no group.
func (r *HeartbeatRequest) Prepare(config *Config) error {
	if fault := r.fault(); fault != "" {
		return fmt.Errorf("%w: %s", kerr.InvalidRequest, fault)
	}
	if r.Assignor != nil && !slices.Contains(config.Assignors, *r.Assignor) {
		return fmt.Errorf("%w: there is no assignor %.200q; choose from %s", kerr.UnsupportedAssignor, *r.Assignor, strings.Join(config.Assignors, ", "))
	}
	var err error
	r.pattern, err = compilePattern(text(r.Regex))
	return err
}

func (r *HeartbeatRequest) fault() string {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	switch {
	case max(len(r.MemberID), len(text(r.InstanceID)), len(text(r.Rack)), len(r.ClientID)) > MaxNameBytes:
		return fmt.Sprintf("a member id, instance id, rack or client id may have at most %d bytes", MaxNameBytes)
	case slices.ContainsFunc(r.Topics, func(name string) bool { return len(name) > MaxNameBytes }):
		return fmt.Sprintf("a subscribed topic's name may have at most %d bytes", MaxNameBytes)
	case blank(&r.MemberID) && r.Epoch != JoinEpoch:
		return "the member id is empty"
	case blank(r.InstanceID):
		return "the instance id is empty"
	case blank(r.Rack):
		return "the rack is empty"
	case r.Epoch < PauseEpoch:
		return fmt.Sprintf("%d is not a member epoch", r.Epoch)
	case r.Epoch == PauseEpoch && r.InstanceID == nil:
		return "only a member with an instance id can leave for a while"
	case r.Epoch != JoinEpoch:
		return ""
	case r.RebalanceTimeout < 0:
		return "a member that joins must give its rebalance time-out"
	case r.Owned == nil || len(r.Owned) > 0:
		return "a member that joins must say that it owns no partitions"
	case r.Topics == nil && r.Regex == nil:
		return "a member that joins must give topics or a regular expression"
	}
	return ""
}

// complete tells whether the member repeats all it knows, as it does after a lost reply.
func (r *HeartbeatRequest) complete() bool {
	return r.RebalanceTimeout >= 0 && (r.Topics != nil || r.Regex != nil) && r.Owned != nil
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// ConsumerHeartbeat lets a member join, stay, move towards its target or leave.
// The group grows by at most room bytes. With an error nothing has changed.
func (g *Group) ConsumerHeartbeat(step *coordinator.Step, request *HeartbeatRequest, room int) (HeartbeatResult, error) {
	g.followTopics()
	if request.Epoch < JoinEpoch {
		return HeartbeatResult{MemberID: request.MemberID, Epoch: request.Epoch}, g.depart(step, request)
	}
	known, id, err := g.identify(request)
	if err != nil {
		return HeartbeatResult{}, err
	}
	var before profile
	if known != nil {
		before = known.profile
	}
	m, err := g.enrol(step, known, id, g.revise(before, request), room)
	if err != nil {
		return HeartbeatResult{}, err
	}
	restored := m.storedEpoch > 0
	if request.Epoch == JoinEpoch || g.mayBeAt(m, request.Epoch) {
		m.epoch = request.Epoch
	}
	m.storedEpoch = 0
	missedReply := request.Epoch != m.epoch

	timing := g.config.Timing(g.id)
	g.updateTargets(step, timing.AssignmentInterval)
	changed := false
	if !g.reconciled(m) || restored || m.subscription != before.subscription {
		changed = g.reconcile(step, m, request.Owned)
	}
	g.sessions.Set(m, step.Now.Add(timing.SessionTimeout))

	result := HeartbeatResult{MemberID: m.id, Epoch: m.epoch, Interval: timing.HeartbeatInterval}
	if m.progress == awaiting || g.epoch > g.assignmentEpoch {
		result.Interval = min(result.Interval, waitingInterval)
	}
	if changed || missedReply || request.complete() {
		result.Assignment = byTopic(partitionsOf(m.assigned))
	}
	return result, nil
}

// identify returns the member that the request is from, if the group has it, and its id from now on.
func (g *Group) identify(request *HeartbeatRequest) (*member, string, error) {
	if request.Epoch != JoinEpoch {
		m, err := g.find(request.MemberID, request.InstanceID)
		if err != nil {
			return nil, "", err
		}
		return m, m.id, g.checkEpoch(m, request)
	}
	id := strings.Clone(request.MemberID)
	if id == "" {
		id = g.config.UniqueID()
	}
	if request.InstanceID == nil {
		return g.members[id], id, nil
	}
	m := g.instances[*request.InstanceID]
	// A classic static member never says that it stops.
	if m != nil && m.id != id && m.epoch != PauseEpoch && m.classic == nil {
		return nil, "", fmt.Errorf("%w: member %q still has instance id %q", kerr.UnreleasedInstanceID, m.id, m.instanceID)
	}
	return m, id, nil
}

// checkEpoch lets the previous epoch pass if the member can only have missed a reply.
func (g *Group) checkEpoch(m *member, request *HeartbeatRequest) error {
	missedReply := request.Epoch == m.previousEpoch && request.Epoch < m.epoch && claim(request.Owned).within(m.assigned)
	if m.classic == nil && (request.Epoch == m.epoch || missedReply || g.mayBeAt(m, request.Epoch)) {
		return nil
	}
	return fmt.Errorf("%w: the member is at epoch %d, not %d; it must give up its partitions and join again", kerr.FencedMemberEpoch, m.epoch, request.Epoch)
}

// revise lays what the request gives over a profile.
func (g *Group) revise(p profile, request *HeartbeatRequest) profile {
	set := func(field, given *string) {
		if given != nil && *given != *field {
			*field = strings.Clone(*given)
		}
	}
	set(&p.instanceID, request.InstanceID)
	set(&p.rack, request.Rack)
	set(&p.clientID, &request.ClientID)
	set(&p.clientHost, &request.ClientHost)
	if request.Epoch == JoinEpoch {
		// A new process says all there is to say.
		p.assignor, p.classic, p.subscription = "", nil, g.subscriptionTo(request.Topics, request.pattern)
	} else if request.Topics != nil || request.Regex != nil {
		names, regex := p.subscription.names, p.subscription.pattern
		if request.Topics != nil {
			names = request.Topics
		}
		if request.Regex != nil {
			regex = request.pattern
		}
		p.subscription = g.subscriptionTo(names, regex)
	}
	p.subscription = g.screen(p.subscription, request.MaySee)
	set(&p.assignor, request.Assignor)
	if request.RebalanceTimeout >= 0 {
		p.rebalanceTimeout = request.RebalanceTimeout
	}
	return p
}

func (g *Group) depart(step *coordinator.Step, request *HeartbeatRequest) error {
	m, err := g.find(request.MemberID, request.InstanceID)
	switch {
	case err != nil:
		return err
	case request.Epoch == LeaveEpoch:
		g.explain(step, m, rebalance.Event{Cause: rebalance.Left, Reason: "a member left"})
		g.remove(step, m)
		g.nextEpoch(step)
	case m.epoch != PauseEpoch:
		m.epoch, m.storedEpoch, m.progress = PauseEpoch, 0, settled
		g.setHoldings(m, m.assigned, nil)
		g.stopRebalanceTimeout(m)
		g.storeHoldings(step, m)
	}
	return nil
}
