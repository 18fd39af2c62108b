package replication

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	pb "splav/replication/replicationpb"
)

const (
	// These are multiples of CheckpointBytes. While the log saturates the disk, a
	// checkpoint waits until burstFactor: its writes would only take the disk from
	// producers. At backlogFactor applying waits for the checkpoint, and pinFactor is
	// kept for a follower that is behind.
	burstFactor   = 4
	backlogFactor = 6
	pinFactor     = 8

	// A burst writes at least one burstShare of CheckpointBytes in a tick, so it puts
	// a checkpoint off for about a minute at most.
	burstShare = 16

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
	// inBurst says that in the last tick the log wrote much, and mostly waited for the disk.
	inBurst atomic.Bool
	due     wakeup
	taken   broadcast
	isWhole bool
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

func (c *checkpointer) isDueBySize() bool {
	if c.inBurst.Load() {
		return c.backlogBytes() >= burstFactor*c.roomBytes.Load()
	}
	return c.backlogBytes() >= c.roomBytes.Load()
}

func (c *checkpointer) considerSize() {
	if c.isDueBySize() {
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
	lastTaken, lastPurged, last := time.Now(), time.Now(), c.activity()
	for {
		err := c.fitToDisk()
		c.taken.notify() // There may be more room now.
		select {
		case <-c.ctx.Done():
			return
		case <-c.due:
		case <-ticker.C:
			now := c.activity()
			if now.bytes == last.bytes {
				err = errors.Join(err, c.log.Seal())
			}
			c.inBurst.Store(now.bytes-last.bytes >= c.roomBytes.Load()/burstShare && now.busy-last.busy > now.at.Sub(last.at)/2)
			last = now
			c.evict()
		}
		if err == nil && (c.isDueBySize() || !c.inBurst.Load() && time.Since(lastTaken) >= options.CheckpointAge) {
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

// activity is how much the log has done so far.
type activity struct {
	at    time.Time
	bytes int64
	busy  time.Duration
}

func (c *checkpointer) activity() activity {
	now := time.Now()
	return activity{now, c.log.FramedBytes(), c.log.Busy(now)}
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
		// The log syncs the state machine's files too, and a failure is reported only once.
		err = c.log.Err()
	}
	if err == nil {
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
	return errors.Join(c.take(), c.log.Seal(), c.log.ReturnFiles(c.latest.Load().Position.GetIndex(), 0))
}

// recycle keeps one file's worth for followers that are briefly away, and much
// more for one that is reading: were the log recycled under a catch-up, it would
// have to catch up again, perhaps for ever.
func (c *checkpointer) recycle() error {
	covered := c.latest.Load().Position.GetIndex()
	fileBytes := c.log.FileBytes()
	return errors.Join(
		c.log.ReturnFiles(c.unneededThrough(covered), 0),
		c.log.ReturnFiles(covered, pinFactor*c.roomBytes.Load()),
		c.log.Recycle(c.unneededThrough(covered), 2*fileBytes),
		c.log.Recycle(covered, max(2*fileBytes, pinFactor*c.roomBytes.Load())),
	)
}

func (c *checkpointer) purge() error {
	covered, overdue := c.latest.Load().Position.GetIndex(), c.coveredAtPurges[0]
	c.coveredAtPurges[copy(c.coveredAtPurges[:], c.coveredAtPurges[1:])] = covered
	return c.log.Purge(max(c.unneededThrough(covered), overdue))
}
