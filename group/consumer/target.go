package consumer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"splav/coordinator"
	"splav/group/consumer/assignor"
	"splav/group/rebalance"
)

// nextEpoch records that the targets are out of date.
func (g *Group) nextEpoch(step *coordinator.Step) {
	g.epoch++
	g.epochHash = g.interest.hash
	g.storeEpoch(step)
	if g.Idle() {
		// Retention counts from here, so it must survive a load.
		g.assignmentEpoch, g.since, g.catalog, g.cause = g.epoch, step.Now, nil, nil
		g.storeAssignmentEpoch(step)
	}
}

// assignor is the one that most members ask for.
func (g *Group) assignor() string {
	return slices.MaxFunc(g.config.Assignors, func(a, b string) int { return g.votes[a] - g.votes[b] })
}

// assignmentDue tells whether something changed, and the assignor's last run is an interval ago.
func (g *Group) assignmentDue(now time.Time, interval time.Duration) bool {
	changed := g.epoch > g.assignmentEpoch || g.interest.hash != g.epochHash
	// A clock that went back, or another node's, must not hold the group up.
	return changed && (len(g.members) == 1 || now.Before(g.since) || now.Sub(g.since) >= interval)
}

// updateTargets runs the assignor if it is due.
func (g *Group) updateTargets(step *coordinator.Step, interval time.Duration) {
	if g.interest.hash != g.epochHash {
		g.explain(step, nil, rebalance.Event{Cause: rebalance.Subscription, Reason: "a subscribed topic was created, deleted or given more partitions"})
		g.nextEpoch(step)
	}
	if !g.assignmentDue(step.Now, interval) {
		return
	}
	members := g.sorted()
	input := make([]assignor.Member, len(members))
	for i, m := range members {
		input[i] = assignor.Member{Subscription: &m.subscription.resolved, Previous: m.target}
	}
	name, changed := g.assignor(), 0
	for i, target := range assignor.Named(name)(input) {
		if m := members[i]; !slices.Equal(m.target, target) {
			m.target = target
			g.storeTarget(step, m)
			changed++
		}
	}
	g.assignmentEpoch, g.since = g.epoch, step.Now
	g.storeAssignmentEpoch(step)
	g.noteAssignment(step, name, changed)
}

// sorted lists static members by instance id, so that a restart does not change their ranges.
func (g *Group) sorted() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int {
		if (a.instanceID == "") != (b.instanceID == "") {
			return len(b.instanceID) - len(a.instanceID)
		}
		return cmp.Or(strings.Compare(a.instanceID, b.instanceID), strings.Compare(a.id, b.id))
	})
}
