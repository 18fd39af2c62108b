package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/partition"
)

const stagedOverheadBytes = 384

// Transaction is the producer in whose transaction offsets are committed.
type Transaction struct {
	ProducerID    int64
	ProducerEpoch int16
	Consent       partition.Stamp
}

// slot is one key of the offsets topic.
type slot struct {
	group, topic string
	partition    int32
}

// staged is an offset that waits for its transaction's marker. As under compaction,
// a slot's value is its last record that is not aborted.
type staged struct {
	slot       slot
	value      offset
	producerID int64
	order      int64 // rises with the position in the log
	overtaken  bool  // by a later record that is committed
}

func (s *staged) bytes() int {
	return stagedOverheadBytes + len(s.slot.group) + len(s.slot.topic) + len(s.value.metadata)
}

// stage holds a table's staged offsets. They do not belong to their group, so
// that neither expiry nor the group's end can take them.
type stage struct {
	bySlot     map[slot][]*staged // in order
	byProducer map[int64]map[*staged]struct{}
	order      int64
	bytes      int
}

func (t *table) addStaged(producerID int64, at slot, value offset) *staged {
	st := &t.stage
	if st.bySlot == nil {
		st.bySlot, st.byProducer = map[slot][]*staged{}, map[int64]map[*staged]struct{}{}
	}
	st.order++
	at.group, at.topic, value.metadata = strings.Clone(at.group), strings.Clone(at.topic), strings.Clone(value.metadata)
	s := &staged{slot: at, value: value, producerID: producerID, order: st.order}
	if st.byProducer[producerID] == nil {
		st.byProducer[producerID] = map[*staged]struct{}{}
	}
	st.bySlot[at], st.byProducer[producerID][s] = append(st.bySlot[at], s), struct{}{}
	t.chargeStage(s.bytes())
	return s
}

func (t *table) chargeStage(bytes int) {
	t.stage.bytes += bytes
	t.config.memory.used.Add(int64(bytes))
}

// unstage removes the slot's staged offsets that match.
func (t *table) unstage(at slot, match func(*staged) bool) {
	st := &t.stage
	left := slices.DeleteFunc(st.bySlot[at], func(s *staged) bool {
		if !match(s) {
			return false
		}
		if delete(st.byProducer[s.producerID], s); len(st.byProducer[s.producerID]) == 0 {
			delete(st.byProducer, s.producerID)
		}
		t.chargeStage(-s.bytes())
		return true
	})
	if len(left) == 0 {
		delete(st.bySlot, at)
	} else {
		st.bySlot[at] = left
	}
}

// keepStaged follows a staged record into the log: the producer's earlier ones no longer matter.
func (t *table) keepStaged(kept *staged) {
	t.unstage(kept.slot, func(s *staged) bool { return s.producerID == kept.producerID && s.order < kept.order })
}

// overtake follows a committed record of the slot, which comes after those staged up to order.
func (st *stage) overtake(at slot, order int64) {
	for _, s := range st.bySlot[at] {
		s.overtaken = s.overtaken || s.order <= order
	}
}

func (t *table) unstable(group, topic string, partition int32) bool {
	return len(t.stage.bySlot[slot{group, topic, partition}]) > 0
}

// dropStaged writes tombstones for a group's staged offsets, or their markers would bring them back.
func (t *table) dropStaged(step *coordinator.Step, g *group) {
	for at := range t.stage.bySlot {
		if at.group == g.id {
			t.dropOffset(step, g, at.topic, at.partition)
		}
	}
}

// resolve applies a marker that follows the offsets staged up to order, and returns the groups it changed.
func (t *table) resolve(producerID, order int64, commit bool) (changed []*group) {
	for s := range t.stage.byProducer[producerID] {
		if s.order > order {
			continue
		}
		t.unstage(s.slot, func(other *staged) bool { return other == s })
		if commit && !s.overtaken {
			g := t.ensure(s.slot.group)
			t.putOffset(g, s.slot.topic, s.slot.partition, s.value)
			t.stage.overtake(s.slot, s.order)
			if len(changed) == 0 || changed[len(changed)-1] != g {
				changed = append(changed, g)
			}
		}
	}
	return changed
}

// ReplayStaged implements coordinator.Participant.
func (t *table) ReplayStaged(producerID int64, rawKey, rawValue []byte) error {
	var key kmsg.OffsetCommitKey
	value, err := decodeOffsetValue(rawValue)
	if err = errors.Join(err, key.UnsafeReadFrom(rawKey)); err != nil {
		return fmt.Errorf("the staged record with key %.200q is unreadable: %w", rawKey, err)
	}
	t.keepStaged(t.addStaged(producerID, slot{key.Group, key.Topic, key.Partition}, value))
	return nil
}

// ReplayMarker implements coordinator.Participant.
func (t *table) ReplayMarker(producerID int64, commit bool) {
	t.resolve(producerID, t.stage.order, commit)
}

// Stage is Commit within a transaction: the offsets count once it commits.
func (c *Coordinator) Stage(ctx context.Context, id string, request *CommitRequest, in Transaction) error {
	index, err := c.commitPartition(id, request)
	if err != nil {
		return err
	}
	var refused error
	if err := c.decide(ctx, index, func(t *table, step *coordinator.Step) error { return t.stageOffsets(step, id, request, in, &refused) }); err != nil {
		return err
	}
	return refused
}

// stageOffsets makes the offsets unstable at once, before the log has taken them:
// from here on, a member that takes a partition over must wait for the outcome.
func (t *table) stageOffsets(step *coordinator.Step, id string, request *CommitRequest, in Transaction, refused *error) error {
	if err := t.admitStaging(step.Now, id, request); err != nil {
		return err
	}
	var added []*staged
	for i := range request.Offsets {
		o := &request.Offsets[i]
		if o.Err = t.checkOffset(o); o.Err == nil && t.config.memory.room() < 0 && t.stage.bytes > alwaysStagedBytes {
			o.Err = kerr.InvalidCommitOffsetSize
		}
		if o.Err == nil {
			value := offset{topicID: o.TopicID, position: o.Offset, leaderEpoch: o.LeaderEpoch, metadata: o.Metadata, committedMs: step.Now.UnixMilli()}
			t.writeOffset(step, id, o.Topic, o.Partition, value)
			added = append(added, t.addStaged(in.ProducerID, slot{id, o.Topic, o.Partition}, value))
		}
	}
	if len(added) == 0 {
		return nil
	}
	step.Stage(in.ProducerID, in.ProducerEpoch, in.Consent, func(_ time.Time, refusal error) {
		*refused = refusal
		first, last := added[0].order, added[len(added)-1].order
		// A slot that the request names many times is cleared in one pass.
		for _, s := range slices.Backward(added) {
			if refusal == nil {
				t.keepStaged(s)
			} else {
				t.unstage(s.slot, func(other *staged) bool { return first <= other.order && other.order <= last })
			}
		}
	})
	return nil
}

// alwaysStagedBytes may be staged in a table even on a full node, so that existing groups keep working.
const alwaysStagedBytes = 1 << 20

// admitStaging differs from a plain commit: a producer may know nothing of the
// membership, and a rebalance does not stop it.
func (t *table) admitStaging(now time.Time, id string, request *CommitRequest) error {
	g := t.groups[id]
	switch {
	case g == nil && request.Generation >= 0:
		return kerr.GroupIDNotFound
	case g == nil && t.config.memory.room() < 0:
		return fmt.Errorf("%w: the node's memory for groups is used up", kerr.InvalidCommitOffsetSize)
	case g == nil, request.Generation < 0 && request.MemberID == "" && request.InstanceID == nil:
		return nil
	}
	if err := g.admitCommit(now, request); !errors.Is(err, kerr.RebalanceInProgress) {
		return err
	}
	return nil
}

// Mark ends a producer's transaction in one partition of the offsets topic.
func (c *Coordinator) Mark(ctx context.Context, index int32, marker partition.Marker) error {
	var refused error
	if err := c.runtime.Do(ctx, index, func(t *table, step *coordinator.Step) { t.mark(step, marker, &refused) }); err != nil {
		return err
	}
	if errors.Is(refused, coordinator.ErrRepeated) {
		return nil
	}
	return refused
}

func (t *table) mark(step *coordinator.Step, marker partition.Marker, refused *error) {
	order := t.stage.order
	step.Mark(marker, func(now time.Time, refusal error) {
		if *refused = refusal; refusal != nil {
			return
		}
		for _, g := range t.resolve(marker.ProducerID, order, marker.Commit) {
			t.planSweep(g, now, now)
			t.track(now, g)
		}
	})
}
