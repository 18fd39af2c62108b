package consumer

import (
	"log/slog"

	"splav/coordinator"
	"splav/group/rebalance"
)

// History says why the group rebalanced lately.
func (g *Group) History() *rebalance.History { return &g.history }

// explain comes before nextEpoch. All changes up to the next assignment are one
// rebalance, whose cause is the first of them. m may be nil.
func (g *Group) explain(step *coordinator.Step, m *member, event rebalance.Event) {
	event.Time, event.Generation, event.Started = step.Now, g.epoch, g.cause == nil
	if !event.Started && !event.IsTimeout() {
		return
	}
	if m != nil {
		event.Member, event.Client, event.Host = m.id, m.clientID, m.clientHost
	}
	kept := g.history.Add(event, g.config.Rebalances)
	if kept.Started {
		g.cause = &kept
	}
	if kept.IsTimeout() {
		step.Note(slog.LevelInfo, "lost a member", kept.Attrs(g.id)...)
	}
}

func (g *Group) noteAssignment(step *coordinator.Step, assignor string, changed int) {
	if g.cause == nil {
		g.explain(step, nil, rebalance.Event{Cause: rebalance.Other, Reason: "the previous coordinator had begun it"})
	}
	step.Note(slog.LevelInfo, "rebalancing", append(g.cause.Attrs(g.id),
		slog.String("assignor", assignor), slog.Int("members", len(g.members)), slog.Int("changed", changed))...)
	g.cause = nil
}
