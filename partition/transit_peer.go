package partition

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/log"
	"splav/partition/partitionpb"
	"splav/replication"
)

const (
	transitMethod = "partition.transit"

	// MaxTransitPartitions is the most that one call of a move or a backup may name.
	MaxTransitPartitions = 1024
	// MaxTransitBytes is the most records that it reads, but for their last batch.
	// Other writers of the receiving shard wait behind that much.
	MaxTransitBytes = 2 << 20

	// readerLease keeps compaction off a log that a move reads, since purging
	// a tombstone would make the copy start again.
	readerLease = 30 * time.Second
)

// Replica is a shard on some node, which may be this one.
type Replica struct {
	Node  int32
	Shard replication.GroupID
}

func (s *Store) askTransit(ctx context.Context, of Replica, request *partitionpb.TransitRequest) (*partitionpb.TransitReply, error) {
	request.Shard = uint32(of.Shard)
	encoded, err := proto.Marshal(request)
	if err == nil {
		encoded, err = s.call(ctx, of.Node, transitMethod, encoded)
	}
	if err != nil {
		return nil, err
	}
	reply := new(partitionpb.TransitReply)
	if err := proto.Unmarshal(encoded, reply); err != nil {
		return nil, err
	}
	asked, answered := len(request.Capture.GetCopies())+len(request.Export.GetWants()), len(reply.Snapshots)+len(reply.Exported)
	if answered > asked || answered == 0 && asked > 0 {
		return nil, fmt.Errorf("node %d gave %d answers to %d questions", of.Node, answered, asked)
	}
	return reply, nil
}

func (s *Store) serveTransit(ctx context.Context, encoded []byte) ([]byte, error) {
	var request partitionpb.TransitRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	if request.Step != partitionpb.HoldStep_HOLD_STEP_UNSPECIFIED {
		return nil, s.stepHold(ctx, request.Hold, request.Step)
	}
	s.mu.Lock()
	shard := s.shards[replication.GroupID(request.Shard)]
	s.mu.Unlock()
	var reply partitionpb.TransitReply
	var err error
	switch {
	case shard == nil:
		err = fmt.Errorf("shard %d is not open", request.Shard)
	case request.Export != nil:
		reply.Exported, err = shard.export(request.Export, request.Hold)
	case request.Capture != nil:
		reply.Snapshots, err = shard.capture(ctx, request.Capture, request.Hold)
	default:
		err = shard.fill(ctx, request.Fill)
	}
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&reply)
}

// export serves a move from the leader, and a backup from a node that holds still for it.
func (s *Shard) export(request *partitionpb.Export, hold uint64) (answers []*partitionpb.TransitReply_Exported, err error) {
	t, room := s.machine.table.Load(), min(max(int(request.MaxBytes), 1), MaxTransitBytes)
	for _, want := range request.Wants {
		if room <= 0 {
			break
		}
		transfer, err := s.exportOne(t.find(loadCopy(want.Copy).ID), want.Offset, room)
		if err != nil {
			answers = append(answers, &partitionpb.TransitReply_Exported{Failure: strings.ToValidUTF8(err.Error(), "?")})
			continue
		}
		room -= len(transfer.Batches)
		answers = append(answers, &partitionpb.TransitReply_Exported{Transfer: transfer.Encode()})
	}
	if hold != 0 {
		return answers, s.store.holds.check(hold, time.Now())
	}
	_, err = s.leading()
	return answers, err
}

func (s *Shard) exportOne(p *Partition, offset int64, maxBytes int) (log.Transfer, error) {
	if p == nil || p.arriving {
		return log.Transfer{}, fmt.Errorf("shard %d does not hold the partition", s.id)
	}
	p.readUntil.Store(time.Now().Add(readerLease).UnixNano())
	transfer, err := p.log.Export(offset, maxBytes)
	if err != nil {
		s.machine.noteFailure(err)
		return transfer, fmt.Errorf("%s: %w", p, err)
	}
	return transfer, nil
}

func (s *Shard) capture(ctx context.Context, capture *partitionpb.Capture, hold uint64) ([]*partitionpb.Snapshot, error) {
	term, err := s.leading()
	switch {
	case err != nil:
	case capture.Seal && s.store.holds.any(time.Now()):
		err = ErrHeld
	case !capture.Seal:
		err = s.store.holds.check(hold, time.Now())
	}
	if err != nil {
		return nil, err
	}
	taken := make(chan []*partitionpb.Snapshot, 1)
	capture.Token = rand.Uint64() | 1
	s.machine.captures.Store(capture.Token, taken)
	defer s.machine.captures.Delete(capture.Token)
	if capture.Seal {
		defer s.store.announceSeal()
		ctx = context.WithoutCancel(ctx) // the announcement must not come before the seal
	}
	if err := s.commitTransit(ctx, term, &partitionpb.Transit{Capture: capture}); err != nil {
		return nil, err
	}
	snapshots := <-taken
	for _, snapshot := range snapshots {
		snapshot.LeaderEpoch = LeaderEpoch(snapshot.LeaderEpoch, term)
	}
	return snapshots, nil
}

// OnSeal has a function called after this node has sealed partitions that it led.
func (s *Store) OnSeal(announce func()) { s.onSeal.Store(&announce) }

func (s *Store) announceSeal() {
	if announce := s.onSeal.Load(); announce != nil {
		(*announce)()
	}
}

func (s *Shard) commitTransit(ctx context.Context, term uint64, transit *partitionpb.Transit) error {
	transit.TimeMs = time.Now().UnixMilli()
	return s.change(ctx, term, &partitionpb.Change{Kind: &partitionpb.Change_Transit{Transit: transit}})
}

// fill commits imports and adoptions, and succeeds if they are in effect, now or from before.
func (s *Shard) fill(ctx context.Context, transit *partitionpb.Transit) error {
	term, err := s.leading()
	if err == nil {
		err = CheckFill(transit)
	}
	if err == nil {
		err = s.store.space.admit(time.Now(), proto.Size(transit), s.replicas)
	}
	if err == nil {
		err = s.commitTransit(ctx, term, &partitionpb.Transit{Imports: transit.GetImports(), Adoptions: transit.GetAdoptions()})
	}
	if err != nil {
		return err
	}
	t := s.machine.table.Load()
	for _, i := range transit.GetImports() {
		c := loadCopy(i.Copy)
		if p := t.inTransit[c.ID]; p == nil || p.stay != c.Stay || p.lockedEnd() < i.End {
			return errNotFilled
		}
	}
	for _, adoption := range transit.GetAdoptions() {
		c := loadCopy(adoption.Copy)
		if p := t.inTransit[c.ID]; p == nil || p.stay != c.Stay || p.adopted != c.Attempt {
			return errNotFilled
		}
	}
	return nil
}

var errNotFilled = errors.New("the shard does not expect these records")

// CheckFill keeps out of the log what no replica could apply.
func CheckFill(transit *partitionpb.Transit) error {
	for _, i := range transit.GetImports() {
		if err := checkImport(i); err != nil {
			return err
		}
	}
	for _, adoption := range transit.GetAdoptions() {
		if err := checkSnapshot(adoption.Snapshot); err != nil {
			return err
		}
	}
	return nil
}

func checkImport(i *partitionpb.Import) error {
	transfer, err := log.DecodeTransfer(i.Transfer)
	if err != nil {
		return err
	}
	if end, err := transfer.Reach(i.From, i.End); err != nil || end == i.End {
		return err
	}
	return fmt.Errorf("the records from offset %d on do not reach %d", i.From, i.End)
}

func checkSnapshot(snapshot *partitionpb.Snapshot) error {
	state, err := adoptable(snapshot)
	if err == nil {
		_, err = new(machine).loadPartition(state)
	}
	return err
}

func (p *Partition) lockedEnd() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.end
}
