package classic

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// Heartbeat extends the member's session, and tells it of a rebalance.
func (g *Group) Heartbeat(now time.Time, caller Caller) error {
	m, err := g.current(caller)
	if err != nil {
		return err
	}
	g.keepAlive(now, m)
	if g.state == PreparingRebalance {
		return kerr.RebalanceInProgress
	}
	return nil
}

func (g *Group) keepAlive(now time.Time, m *member) {
	timeout := m.sessionTimeout
	if m.isNew {
		timeout = newMemberTimeout
	}
	g.sessions.Set(m.id, now.Add(timeout))
}

// Departure is one member of a LeaveGroup. An operator removes a static member
// by its InstanceID alone.
type Departure struct {
	MemberID   string
	InstanceID *string
	Reason     string
	// Err is set by Leave.
	Err error
}

// Leave removes members, with one rebalance for all of them.
func (g *Group) Leave(step *coordinator.Step, departures []Departure) {
	var why rebalance.Event
	for i := range departures {
		departure := &departures[i]
		id := departure.MemberID
		if id == "" && departure.InstanceID != nil && g.instances[*departure.InstanceID] != nil {
			id = g.instances[*departure.InstanceID].id
		}
		if g.removePending(id) {
			why = rebalance.Event{Cause: rebalance.Left, Reason: "a member left before it had joined", Member: id, ClientReason: departure.Reason}
			continue
		}
		var m *member
		if m, departure.Err = g.find(id, departure.InstanceID); m != nil {
			g.remove(step, m, kerr.UnknownMemberID)
			why = because(rebalance.Leaving(departure.Reason), "a member left", m, departure.Reason)
		}
	}
	if why.Cause != "" && g.state != Empty {
		g.rebalance(step, why)
	}
}

// Deadline is when Advance next has work, or zero for never.
func (g *Group) Deadline() time.Time { return coordinator.Earlier(g.sessions.Next(), g.phaseDeadline) }

// Advance ends the sessions and phases whose time is up.
func (g *Group) Advance(step *coordinator.Step) {
	for coordinator.Due(g.Deadline(), step.Now) {
		if id, due := g.sessions.PopDue(step.Now); due {
			g.sessionTimedOut(step, id)
		} else if g.state == PreparingRebalance {
			g.joinTimedOut(step)
		} else {
			g.syncTimedOut(step)
		}
	}
}

func (g *Group) sessionTimedOut(step *coordinator.Step, id string) {
	if g.removePending(id) {
		g.completeJoinIfAllJoined(step)
		return
	}
	m := g.members[id]
	if !m.isNew && (m.join != nil || m.sync != nil) {
		return // It cannot heartbeat while it waits for us; our answer starts its next session.
	}
	g.remove(step, m, kerr.UnknownMemberID)
	g.rebalance(step, because(rebalance.SessionTimeout, "a member sent no heartbeat within its session time-out", m, ""))
}
