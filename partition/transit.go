package partition

import (
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/log"
	"splav/partition/partitionpb"
)

// maxSnapshotBytes bounds what one Capture returns, but for its last snapshot.
const maxSnapshotBytes = 16 << 20

// applyTransit skips whatever does not fit the state. The proposer looks at the outcome.
func (m *machine) applyTransit(transit *partitionpb.Transit) error {
	for _, i := range transit.GetImports() {
		if err := m.applyImport(i, transit.GetTimeMs()); err != nil {
			return err
		}
	}
	if len(transit.GetAdoptions()) > 0 || transit.GetCapture().GetSeal() {
		if err := m.handOver(transit); err != nil {
			return err
		}
	}
	if taken, wanted := m.captures.LoadAndDelete(transit.GetCapture().GetToken()); wanted {
		return m.takeSnapshots(transit.GetCapture(), taken.(chan []*partitionpb.Snapshot))
	}
	return nil
}

// awaiting finds an arriving partition that has adopted nothing in this attempt yet.
// Once it has, the metadata may switch to it at any moment, so it must stay as it is.
func (t *table) awaiting(c Copy) *Partition {
	if p := t.inTransit[c.ID]; p != nil && p.arriving && p.stay == c.Stay && p.adopted < c.Attempt {
		return p
	}
	return nil
}

func (m *machine) applyImport(i *partitionpb.Import, nowMs int64) error {
	p := m.table.Load().awaiting(loadCopy(i.GetCopy()))
	if p == nil || p.end != i.GetFrom() {
		return nil
	}
	transfer, err := log.DecodeTransfer(i.GetTransfer())
	if err == nil {
		err = p.log.Extend(transfer, i.GetEnd(), time.UnixMilli(nowMs))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	p.mu.Lock()
	p.end = i.GetEnd()
	p.mu.Unlock()
	p.changed.Store(true)
	return nil
}

func (m *machine) handOver(transit *partitionpb.Transit) error {
	next := m.table.Load().clone()
	defer m.publish(next)
	for _, adoption := range transit.GetAdoptions() {
		if err := m.adopt(next, adoption, transit.GetTimeMs()); err != nil {
			return err
		}
	}
	if !transit.GetCapture().GetSeal() {
		return nil
	}
	for _, saved := range transit.GetCapture().GetCopies() {
		c := loadCopy(saved)
		p := next.byID[c.ID]
		if p == nil || p.leaving.Load() != c.Attempt {
			continue
		}
		state, err := p.state(nil)
		if err != nil {
			return err
		}
		state.Sealed = true
		if _, err := m.succeed(next, p, state); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) adopt(next *table, adoption *partitionpb.Adoption, nowMs int64) error {
	c, snapshot := loadCopy(adoption.GetCopy()), adoption.GetSnapshot()
	old := next.awaiting(c)
	if old == nil || old.end != snapshot.GetEnd() {
		return nil
	}
	state, err := adoptable(snapshot)
	if err != nil {
		return err
	}
	state.Definition, state.Adopted = old.definition(), c.Attempt
	if err := old.log.AdvanceStart(snapshot.GetStart()); err != nil {
		return err
	}
	p, err := m.succeed(next, old, state)
	if err != nil || !adoption.GetRestored() {
		return err
	}
	return p.dismissProducers(nowMs)
}

func adoptable(snapshot *partitionpb.Snapshot) (*partitionpb.PartitionState, error) {
	state := new(partitionpb.PartitionState)
	if err := proto.Unmarshal(snapshot.GetState(), state); err != nil {
		return nil, err
	}
	if state.End != snapshot.GetEnd() || snapshot.GetStart() < 0 || snapshot.GetStart() > state.End {
		return nil, fmt.Errorf("a snapshot of offsets %d to %d has a state that ends at %d", snapshot.GetStart(), snapshot.GetEnd(), state.End)
	}
	state.Sealed = false
	return state, nil
}

// dismissProducers aborts every open transaction, in the base epoch. Then it forgets the
// producers: this cluster may have given their ids out before the restore, and a new
// batch must not pass for the duplicate of an old one.
func (p *Partition) dismissProducers(nowMs int64) error {
	for p.producers.open.Len() > 0 {
		open := p.producers.open.Front().Value.(*producer)
		marker := Marker{ProducerID: open.id, ProducerEpoch: open.epoch, Stamp: Stamp{CoordinatorEpoch: open.marked.CoordinatorEpoch}}
		result, err := p.applyAppend(&command{timeMs: nowMs, leaderEpoch: NoEpoch}, new(marker.target(p.id, time.UnixMilli(nowMs))), 0)
		if err != nil {
			return err
		}
		if result.BaseOffset < 0 {
			return fmt.Errorf("%s: the transaction of producer %d cannot be aborted", p, open.id)
		}
	}
	p.producers.expire(math.MaxInt64)
	defer p.publishStable()
	return p.log.Flush()
}

func (m *machine) takeSnapshots(capture *partitionpb.Capture, taken chan<- []*partitionpb.Snapshot) error {
	var snapshots []*partitionpb.Snapshot
	t, room := m.table.Load(), maxSnapshotBytes
	for _, saved := range capture.GetCopies() {
		if room <= 0 {
			break
		}
		c, snapshot := loadCopy(saved), &partitionpb.Snapshot{}
		snapshots = append(snapshots, snapshot)
		p := t.find(c.ID)
		if p == nil || p.arriving || p.sealed != capture.GetSeal() || p.sealed && p.leaving.Load() != c.Attempt {
			continue
		}
		state, err := p.state(nil)
		if err == nil {
			snapshot.State, err = proto.Marshal(state)
		}
		if err != nil {
			return err
		}
		// The proposer adds its term to the base epoch.
		snapshot.Start, snapshot.End, snapshot.LeaderEpoch = min(p.log.Start(), p.end), p.end, p.baseEpoch
		room -= len(snapshot.State)
	}
	taken <- snapshots
	return nil
}
