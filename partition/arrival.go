package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"splav/log"
	"splav/partition/partitionpb"
)

// Progress is what one round of copying achieved.
type Progress struct {
	Bytes int
	// Close are the copies that have all that the source had a moment ago.
	Close []Copy
	// Spoilt are those that must start again, because the source has purged tombstones
	// that they lack, or may have lost records that they have.
	Spoilt []Copy
	// Adopted are ready to be served, with the source's last leader epoch.
	Adopted map[Copy]int32
	// Failure is why some copy got no further.
	Failure error
}

// arrival is one round of copying into a shard that this node leads. The records go
// through the shard's own log, so each of its replicas gets them like any others.
type arrival struct {
	shard  *Shard
	source Replica
	Progress
	// sealed has the source's last state of each copy, during a hand-over.
	sealed map[Copy]*partitionpb.Snapshot
}

// Receive copies about maxBytes of the first arriving partitions from their leader.
// An outdated copy is spoilt, unless it is being served.
func (s *Shard) Receive(ctx context.Context, source Replica, copies []Copy, outdated func(Copy) bool, maxBytes int) (Progress, error) {
	a := &arrival{shard: s, source: source, Progress: Progress{Adopted: map[Copy]int32{}}}
	t := s.machine.table.Load()
	var wanted []Copy
	for _, c := range copies[:min(len(copies), MaxTransitPartitions)] {
		switch p := t.find(c.ID); {
		case p == nil || p.stay != c.Stay:
		case !p.arriving: // a forced recovery lost the switch
			a.Adopted[c] = p.baseEpoch
		case outdated(c):
			a.Spoilt = append(a.Spoilt, c)
		case p.adopted == c.Attempt: // only the switch is missing
			a.Close = append(a.Close, c)
		default:
			wanted = append(wanted, c)
		}
	}
	_, err := a.round(ctx, wanted, maxBytes)
	return a.Progress, err
}

// TakeOver seals partitions in the source, copies the rest, and adopts their state.
// Their writers wait from then until the metadata has switched.
func (s *Shard) TakeOver(ctx context.Context, source Replica, copies []Copy) (Progress, error) {
	a := &arrival{shard: s, source: source, Progress: Progress{Adopted: map[Copy]int32{}}, sealed: map[Copy]*partitionpb.Snapshot{}}
	copies = copies[:min(len(copies), MaxTransitPartitions)]
	if err := s.awaitReplicas(ctx, copies); err != nil {
		return a.Progress, err
	}
	capture := &partitionpb.Capture{Seal: true}
	for _, c := range copies {
		capture.Copies = append(capture.Copies, c.save())
	}
	reply, err := s.store.askTransit(ctx, source, &partitionpb.TransitRequest{Capture: capture})
	if err != nil {
		return a.Progress, err
	}
	var left []Copy
	for i, snapshot := range reply.Snapshots {
		if len(snapshot.State) == 0 {
			a.Failure = fmt.Errorf("shard %d has not agreed to hand a partition over", source.Shard)
			continue
		}
		a.sealed[copies[i]], left = snapshot, append(left, copies[i])
	}
	for len(left) > 0 && err == nil {
		left, err = a.round(ctx, left, MaxTransitBytes)
	}
	return a.Progress, err
}

// awaitReplicas makes sure that the shard can take writes, and that every replica
// in sync has the records, before the source lets go of them.
func (s *Shard) awaitReplicas(ctx context.Context, copies []Copy) error {
	inSync, t := len(s.store.host.Leadership(s.id).InSync), s.machine.table.Load()
	for _, c := range copies {
		if p := t.find(c.ID); p != nil && inSync < min(p.config.Load().RequiredReplicas(len(s.replicas)), len(s.replicas)) {
			return fmt.Errorf("only %d of the new replicas of %s are in sync", inSync, p)
		}
	}
	index, err := s.group.Barrier(ctx)
	if err != nil {
		return err
	}
	return s.group.WaitReplicated(ctx, index, inSync)
}

// round makes one request and one commit, and returns the copies that need another.
func (a *arrival) round(ctx context.Context, copies []Copy, maxBytes int) (left []Copy, err error) {
	t := a.shard.machine.table.Load()
	copies = slices.DeleteFunc(copies, func(c Copy) bool { return t.inTransit[c.ID] == nil })
	if len(copies) == 0 {
		return nil, nil
	}
	export := &partitionpb.Export{MaxBytes: int32(min(maxBytes, MaxTransitBytes))}
	for _, c := range copies {
		export.Wants = append(export.Wants, &partitionpb.Export_Want{Copy: c.save(), Offset: t.inTransit[c.ID].lockedEnd()})
	}
	reply, err := a.shard.store.askTransit(ctx, a.source, &partitionpb.TransitRequest{Export: export})
	if err != nil {
		return nil, err
	}
	transit := new(partitionpb.Transit)
	var whole []Copy
	for i, exported := range reply.Exported {
		c := copies[i]
		switch done, err := a.take(transit, c, t.inTransit[c.ID], export.Wants[i].Offset, exported); {
		case errors.Is(err, log.ErrPurged):
			a.Spoilt = append(a.Spoilt, c)
		case err != nil:
			a.Failure = err
		case done:
			whole = append(whole, c)
		default:
			left = append(left, c)
		}
	}
	if len(transit.Imports)+len(transit.Adoptions) > 0 {
		if err := a.shard.fill(ctx, transit); err != nil {
			return nil, err
		}
	}
	for _, c := range whole {
		if snapshot := a.sealed[c]; snapshot != nil {
			a.Adopted[c] = snapshot.LeaderEpoch
		} else {
			a.Close = append(a.Close, c)
		}
	}
	return append(left, copies[len(reply.Exported):]...), nil
}

// take adds to a command what the source gave for one copy, and reports whether that is all.
func (a *arrival) take(transit *partitionpb.Transit, c Copy, p *Partition, from int64, exported *partitionpb.TransitReply_Exported) (done bool, err error) {
	if exported.Failure != "" {
		return false, errors.New(exported.Failure)
	}
	transfer, err := log.DecodeTransfer(exported.Transfer)
	if err != nil {
		return false, err
	}
	target, snapshot := transfer.End, a.sealed[c]
	if snapshot != nil {
		target = snapshot.End
	}
	end := from
	if from < target {
		if p.log.LacksPurged(transfer) {
			return false, log.ErrPurged
		}
		if end, err = transfer.Reach(from, target); err != nil {
			return false, err
		}
		a.Bytes += len(transfer.Batches)
		transit.Imports = append(transit.Imports, &partitionpb.Import{Copy: c.save(), From: from, End: end, Transfer: exported.Transfer})
	}
	if end > target {
		return false, fmt.Errorf("%s ends at offset %d in its old shard, and at %d in the new", p, target, end)
	}
	if end == target && snapshot != nil {
		transit.Adoptions = append(transit.Adoptions, &partitionpb.Adoption{Copy: c.save(), Snapshot: snapshot})
	}
	return end == target, nil
}
