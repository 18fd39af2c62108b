package replication

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	pb "splav/replication/replicationpb"
)

const (
	// The log may grow to backlogFactor times CheckpointBytes before applying waits
	// for a checkpoint, and is kept to pinFactor times for a follower that is behind.
	backlogFactor = 4
	pinFactor     = 8

	purgeInterval = 5 * time.Minute
	// maxPinnedPurges ends the wait for a follower that is live but never gets on.
	maxPinnedPurges = 12
)

// checkpointer takes checkpoints and looks after the log's files. Raft's own
// snapshots count entries, not bytes, and can leave their caller waiting for ever.
type checkpointer struct {
	*instance
	latest atomic.Pointer[pb.Checkpoint]
	// coveredBytes is the log's WrittenBytes when the latest checkpoint began.
	coveredBytes atomic.Int64
	// roomBytes is CheckpointBytes, or less on a disk that is filling.
	roomBytes atomic.Int64
	due       wakeup
	taken     broadcast
	isWhole   bool
	// coveredAtPurges is the checkpoint's index at each recent purge, oldest first.
	coveredAtPurges [maxPinnedPurges]uint64
}

func newCheckpointer(in *instance, checkpoint *pb.Checkpoint) *checkpointer {
	c := &checkpointer{instance: in, due: newWakeup()}
	c.latest.Store(checkpoint)
	c.roomBytes.Store(in.host.options.CheckpointBytes)
	return c
}

func (c *checkpointer) backlogBytes() int64 { return c.log.WrittenBytes() - c.coveredBytes.Load() }

func (c *checkpointer) considerSize() {
	if c.backlogBytes() >= c.roomBytes.Load() {
		c.due.wake()
	}
}

// holdBack keeps the log, and so the time to recover, from outgrowing slow checkpoints.
func (c *checkpointer) holdBack() {
	hasRoom := func() bool {
		return c.backlogBytes() < backlogFactor*c.roomBytes.Load() || !c.hasNews()
	}
	if !hasRoom() {
		c.due.wake()
		c.taken.await(c.ctx, hasRoom)
	}
}

func (c *checkpointer) hasNews() bool { return c.applied.Load() > c.latest.Load().Position.GetIndex() }

func (c *checkpointer) run() {
	options := c.host.options
	ticker := time.NewTicker(min(tick, options.CheckpointAge))
	defer ticker.Stop()
	lastTaken, lastPurged, written := time.Now(), time.Now(), int64(-1)
	for {
		err := c.fitToDisk()
		c.taken.notify() // There may be more room now.
		select {
		case <-c.ctx.Done():
			return
		case <-c.due:
		case <-ticker.C:
			previous := written
			if written = c.log.WrittenBytes(); written == previous {
				err = errors.Join(err, c.log.Seal())
			}
			c.evict()
		}
		if err == nil && (c.backlogBytes() >= c.roomBytes.Load() || time.Since(lastTaken) >= options.CheckpointAge) {
			err, lastTaken = errors.Join(c.take(), c.recycle()), time.Now()
		}
		if err == nil && time.Since(lastPurged) >= purgeInterval {
			err, lastPurged = c.purge(), time.Now()
		}
		if err != nil {
			c.stop(err)
		}
	}
}

func (c *checkpointer) take() error {
	a := c.applier
	a.busy <- struct{}{}
	if a.broken || !c.hasNews() {
		<-a.busy
		return nil
	}
	checkpoint := &pb.Checkpoint{Replica: c.id, Position: encodePosition(a.position), Servers: a.servers, ServersIndex: a.serversIndex}
	coveredBytes := c.log.WrittenBytes()
	persist := c.machine.Checkpoint()
	<-a.busy

	var err error
	if checkpoint.Manifest, err = persist(); err == nil {
		err = c.writeCheckpoint(checkpoint)
	}
	if err != nil {
		// A sync that failed once proves nothing by succeeding later.
		a.busy <- struct{}{}
		a.broken = true
		<-a.busy
		return err
	}
	c.latest.Store(checkpoint)
	c.coveredBytes.Store(coveredBytes)
	c.taken.notify()
	c.machine.Checkpointed()

	votes := slices.ContainsFunc(checkpoint.Servers, func(s *pb.Server) bool { return s.Id == c.id && s.Voter })
	if c.isWhole || !votes {
		return nil
	}
	c.isWhole = true
	return c.discardDamaged()
}

// takeLast spares the next start the replay.
func (c *checkpointer) takeLast() error {
	return errors.Join(c.take(), c.log.Seal())
}

// recycle keeps one file's worth for followers that are briefly away, and much
// more for one that is reading: were the log recycled under a catch-up, it would
// have to catch up again, perhaps for ever.
func (c *checkpointer) recycle() error {
	covered := c.latest.Load().Position.GetIndex()
	fileBytes := c.log.FileBytes()
	return errors.Join(
		c.log.Recycle(c.unneededThrough(covered), 2*fileBytes),
		c.log.Recycle(covered, max(2*fileBytes, pinFactor*c.roomBytes.Load())),
	)
}

func (c *checkpointer) purge() error {
	covered, overdue := c.latest.Load().Position.GetIndex(), c.coveredAtPurges[0]
	c.coveredAtPurges[copy(c.coveredAtPurges[:], c.coveredAtPurges[1:])] = covered
	return c.log.Purge(max(c.unneededThrough(covered), overdue))
}
