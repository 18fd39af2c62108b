package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/log"
	"splav/partition/partitionpb"
)

const (
	// progressBytes is the most that a crash makes a catch-up pull again.
	progressBytes = 256 << 20
	// maxRestagings bounds the copies of a log that the source keeps purging under us.
	maxRestagings = 3
)

// catchUp brings a replica's logs up to another's manifest.
type catchUp struct {
	*machine
	source   int32
	manifest *partitionpb.Manifest
	copies   []*logCopy
	deleted  map[ID]bool
	opened   []*log.Log // those that no Partition owns
	unsaved  int        // bytes pulled since progress was saved
}

// logCopy is our copy of one of the manifest's logs.
type logCopy struct {
	id     ID
	state  *partitionpb.PartitionState
	log    *log.Log
	number uint32
	// savedEnd is how far the log that recovery would open reaches, at most.
	savedEnd   int64
	restagings int
}

func (l *logCopy) behind() bool { return l.log.End() < l.state.End }

// CatchUp extends our logs by offset. It replaces one whole, in a new directory,
// only where the source has purged tombstones that ours never got.
func (m *machine) CatchUp(ctx context.Context, source int32, encoded []byte) ([]byte, error) {
	manifest, err := decodeManifest(encoded)
	if err != nil {
		return nil, err
	}
	c := &catchUp{machine: m, source: source, manifest: manifest, deleted: map[ID]bool{}}
	defer func() {
		for _, l := range c.opened {
			l.Close()
		}
	}()
	if err := c.plan(); err != nil {
		return nil, err
	}
	if err := c.pullAll(ctx); err != nil {
		return nil, err
	}
	return c.finish()
}

// plan first frees what the source no longer has, since a full disk may be why we are behind.
func (c *catchUp) plan() error {
	listed := map[doom]bool{}
	for _, state := range c.manifest.Partitions {
		listed[doom{loadID(state.GetDefinition().GetId()), state.GetDefinition().GetStay()}] = true
	}
	held := c.table.Load()
	next := held.clone()
	if err := c.dismiss(next, slices.DeleteFunc(slices.Clone(held.sorted), func(p *Partition) bool { return listed[doom{p.id, p.stay}] })); err != nil {
		return err
	}
	c.publish(next)
	for _, state := range c.manifest.Partitions {
		id := loadID(state.GetDefinition().GetId())
		if c.trash.holds(state.GetDefinition()) {
			continue
		}
		l := &logCopy{id: id, state: state}
		if err := c.open(l); err != nil {
			return fmt.Errorf("partition %d of %s: %w", id.Index, state.Definition.GetTopicName(), err)
		}
		c.copies = append(c.copies, l)
	}
	return c.trash.empty()
}

func (c *catchUp) open(l *logCopy) error {
	theirs, err := log.DecodeState(l.state.Log.GetState())
	if err != nil {
		return err
	}
	p := c.table.Load().find(l.id)
	if p != nil {
		l.log, l.number = p.log, p.logNumber
		l.log.Configure(logConfig(loadConfig(l.state.Definition.GetConfig())))
	} else if err := c.openOwn(l, c.progress.filesOf(l.state.Definition)); err != nil {
		return err
	}
	l.savedEnd = l.log.End()
	if start := min(theirs.Start, l.state.End); start > l.log.Start() {
		if err := errors.Join(l.log.AdvanceStart(start), l.log.Tidy()); err != nil {
			return err
		}
	}
	// Import trusts a log to lack the keys whose tombstones it counts as purged. That
	// does not hold for what Apply has added below a purge taken over from a source.
	if ours, _ := l.log.Checkpoint(); p != nil && l.behind() && ours.PurgedBelow > ours.End && p.end >= ours.End {
		return c.restage(l)
	}
	return nil
}

func (c *catchUp) openOwn(l *logCopy, files *partitionpb.LogCopy) error {
	opened, err := c.openLog(l.state.Definition, files)
	if err == nil {
		l.log, l.number, c.opened = opened, files.GetNumber(), append(c.opened, opened)
	}
	return err
}

func (c *catchUp) restage(l *logCopy) error {
	if l.restagings++; l.restagings > maxRestagings {
		return fmt.Errorf("%s: %w", l.log.Dir(), log.ErrPurged)
	}
	return c.openOwn(l, &partitionpb.LogCopy{Number: l.number + 1})
}

func (c *catchUp) pullAll(ctx context.Context) error {
	done := func(l *logCopy) bool { return !l.behind() || c.deleted[l.id] }
	waiting := slices.DeleteFunc(slices.Clone(c.copies), done)
	var round []*logCopy
	for len(round)+len(waiting) > 0 {
		more := min(maxPullWants-len(round), len(waiting))
		round, waiting = append(round, waiting[:more]...), waiting[more:]
		wants := make([]*partitionpb.PullRequest_Want, len(round))
		for i, l := range round {
			wants[i] = &partitionpb.PullRequest_Want{Id: saveID(l.id), Offset: l.log.End(), Stay: l.state.Definition.GetStay()}
		}
		answers, err := c.pull(ctx, c.source, c.manifest.Reconciles, wants)
		if err == nil {
			err = c.logs.CheckRoom(transferBytes(answers))
		}
		if err != nil {
			return errors.Join(err, c.keepProgress())
		}
		for i, answer := range answers {
			if err := c.take(round[i], answer); err != nil {
				return err
			}
		}
		if c.unsaved >= progressBytes {
			if err := c.keepProgress(); err != nil {
				return err
			}
		}
		round = slices.DeleteFunc(round, done)
	}
	return nil
}

func transferBytes(answers []*partitionpb.PullReply_Answer) (bytes int) {
	for _, answer := range answers {
		bytes += len(answer.Transfer)
	}
	return bytes
}

func (c *catchUp) take(l *logCopy, answer *partitionpb.PullReply_Answer) error {
	if answer.Deleted {
		c.deleted[l.id] = true // the entry that says so comes after the manifest
		return nil
	}
	transfer, err := log.DecodeTransfer(answer.Transfer)
	if err != nil {
		return err
	}
	c.unsaved += len(transfer.Batches)
	if err = l.log.Import(transfer, l.state.End, time.Now()); errors.Is(err, log.ErrPurged) {
		return c.restage(l)
	}
	return err
}

// keepProgress records the logs that have outgrown what recovery would open.
func (c *catchUp) keepProgress() error {
	c.unsaved = 0
	var unsynced syncSet
	for _, l := range c.copies {
		if end := l.log.End(); end > l.savedEnd {
			l.savedEnd = end
			c.progress.logs[l.id] = &partitionpb.Progress_Pulled{Definition: l.state.Definition, Log: unsynced.add(l.log, l.number)}
		}
	}
	if len(unsynced.logs) == 0 {
		return nil
	}
	if err := unsynced.sync(c.fs); err != nil {
		return err
	}
	return c.saveProgress()
}

// finish returns the source's manifest with our files in place of its own.
func (c *catchUp) finish() ([]byte, error) {
	var unsynced syncSet
	c.manifest.Partitions = nil
	for _, l := range c.copies {
		if !c.deleted[l.id] {
			l.state.Log = unsynced.add(l.log, l.number)
			c.manifest.Partitions = append(c.manifest.Partitions, l.state)
		}
	}
	if err := unsynced.sync(c.fs); err != nil {
		return nil, err
	}
	return proto.Marshal(c.manifest)
}
