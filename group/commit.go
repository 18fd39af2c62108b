package group

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
)

// offsetRecordBytes bounds an offset's record beyond its group, topic and metadata.
const offsetRecordBytes = 80 + coordinator.RecordOverheadBytes

// Offset is a group's position in one partition.
type Offset struct {
	Topic       string
	TopicID     [16]byte
	Partition   int32
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	// Err is this partition's own refusal. One that is set beforehand stays, and the partition is skipped.
	Err error
}

// CommitRequest is an OffsetCommit. A negative generation commits for a group without members.
type CommitRequest struct {
	classic.Caller
	// PredatesEpochs: the request's version is older than the consumer protocol.
	PredatesEpochs bool
	// ExpiresAfter replaces the node's retention if it is not nil.
	ExpiresAfter *time.Duration
	Offsets      []Offset
}

// Commit stores the offsets that it does not refuse, all or none. It fails with
// GROUP_ID_NOT_FOUND for a member of a group that does not exist.
func (c *Coordinator) Commit(ctx context.Context, id string, request *CommitRequest) error {
	partition, err := c.commitPartition(id, request)
	if err != nil {
		return err
	}
	return c.decide(ctx, partition, func(t *table, step *coordinator.Step) error { return t.commit(step, id, request) })
}

// commitPartition is partition for a request that must fit in one batch.
func (c *Coordinator) commitPartition(id string, request *CommitRequest) (int32, error) {
	bytes := 0
	for i := range request.Offsets {
		bytes += offsetRecordBytes + len(id) + len(request.Offsets[i].Topic) + len(request.Offsets[i].Metadata)
	}
	if bytes > coordinator.MaxAtomicBytes {
		return 0, fmt.Errorf("%w: one commit may store at most %d bytes", kerr.InvalidCommitOffsetSize, coordinator.MaxAtomicBytes)
	}
	return c.partition(id)
}

func (t *table) checkOffset(o *Offset) error {
	switch {
	case o.Err != nil:
		return o.Err
	case len(o.Metadata) > t.config.maxMetadataBytes:
		return kerr.OffsetMetadataTooLarge
	case t.config.deleted(o.TopicID):
		return kerr.UnknownTopicOrPartition
	}
	return nil
}

func (t *table) commit(step *coordinator.Step, id string, request *CommitRequest) error {
	existed := t.groups[id] != nil
	if !existed && request.Generation >= 0 {
		return kerr.GroupIDNotFound
	}
	g := t.ensure(id)
	if err := g.admitCommit(step.Now, request); err != nil {
		return err
	}
	value, expiry := offset{committedMs: step.Now.UnixMilli()}, step.Now.Add(t.config.retention)
	if request.ExpiresAfter != nil {
		expiry = step.Now.Add(*request.ExpiresAfter)
		value.expiresMs = max(expiry.UnixMilli(), 1)
	}
	limit, full := g.offsetBytes+max(t.config.memory.room(), 0), false
	for i := range request.Offsets {
		o := &request.Offsets[i]
		switch o.Err = t.checkOffset(o); {
		case o.Err != nil:
		case g.offsetBytes+g.growth(o.Topic, o.Partition, o.Metadata) > limit:
			o.Err, full = kerr.InvalidCommitOffsetSize, true
		default:
			value.topicID, value.position, value.leaderEpoch, value.metadata = o.TopicID, o.Offset, o.LeaderEpoch, o.Metadata
			t.storeOffset(step, g, o.Topic, o.Partition, value)
		}
	}
	if full {
		step.Note(slog.LevelWarn, "refused new offsets: the node's memory for groups is used up", slog.String("group", g.id))
	}
	if !existed && len(g.offsets) == 0 {
		t.forget(g)
		return nil
	}
	t.planSweep(g, step.Now, expiry)
	t.track(step.Now, g)
	return nil
}
