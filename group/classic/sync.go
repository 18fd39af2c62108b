package classic

import (
	"bytes"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// SyncRequest is a SyncGroup. Only the leader's Assignments count.
type SyncRequest struct {
	Caller
	ProtocolType *string
	Protocol     *string
	Assignments  []Assignment
}

// Assignment is the leader's decision for one member.
type Assignment struct {
	MemberID string
	Data     []byte
}

// SyncResult answers a SyncRequest.
type SyncResult struct {
	Err          error
	ProtocolType string
	Protocol     string
	Assignment   []byte
}

// Sync answers with the member's assignment once the leader has sent it.
// The group grows by at most room bytes.
func (g *Group) Sync(step *coordinator.Step, request *SyncRequest, room int, reply *coordinator.Reply[SyncResult]) {
	m, err := g.current(request.Caller)
	switch {
	case err != nil:
		reply.Send(step, SyncResult{Err: err})
	case differs(request.ProtocolType, g.protocolType) || differs(request.Protocol, g.protocol):
		reply.Send(step, SyncResult{Err: kerr.InconsistentGroupProtocol})
	case g.state == PreparingRebalance:
		reply.Send(step, SyncResult{Err: kerr.RebalanceInProgress})
	case g.state == Stable:
		g.settleSync(m)
		g.keepAlive(step.Now, m)
		reply.Send(step, g.synced(m))
	default:
		g.answerSync(step, m, SyncResult{Err: kerr.RebalanceInProgress})
		m.sync = reply
		g.settleSync(m)
		if m == g.leader {
			g.assign(step, request.Assignments, room)
		}
	}
}

func differs(claimed *string, actual string) bool { return claimed != nil && *claimed != actual }

func (g *Group) assign(step *coordinator.Step, assignments []Assignment, room int) {
	given := make(map[*member][]byte, len(g.members))
	total := 0
	for _, assignment := range assignments {
		if m := g.members[assignment.MemberID]; m != nil {
			total += len(assignment.Data) - len(given[m])
			given[m] = assignment.Data
		}
	}
	if limit := min(MaxAssignmentBytes, g.assignmentBytes+max(room, 0)); total > limit {
		why := fmt.Sprintf("the assignment of %d bytes is above the %d that can be stored", total, limit)
		step.Note(slog.LevelWarn, "refused an assignment", slog.String("group", g.id), slog.String("reason", why))
		g.answerSync(step, g.leader, SyncResult{Err: fmt.Errorf("%w: %s", kerr.MessageTooLarge, why)})
		g.keepAlive(step.Now, g.leader)
		g.rebalance(step, because(rebalance.Other, why, g.leader, ""))
		return
	}

	g.assignmentBytes = total
	g.enter(Stable, step.Now)
	for _, m := range g.members {
		m.assignment = bytes.Clone(given[m])
		if m.sync != nil {
			g.answerSync(step, m, g.synced(m))
			g.keepAlive(step.Now, m)
		}
	}
	g.store(step)
}

func (g *Group) synced(m *member) SyncResult {
	return SyncResult{ProtocolType: g.protocolType, Protocol: g.protocol, Assignment: m.assignment}
}

func (g *Group) answerSync(step *coordinator.Step, m *member, result SyncResult) {
	if m.sync != nil {
		m.sync.Send(step, result)
		m.sync = nil
	}
}

// settleSync stops waiting for m's SyncGroup.
func (g *Group) settleSync(m *member) {
	if !m.owesSync {
		return
	}
	m.owesSync = false
	if g.owingSync--; g.owingSync == 0 {
		g.phaseDeadline = time.Time{}
	}
}

// syncTimedOut evicts the members that joined but never came for their assignment.
func (g *Group) syncTimedOut(step *coordinator.Step) {
	why := rebalance.Event{Cause: rebalance.PollTimeout, Reason: "a member did not sync within the rebalance time-out (max.poll.interval.ms)"}
	for _, m := range g.bySeniority() {
		if m.owesSync {
			why = because(why.Cause, why.Reason, m, "")
			g.remove(step, m, kerr.UnknownMemberID)
		}
	}
	g.rebalance(step, why)
}
