package partition

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition/partitionpb"
)

// A partition passes through a shard like this:
//
//	arriving ── imports, adoption ──► resident ── seal ──► sealed ──► dismissed
//	                                      ▲──────────────────┘
//
// One that is created here starts as resident. Only a Reconcile makes a partition
// resident or dismisses it, so the metadata alone decides which of two shards serves.

var errMoving = fmt.Errorf("%w: the partition is moving to other replicas", kerr.NotLeaderForPartition)

// residence is fixed for a handle: a partition gets a new handle when it changes.
type residence struct {
	stay             uint64
	arriving, sealed bool
	// adopted is the last attempt whose state an arriving partition took.
	adopted uint64
	// since is when this replica made the handle.
	since time.Time
}

func (r residence) inTransit() bool { return r.arriving || r.sealed }

// Copy is one stay of a partition in a shard, in one attempt to hand it over.
type Copy struct {
	ID
	Stay, Attempt uint64
}

func (c Copy) save() *partitionpb.Copy {
	return &partitionpb.Copy{TopicId: c.Topic[:], Index: c.Index, Stay: c.Stay, Attempt: c.Attempt}
}

func loadCopy(saved *partitionpb.Copy) Copy {
	id := loadID(&partitionpb.PartitionID{TopicId: saved.GetTopicId(), Index: saved.GetIndex()})
	return Copy{ID: id, Stay: saved.GetStay(), Attempt: saved.GetAttempt()}
}

func (p *Partition) definition() *partitionpb.Definition {
	d := Definition{ID: p.id, TopicName: p.topicName, BaseEpoch: p.baseEpoch, Config: p.Config(), Stay: p.stay, Arriving: p.arriving, Leaving: p.leaving.Load()}
	return d.save()
}

// find is a partition in any residence, or nil.
func (t *table) find(id ID) *Partition {
	if p := t.byID[id]; p != nil {
		return p
	}
	return t.inTransit[id]
}

// absence says why a partition is not in byID.
func (t *table) absence(id ID) error {
	if t.inTransit[id] != nil {
		return errMoving
	}
	return errDeleted
}

func (t *table) put(p *Partition) {
	if t.remove(p.id); p.inTransit() {
		t.inTransit[p.id] = p
	} else {
		t.byID[p.id] = p
	}
}

func (t *table) remove(id ID) {
	delete(t.byID, id)
	delete(t.inTransit, id)
}

// succeed replaces a handle by one of the same log, in a table that is not yet published.
func (m *machine) succeed(next *table, old *Partition, state *partitionpb.PartitionState) (*Partition, error) {
	p, err := m.loadPartition(state)
	if err != nil {
		return nil, err
	}
	p.log, p.logNumber = old.log, old.logNumber
	p.durableEnd.Store(min(old.durableEnd.Load(), p.stable.Load()))
	old.retire(errMoving)
	next.put(p)
	nudge(m.damaged) // retiring ends a repair
	return p, nil
}

// resettle brings a partition's residence in line with its definition.
func (m *machine) resettle(next *table, p *Partition, d *partitionpb.Definition) error {
	if p.arriving == d.GetArriving() && p.baseEpoch == d.GetBaseEpoch() && (!p.sealed || p.leaving.Load() == d.GetLeaving()) {
		p.leaving.Store(d.GetLeaving())
		return nil
	}
	state, err := p.state(nil)
	if err == nil {
		state.Definition, state.Sealed = d, false
		_, err = m.succeed(next, p, state)
	}
	return err
}

// dismiss deletes partitions that are in a table that is not yet published.
func (m *machine) dismiss(next *table, leaving []*Partition) error {
	if len(leaving) == 0 {
		return nil
	}
	if err := m.trash.add(leaving, errMoving, func(p *Partition) doom { return doom{p.id, p.stay} }); err != nil {
		return err
	}
	for _, p := range leaving {
		next.remove(p.id)
	}
	nudge(m.untidy)
	return nil
}

// displaced finds the partitions that a Reconcile dismisses, or replaces by a new copy.
func (t *table) displaced(r *partitionpb.Reconcile) (leaving []*Partition) {
	for _, id := range r.GetDismiss() {
		if p := t.find(loadID(id)); p != nil {
			leaving = append(leaving, p)
		}
	}
	for _, d := range r.GetDefine() {
		if p := t.find(loadID(d.GetId())); p != nil && p.stay != d.GetStay() {
			leaving = append(leaving, p)
		}
	}
	return leaving
}

// Dismiss deletes the partitions in transit that the metadata, at a version, does
// not place in this shard. It never touches one that is being served.
func (s *Shard) Dismiss(ctx context.Context, version uint64, belongs func(ID) bool) error {
	term, err := s.leading()
	if err != nil {
		return err
	}
	var ids []*partitionpb.PartitionID
	for id := range s.machine.table.Load().inTransit {
		if !belongs(id) {
			ids = append(ids, saveID(id))
		}
	}
	for some := range slices.Chunk(ids, maxChangesPerEntry) {
		reconcile := &partitionpb.Reconcile{MetadataVersion: version, Dismiss: some}
		if err := s.change(ctx, term, &partitionpb.Change{Kind: &partitionpb.Change_Reconcile{Reconcile: reconcile}}); err != nil {
			return err
		}
	}
	return nil
}

// Sealed lists the partitions that have been sealed since before a time.
func (s *Shard) Sealed(before time.Time) (copies []Copy) {
	for _, p := range s.machine.table.Load().sealed {
		if !p.since.After(before) {
			copies = append(copies, Copy{ID: p.id, Stay: p.stay, Attempt: p.leaving.Load()})
		}
	}
	return copies
}

// HandingOver says since when a partition of a shard that this node leads has been
// sealed, or ready to be served.
func (s *Shard) HandingOver(id ID) (since time.Time, ok bool) {
	p := s.machine.table.Load().inTransit[id]
	if _, leading := s.Term(); !leading || p == nil || !p.sealed && p.adopted == 0 {
		return time.Time{}, false
	}
	return p.since, true
}
