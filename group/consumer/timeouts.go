package consumer

import (
	"time"

	"splav/coordinator"
	"splav/group/rebalance"
)

func (g *Group) keepAlive(now time.Time, m *member) {
	if m.classic != nil {
		g.sessions.Set(m, now.Add(m.classic.sessionTimeout))
	} else {
		g.sessions.Set(m, now.Add(g.config.Timing(g.id).SessionTimeout))
	}
}

// startRebalanceTimeout bounds the time that m takes to revoke, rejoin or sync.
// One that is running stays as it is.
func (g *Group) startRebalanceTimeout(now time.Time, m *member) {
	if !m.rebalanceDue {
		m.rebalanceDue = true
		g.rebalances.Set(m, now.Add(m.rebalanceTimeout))
	}
}

func (g *Group) stopRebalanceTimeout(m *member) {
	m.rebalanceDue = false
	g.rebalances.Remove(m)
}

// Deadline is when Advance next has work, or zero for never.
func (g *Group) Deadline() time.Time {
	return coordinator.Earlier(g.sessions.Next(), g.rebalances.Next())
}

// Advance evicts the members whose time is up.
func (g *Group) Advance(step *coordinator.Step) {
	before := len(g.members)
	g.evict(step, &g.sessions, rebalance.SessionTimeout, "a member sent no heartbeat within its session time-out")
	g.evict(step, &g.rebalances, rebalance.PollTimeout, "a member held up a rebalance past its time-out (max.poll.interval.ms)")
	if len(g.members) < before {
		g.nextEpoch(step)
	}
}

func (g *Group) evict(step *coordinator.Step, schedule *coordinator.Schedule[*member], cause rebalance.Cause, reason string) {
	for m, due := schedule.PopDue(step.Now); due; m, due = schedule.PopDue(step.Now) {
		g.explain(step, m, rebalance.Event{Cause: cause, Reason: reason})
		g.remove(step, m)
	}
}
