package observe

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	samplesPerWindow = 5
	// diskWindows is longer, since retention frees space in steps.
	diskWindows = 6
	// maxTrends bounds the offsets that are followed, and the partitions. The rest have no history.
	maxTrends = 100_000
)

// Syncs adds up a node's fsyncs.
type Syncs struct{ count, nanoseconds atomic.Int64 }

// Observe is for disk.Timed. A bulk sync says more of the work than of the disk.
func (s *Syncs) Observe(took time.Duration, bulk bool) {
	if !bulk {
		s.count.Add(1)
		s.nanoseconds.Add(int64(took))
	}
}

type point struct {
	at    time.Time
	value int64
}

// trend keeps a sample that is between one and two windows old, once there is one.
type trend struct {
	older, newer point
	// level is the first sample with the latest value.
	level point
}

func (t trend) with(p point, window time.Duration) trend {
	if t.older.at.IsZero() {
		return trend{p, p, p}
	}
	if p.at.Sub(t.newer.at) >= window {
		t.older, t.newer = t.newer, p
	}
	if p.value != t.level.value {
		t.level = p
	}
	return t
}

func (t trend) until(p point) Change {
	if t.older.at.IsZero() {
		return Change{}
	}
	return Change{p.value - t.older.value, p.at.Sub(t.older.at)}
}

func (t trend) still(p point) time.Duration {
	if t.level.at.IsZero() || t.level.value != p.value {
		return 0
	}
	return p.at.Sub(t.level.at)
}

// place is a partition, for a group or for none.
type place struct {
	group, topic string
	partition    int32
}

// samples are replaced as a whole, so what has gone is forgotten.
type samples struct {
	free, syncs, syncTime trend
	// produced says when a record last came.
	produced      trend
	ends, commits map[place]trend
}

func (o *Observer) keepSampling(ctx context.Context) {
	ticker := time.NewTicker(o.Window / samplesPerWindow)
	defer ticker.Stop()
	var last samples
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		last = o.sample(ctx, last, time.Now())
		o.mu.Lock()
		o.samples = last
		o.mu.Unlock()
	}
}

// sample looks at partitions only while records come, and at groups only while clients are connected.
func (o *Observer) sample(ctx context.Context, last samples, now time.Time) (next samples) {
	if space, err := o.Store.Volume(); err == nil {
		next.free = last.free.with(point{now, space.FreeBytes}, diskWindows*o.Window)
	}
	next.syncs = last.syncs.with(point{now, o.Syncs.count.Load()}, o.Window)
	next.syncTime = last.syncTime.with(point{now, o.Syncs.nanoseconds.Load()}, o.Window)

	produced := point{now, o.Broker.Traffic().ProducedRecords.Load()}
	if next.produced = last.produced.with(produced, o.Window); !o.isIdle(next.produced, produced) {
		next.ends = map[place]trend{}
		for _, p := range o.partitions(o.topicNames()) {
			if key := (place{"", p.Topic, p.Partition}); len(next.ends) < maxTrends {
				next.ends[key] = last.ends[key].with(point{now, p.End}, o.Window)
			}
		}
	}

	if o.Broker.Server().Connections() == 0 {
		return next
	}
	groups, err := o.groups(ctx, "")
	if err != nil { // some are moving between nodes
		next.commits = last.commits
		return next
	}
	next.commits = map[place]trend{}
	for _, g := range groups {
		for _, c := range g.Offsets {
			if key := (place{g.ID, c.Topic, c.Partition}); g.Members > 0 && len(next.commits) < maxTrends {
				next.commits[key] = last.commits[key].with(point{now, c.Offset}, o.Window)
			}
		}
	}
	return next
}

// isIdle reports that nothing has been produced to this node for a window.
func (o *Observer) isIdle(produced trend, present point) bool {
	return present.value == 0 || produced.still(present) >= o.Window
}

func (o *Observer) addHistory(r *Report, now time.Time) {
	o.mu.Lock()
	s := o.samples
	o.mu.Unlock()
	if r.Node.TotalBytes > 0 {
		r.Node.Free = s.free.until(point{now, r.Node.FreeBytes})
	}
	r.Node.Syncs = s.syncs.until(point{now, o.Syncs.count.Load()})
	r.Node.SyncTime = s.syncTime.until(point{now, o.Syncs.nanoseconds.Load()})
	idle := o.isIdle(s.produced, point{now, r.Node.ProducedRecords})
	for i, p := range r.Partitions {
		if r.Partitions[i].Written = s.ends[place{"", p.Topic, p.Partition}].until(point{now, p.End}); idle {
			r.Partitions[i].Written = Change{0, o.Window}
		}
	}
	for _, g := range r.Groups {
		for i, c := range g.Offsets {
			t, present := s.commits[place{g.ID, c.Topic, c.Partition}], point{now, c.Offset}
			g.Offsets[i].Still, g.Offsets[i].Moved = t.still(present), t.until(present)
		}
	}
}
