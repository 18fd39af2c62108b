package group

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/consumer"
	"splav/group/share"
)

const (
	// maxNodeBytes bounds the groups, members and offsets that clients can make a
	// node hold. Past it, what exists keeps working and what is new is refused.
	maxNodeBytes       = 1 << 30
	groupOverheadBytes = 1024
)

// budget is the memory for groups, shared by a node's tables.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) room() int { return int(b.limit - b.used.Load()) }

// table is the state machine of one partition of the offsets topic.
type table struct {
	config   *config
	groups   map[string]*group
	schedule coordinator.Schedule[*group]
	// topics counts the offsets of each topic, so a deleted one is noticed without a walk of the groups.
	topics map[[16]byte]int
	stage  stage

	key, value []byte // scratch for encoding
}

// group is a membership and its offsets. A group that only ever had offsets
// committed has an empty classic membership, as in Kafka.
type group struct {
	id       string
	classic  *classic.Group
	consumer *consumer.Group // if not nil, classic is blank
	share    *share.Group    // likewise, and there are no offsets
	offsets  map[string]*topicOffsets

	offsetBytes int
	charged     int // to the budget
	sweepAt     time.Time
	// settled is the membership's Since when a sweep was last planned for it.
	settled time.Time
}

func newTable(config *config) *table {
	return &table{config: config, groups: map[string]*group{}, topics: map[[16]byte]int{}}
}

// ensure returns a group, making it if need be.
func (t *table) ensure(id string) *group {
	g := t.groups[id]
	if g == nil {
		id = strings.Clone(id)
		g = &group{id: id, classic: classic.New(id, &t.config.classic)}
		t.groups[id] = g
	}
	return g
}

// track follows every change to a group: it books the memory and the next deadline.
func (t *table) track(now time.Time, g *group) {
	if bytes := groupOverheadBytes + len(g.id) + g.offsetBytes + g.members().Bytes() + g.historyBytes(); bytes != g.charged {
		t.config.memory.used.Add(int64(bytes - g.charged))
		g.charged = bytes
	}
	// A new generation can free offsets to expire, or leave the group empty.
	if since := g.members().Since(); !since.Equal(g.settled) || g.members().Idle() && len(g.offsets) == 0 {
		g.settled = since
		t.planSweep(g, now, now)
	}
	t.schedule.Set(g, coordinator.Earlier(g.members().Deadline(), g.sweepAt))
}

// forget drops a group that has no offsets from memory.
func (t *table) forget(g *group) {
	t.config.memory.used.Add(-int64(g.charged))
	t.schedule.Remove(g)
	delete(t.groups, g.id)
}

// erase deletes a group and its offsets.
func (t *table) erase(step *coordinator.Step, g *group) {
	t.dropOffsets(step, g, func(string, int32, offset) bool { return true })
	g.eraseMembership(step)
	t.forget(g)
}

// Replay implements coordinator.Machine.
func (t *table) Replay(key, value []byte) error {
	if err := t.replay(key, value); err != nil {
		return fmt.Errorf("the record with key %.200q is unreadable: %w", key, err)
	}
	return nil
}

// Start implements coordinator.Machine.
func (t *table) Start(step *coordinator.Step) {
	for _, g := range t.groups {
		g.members().Resume(step)
		t.planSweep(g, step.Now, step.Now)
		t.track(step.Now, g)
	}
	t.Refresh(step)
}

// Deadline implements coordinator.Machine.
func (t *table) Deadline() time.Time { return t.schedule.Next() }

// Advance implements coordinator.Machine.
func (t *table) Advance(step *coordinator.Step) {
	for {
		g, due := t.schedule.PopDue(step.Now)
		if !due {
			return
		}
		g.members().Advance(step)
		if coordinator.Due(g.sweepAt, step.Now) {
			t.sweep(step, g)
		} else {
			t.track(step.Now, g)
		}
	}
}

// Discard implements coordinator.Machine.
func (t *table) Discard() {
	t.chargeStage(-t.stage.bytes)
	for _, g := range t.groups {
		t.config.memory.used.Add(-int64(g.charged))
	}
}
