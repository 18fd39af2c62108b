package partition

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"splav/partition/partitionpb"
)

const (
	// HoldLease is how long a node holds still for a backup that it no longer hears from.
	HoldLease = 30 * time.Second
	// FreezeLimit is the longest that a backup keeps jobs from being settled.
	FreezeLimit = 5 * time.Second

	maxHolds = 4
	holdPoll = 20 * time.Millisecond
)

// ErrHeld is why a move cannot finish yet.
var ErrHeld = errors.New("a backup is running")

var errHoldLapsed = errors.New("the node no longer holds its logs for this backup: it restarted, lost touch, or is low on disk space")

// holds are the backups that read this node's logs. While there is one, nothing
// that it has pinned goes away: compaction, retention and hand-overs wait.
type holds struct {
	// cleaning is set before compaction looks for holds, and until its round is over.
	cleaning atomic.Bool
	frozen   atomic.Pointer[freeze]

	mu    sync.Mutex
	until map[uint64]time.Time
}

// freeze keeps ledgers as they are while a backup pins one partition after another.
// Otherwise it could have a job as done, and lack what the job wrote.
type freeze struct {
	hold   uint64
	until  time.Time
	thawed chan struct{}
}

func (h *holds) count(now time.Time) int {
	maps.DeleteFunc(h.until, func(_ uint64, until time.Time) bool { return now.After(until) })
	return len(h.until)
}

func (h *holds) any(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count(now) > 0
}

func (h *holds) check(hold uint64, now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.After(h.until[hold]) {
		return errHoldLapsed
	}
	return nil
}

func (h *holds) renew(hold uint64, begin bool, now time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	others := h.count(now)
	if _, known := h.until[hold]; !known && !begin {
		return errHoldLapsed
	} else if !known && others >= maxHolds {
		return fmt.Errorf("%d backups are running already", others)
	}
	if h.until == nil {
		h.until = map[uint64]time.Time{}
	}
	h.until[hold] = now.Add(HoldLease)
	return nil
}

func (h *holds) end(hold uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.until, hold)
}

func (h *holds) freeze(hold uint64, now time.Time) error {
	last := h.frozen.Load()
	if last != nil && now.Before(last.until) || !h.frozen.CompareAndSwap(last, &freeze{hold, now.Add(FreezeLimit), make(chan struct{})}) {
		return errors.New("another backup is pinning the partitions")
	}
	return nil
}

// thaw fails if the freeze did not last until now.
func (h *holds) thaw(hold uint64, now time.Time) error {
	f := h.frozen.Load()
	if f == nil || f.hold != hold || !h.frozen.CompareAndSwap(f, nil) {
		return errors.New("the node was not frozen")
	}
	if close(f.thawed); now.After(f.until) {
		return fmt.Errorf("pinning took more than %s", FreezeLimit)
	}
	return nil
}

func (h *holds) awaitThaw(ctx context.Context) error {
	if f := h.frozen.Load(); f != nil && time.Now().Before(f.until) && !pauseUnless(ctx, time.Until(f.until), f.thawed) {
		return proposalError(ctx.Err())
	}
	return nil
}

func (s *Store) stepHold(ctx context.Context, hold uint64, step partitionpb.HoldStep) error {
	switch step {
	case partitionpb.HoldStep_HOLD_STEP_FREEZE:
		return s.holds.freeze(hold, time.Now())
	case partitionpb.HoldStep_HOLD_STEP_THAW:
		return s.holds.thaw(hold, time.Now())
	case partitionpb.HoldStep_HOLD_STEP_END:
		s.holds.end(hold)
		return nil
	}
	if s.space.sample(time.Now()) { // retention matters more than a backup
		s.holds.end(hold)
		return errors.New("the node's disk is nearly full")
	}
	begin := step == partitionpb.HoldStep_HOLD_STEP_BEGIN
	for {
		if err := s.holds.renew(hold, begin, time.Now()); err != nil || !begin || !s.holds.cleaning.Load() {
			return err
		}
		if !pause(ctx, holdPoll) {
			return fmt.Errorf("waiting for a round of compaction to end: %w", ctx.Err())
		}
	}
}

// cleanable says whether a log may be rewritten now. Clear holds.cleaning afterwards.
func (s *Store) cleanable(p *Partition, now time.Time) bool {
	s.holds.cleaning.Store(true)
	return !p.inTransit() && now.UnixNano() >= p.readUntil.Load() && !s.holds.any(now)
}

// StepHold has a node take one step of a backup's hold.
func (s *Store) StepHold(ctx context.Context, node int32, hold uint64, step partitionpb.HoldStep) error {
	_, err := s.askTransit(ctx, Replica{Node: node}, &partitionpb.TransitRequest{Hold: hold, Step: step})
	return err
}

// Pin has a shard's leader, which must be held, take snapshots of the first partitions.
func (s *Store) Pin(ctx context.Context, leader Replica, hold uint64, cursors []Cursor) ([]*partitionpb.Snapshot, error) {
	capture := new(partitionpb.Capture)
	for _, c := range cursors {
		capture.Copies = append(capture.Copies, Copy{ID: c.ID}.save())
	}
	reply, err := s.askTransit(ctx, leader, &partitionpb.TransitRequest{Hold: hold, Capture: capture})
	return reply.GetSnapshots(), err
}

// Cursor is how far a partition has been read.
type Cursor struct {
	ID
	Offset int64
}

// ReadPinned reads on from the first cursors, at the replica that was pinned.
func (s *Store) ReadPinned(ctx context.Context, from Replica, hold uint64, cursors []Cursor) ([]*partitionpb.TransitReply_Exported, error) {
	export := &partitionpb.Export{MaxBytes: MaxTransitBytes}
	for _, c := range cursors {
		export.Wants = append(export.Wants, &partitionpb.Export_Want{Copy: Copy{ID: c.ID}.save(), Offset: c.Offset})
	}
	reply, err := s.askTransit(ctx, from, &partitionpb.TransitRequest{Hold: hold, Export: export})
	return reply.GetExported(), err
}

// Fill has a shard's leader commit imports and adoptions. It may be repeated.
func (s *Store) Fill(ctx context.Context, leader Replica, transit *partitionpb.Transit) error {
	_, err := s.askTransit(ctx, leader, &partitionpb.TransitRequest{Fill: transit})
	return err
}
