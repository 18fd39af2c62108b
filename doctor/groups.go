package doctor

import (
	"fmt"
	"slices"
	"time"

	"splav/admin"
	"splav/broker"
	"splav/group/rebalance"
)

const (
	// A loop through max.poll.interval.ms takes five minutes a turn, so rebalances
	// are counted over several windows, and the last may be two windows old.
	rebalanceWindows, recentWindows = 6, 2
	// A member's time-out and its return are one turn of a loop.
	loopTurns = 3
)

func (e *Evidence) rebalanceLoop(g *Group) *Finding {
	var turns, timeouts, polls int
	var first, last time.Time
	causes := map[string]int{}
	for _, event := range g.Rebalances {
		if e.Now.Sub(event.Time) > rebalanceWindows*e.Window || event.Member == "" {
			continue
		}
		who := client(event.Client, event.Host)
		switch event.Cause {
		case rebalance.PollTimeout:
			causes[who+" missed max.poll.interval.ms"]++
			polls++
		case rebalance.SessionTimeout:
			causes[who+" missed its session time-out"]++
		case rebalance.Left:
			causes[who+" left"]++
		case rebalance.Subscription:
			causes[who+" changed its subscription"]++
		default:
			continue
		}
		if event.IsTimeout() {
			timeouts++
		}
		// A deployment, or a machine that fails, takes many members at once. That is one turn.
		if event.Time.Sub(last) > e.Window/30 {
			turns++
		}
		if first.IsZero() {
			first = event.Time
		}
		last = event.Time
	}
	// In a rolling restart each client leaves once, or each host loses its few at one time.
	repeats := timeouts >= loopTurns
	for cause := range causes {
		repeats = repeats || causes[cause] >= 2*loopTurns && turns >= 2*loopTurns
	}
	if !repeats || turns < loopTurns || e.Now.Sub(last) > recentWindows*e.Window {
		return nil
	}
	f := &Finding{
		Kind: RebalanceLoop, Severity: Warning, Group: g.ID,
		What: fmt.Sprintf("Group %s keeps rebalancing: %d times in %s.", quote(g.ID), turns, about(e.Now.Sub(first))),
		Fix:  "Find out why these clients restart or resubscribe; some leave without a word when they miss max.poll.interval.ms. With group.instance.id set, a quick restart causes no rebalance.",
	}
	for _, cause := range commonestFirst(causes) {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s %s.", cause, count(causes[cause], "time")))
	}
	if timeouts > 0 && 2*polls >= timeouts {
		f.Fix = "The consumer takes too long between polls. Lower max.poll.records, raise max.poll.interval.ms, or move slow work to a queue."
	} else if timeouts > 0 {
		f.Fix = "The consumer stops sending heartbeats. Look for crashes, out-of-memory kills, long pauses or a bad network; or raise session.timeout.ms."
	}
	return f
}

// NeedsMembers spares describing the groups for which no rule would use them.
func (e *Evidence) NeedsMembers(g *Group) bool {
	if g.Members == 0 || g.ProtocolType != "consumer" {
		return false
	}
	// Offsets may be left from topics that the group no longer reads, so each topic counts alone.
	fewest, byTopic := len(g.Offsets), map[string]int{}
	for i, commit := range g.Offsets {
		if byTopic[commit.Topic]++; e.isStill(g, i) {
			return true
		}
	}
	for _, partitions := range byTopic {
		fewest = min(fewest, partitions)
	}
	return g.Members > max(fewest, 1) || slices.ContainsFunc(e.Rereads, func(r broker.Reread) bool { return fewest == 0 || byTopic[r.Topic] > 0 })
}

func (e *Evidence) isStill(g *Group, i int) bool {
	return g.Offsets[i].Still >= e.Window && g.Lags[i].Records > 0 && seconds(g.Lags[i].Seconds) >= e.Window
}

func (g *Group) owner(topic string, partition int32) *admin.Member {
	for i, m := range g.Described {
		if m.Assigned.Lookup(topic, partition) {
			return &g.Described[i]
		}
	}
	return nil
}

func (e *Evidence) stuck(g *Group) *Finding {
	f := &Finding{Kind: StuckPartition, Severity: Warning, Group: g.ID}
	for i, commit := range g.Offsets {
		if !e.isStill(g, i) {
			continue
		}
		owner := g.owner(commit.Topic, commit.Partition)
		if owner == nil {
			continue
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s partition %d has been at offset %d for %s, with %s waiting. %s has it.",
			commit.Topic, commit.Partition, commit.Offset, about(commit.Still), count(g.Lags[i].Records, "record"), client(owner.Client, owner.Host)))
		if f.Topic == "" {
			f.Topic, f.Fix = commit.Topic, "See that client's log. "+lookAndSkip(g.ID, commit.Topic, commit.Partition, commit.Offset)
		}
	}
	if f.Topic == "" {
		return nil
	}
	f.What = fmt.Sprintf("Group %s is alive, but is not advancing in %s.", quote(g.ID), count(len(f.Evidence), "partition"))
	return f
}

func lookAndSkip(group, topic string, partition int32, offset int64) string {
	return fmt.Sprintf("Look at the record with `splav consume %[2]s --partition %[3]d --from %[4]d -n 1`. "+
		"To skip it, stop the group and run `splav group reset %[1]s --topic %[2]s --partition %[3]d --to %[5]d`.",
		argument(group, "GROUP"), argument(topic, "TOPIC"), partition, offset, offset+1)
}

// isBehind reports that a client of the group goes back to where the group resumes.
func (e *Evidence) isBehind(g *Group, r broker.Reread) bool {
	owner := g.owner(r.Topic, r.Partition)
	owns := owner != nil && owner.Client == r.Client
	for _, commit := range g.Offsets {
		if commit.Topic == r.Topic && commit.Partition == r.Partition {
			// A client that crashes is often between two lives.
			return commit.Offset == r.Offset && (owns || slices.ContainsFunc(g.Rebalances, func(event rebalance.Event) bool {
				return event.Client == r.Client && event.Time.After(r.First)
			}))
		}
	}
	return owns
}

func (e *Evidence) reprocessing(g *Group) *Finding {
	f := &Finding{Kind: Reprocessing, Severity: Warning, Group: g.ID, What: fmt.Sprintf("Group %s reads the same records again and again, and commits none.", quote(g.ID))}
	for _, r := range e.Rereads {
		// The commit gets some time to arrive.
		if e.Now.Sub(r.First) < e.Window/5 || !e.isBehind(g, r) {
			continue
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("Client %s has gone back to offset %d of %s partition %d, %s in %s.",
			quote(r.Client), r.Offset, r.Topic, r.Partition, count(r.Times, "time"), about(e.Now.Sub(r.First))))
		f.Topic = r.Topic
		f.Fix = "The consumer fails or is evicted before it commits: commit more often, or lower max.poll.records. " + lookAndSkip(g.ID, r.Topic, r.Partition, r.Offset)
	}
	if f.Topic == "" {
		return nil
	}
	slices.Sort(f.Evidence)
	return f
}

func idleMembers(g *Group) *Finding {
	f, partitions := &Finding{Kind: IdleMembers, Severity: Warning, Group: g.ID}, 0
	for _, m := range g.Described {
		if len(m.Assigned) == 0 {
			f.Evidence = append(f.Evidence, client(m.Client, m.Host)+" has no partition.")
		}
		m.Assigned.Each(func(topic string, _ int32) { f.Topic, partitions = max(f.Topic, topic), partitions+1 })
	}
	if g.Hidden || g.State != "Stable" || partitions == 0 || partitions >= len(g.Described) {
		return nil
	}
	f.What = fmt.Sprintf("Group %s has %d members for %s.", quote(g.ID), len(g.Described), count(partitions, "partition"))
	f.Fix = "Unless they are meant as standbys, run fewer, or add partitions with `splav topic add-partitions`, which moves keys to other partitions. A queue can keep any number of workers busy."
	return f
}
