package group

import (
	"log/slog"
	"time"

	"splav/coordinator"
)

// planSweep makes sure the group is looked at by a time, though no sooner than
// sweepInterval from now. A group with nothing that can expire is never looked at.
func (t *table) planSweep(g *group, now, by time.Time) {
	if earliest := now.Add(t.config.sweepInterval); by.Before(earliest) {
		by = earliest
	}
	g.sweepAt = coordinator.Earlier(g.sweepAt, by)
}

// sweep drops expired offsets, and the group once nothing is left of it.
func (t *table) sweep(step *coordinator.Step, g *group) {
	var next time.Time
	expired := t.dropOffsets(step, g, func(topic string, partition int32, value offset) bool {
		if t.unstable(g.id, topic, partition) { // a tombstone would take the staged offset too
			next = step.Now
			return false
		}
		expiry := t.expiry(g, topic, value)
		if coordinator.Due(expiry, step.Now) {
			return true
		}
		next = coordinator.Earlier(next, expiry)
		return false
	})
	if expired > 0 {
		step.Note(slog.LevelInfo, "offsets expired", slog.String("group", g.id), slog.Int("partitions", expired))
	}
	if g.members().Idle() && len(g.offsets) == 0 {
		t.erase(step, g)
		return
	}
	if g.sweepAt = (time.Time{}); !next.IsZero() {
		t.planSweep(g, step.Now, next)
	}
	t.track(step.Now, g)
}

// expiry is when an offset goes if the group stays as it is, or zero for never.
func (t *table) expiry(g *group, topic string, value offset) time.Time {
	if g.needs(topic) {
		return time.Time{}
	}
	if value.expiresMs != 0 {
		return time.UnixMilli(value.expiresMs)
	}
	lastUse := time.UnixMilli(value.committedMs)
	if since := g.members().Since(); g.empty() && since.After(lastUse) {
		lastUse = since
	}
	return lastUse.Add(t.config.retention)
}

// Refresh implements coordinator.Machine: it drops the offsets of deleted topics.
func (t *table) Refresh(step *coordinator.Step) {
	t.eraseOrphans(step)
	deleted := map[[16]byte]bool{}
	for id := range t.topics {
		if t.config.deleted(id) {
			deleted[id] = true
		}
	}
	if len(deleted) == 0 {
		return
	}
	for _, g := range t.groups {
		// A tombstone would also take an offset that is staged for a later topic of the name.
		if t.dropOffsets(step, g, func(topic string, partition int32, value offset) bool {
			return deleted[value.topicID] && !t.unstable(g.id, topic, partition)
		}) > 0 {
			t.track(step.Now, g)
		}
	}
}
