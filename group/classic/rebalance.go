package classic

import (
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/rebalance"
)

// because is an event that a member brought about.
func because(cause rebalance.Cause, reason string, m *member, clientReason string) rebalance.Event {
	return rebalance.Event{Cause: cause, Reason: reason, Member: m.id, Client: m.clientID, Host: m.clientHost, ClientReason: clientReason}
}

// History says why the group rebalanced lately.
func (g *Group) History() *rebalance.History { return &g.history }

// explain keeps and logs what starts a rebalance, and the time-outs during one.
func (g *Group) explain(step *coordinator.Step, why rebalance.Event) {
	why.Time, why.Generation, why.Started = step.Now, g.generation, g.state != PreparingRebalance
	if !why.Started && !why.IsTimeout() {
		return
	}
	message := "lost a member"
	if why = g.history.Add(why, g.config.Rebalances); why.Started {
		message = "rebalancing"
	}
	step.Note(slog.LevelInfo, message, why.Attrs(g.id)...)
}

// gathering is the wait, in a group that was empty, for more members to arrive,
// so that a fleet which starts together rebalances once.
type gathering struct {
	active  bool
	arrived bool      // a member came since the wait was last extended
	limit   time.Time // the first member's rebalance time-out
}

// rebalance follows any change of membership: it starts the join phase, or
// ends it if nobody is missing any more.
func (g *Group) rebalance(step *coordinator.Step, why rebalance.Event) {
	g.explain(step, why)
	if g.state != PreparingRebalance {
		g.startJoinPhase(step)
	}
	g.completeJoinIfAllJoined(step)
}

func (g *Group) startJoinPhase(step *coordinator.Step) {
	for _, m := range g.members {
		g.settleSync(m)
		if m.sync != nil {
			g.answerSync(step, m, SyncResult{Err: kerr.RebalanceInProgress})
			g.keepAlive(step.Now, m)
		}
	}
	g.phaseDeadline = step.Now.Add(g.rebalanceTimeout())
	if g.state == Empty {
		g.gathering = gathering{active: true, limit: g.phaseDeadline}
		g.phaseDeadline = step.Now.Add(g.config.InitialRebalanceDelay)
	}
	g.enter(PreparingRebalance, step.Now)
}

func (g *Group) rebalanceTimeout() time.Duration {
	// Never zero, so that a phase which starts over lets time pass.
	longest := time.Millisecond
	for _, m := range g.members {
		longest = max(longest, m.rebalanceTimeout)
	}
	return longest
}

func (g *Group) completeJoinIfAllJoined(step *coordinator.Step) {
	if g.state == PreparingRebalance && !g.gathering.active && g.joining == len(g.members) && len(g.pending) == 0 {
		g.completeJoin(step)
	}
}

// joinTimedOut ends the join phase without those who are missing.
func (g *Group) joinTimedOut(step *coordinator.Step) {
	if g.gathering.active && g.gathering.arrived && step.Now.Before(g.gathering.limit) {
		g.gathering.arrived = false
		g.phaseDeadline = coordinator.Earlier(step.Now.Add(g.config.InitialRebalanceDelay), g.gathering.limit)
		return
	}
	for _, m := range g.members {
		// A static member keeps its place until its session ends.
		if m.join == nil && m.instanceID == nil {
			g.explain(step, because(rebalance.PollTimeout, "a member did not rejoin within its rebalance time-out (max.poll.interval.ms)", m, ""))
			g.remove(step, m, kerr.UnknownMemberID)
		}
	}
	g.completeJoin(step)
}

func (g *Group) completeJoin(step *coordinator.Step) {
	g.gathering = gathering{}
	if g.joining == 0 && len(g.members) > 0 {
		// Only absent static members: wait for one to return, or for their sessions to end.
		g.phaseDeadline = step.Now.Add(max(g.rebalanceTimeout(), time.Second))
		return
	}
	g.generation++
	if len(g.members) == 0 {
		g.protocol, g.phaseDeadline = "", time.Time{}
		g.enter(Empty, step.Now)
		g.readSubscriptions()
		g.store(step)
		return
	}

	members := g.bySeniority()
	if g.leader == nil || g.leader.join == nil {
		g.leader = members[slices.IndexFunc(members, func(m *member) bool { return m.join != nil })]
	}
	g.protocol = g.selectProtocol(members)
	g.enter(CompletingRebalance, step.Now)
	g.readSubscriptions()
	for _, m := range members {
		g.answerJoin(step, m, g.joined(m))
		m.isNew, m.owesSync = false, true
		g.keepAlive(step.Now, m)
	}
	g.owingSync = len(members)
	g.phaseDeadline = step.Now.Add(g.rebalanceTimeout())
}

func (g *Group) isCommon(p Protocol) bool { return g.support[p.Name] == len(g.members) }

// selectProtocol lets each member vote for its favourite among the protocols
// that all offer. A tie goes to the more senior voter.
func (g *Group) selectProtocol(members []*member) string {
	votes := map[string]int{}
	var nominated []string
	for _, m := range members {
		name := m.protocols[slices.IndexFunc(m.protocols, g.isCommon)].Name
		if votes[name]++; votes[name] == 1 {
			nominated = append(nominated, name)
		}
	}
	return slices.MaxFunc(nominated, func(a, b string) int { return votes[a] - votes[b] })
}
