package coordinator

import (
	"context"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// InternalTopic is the named topic of a cluster.
func InternalTopic(c *cluster.Cluster, name string) Topic {
	return &internalTopic{c, name}
}

type internalTopic struct {
	cluster *cluster.Cluster
	name    string
}

func (t *internalTopic) Changed() <-chan struct{} { return t.cluster.Changed() }

func (t *internalTopic) Partitions() int32 {
	if topic := t.cluster.Image().Topic(t.name); topic != nil {
		return int32(len(topic.Partitions))
	}
	return 0
}

func (t *internalTopic) Lead(index int32) (Log, Tenure, bool) {
	topic := t.cluster.Image().Topic(t.name)
	local, err := t.cluster.Local(topic, index)
	if err != nil {
		return nil, Tenure{}, false
	}
	epoch, err := local.LeaderEpoch()
	return partitionLog{local}, Tenure{topic.ID, epoch}, err == nil
}

type partitionLog struct {
	partition *partition.Partition
}

func (l partitionLog) Barrier(ctx context.Context) error { return l.partition.Barrier(ctx) }

func (l partitionLog) Scan(visit func(protocol.Batch) error) error {
	offsets, err := l.partition.Offsets()
	if err != nil {
		return err
	}
	return l.partition.Scan(offsets.Start, visit)
}

func (l partitionLog) Append(ctx context.Context, epoch int32, batch protocol.Batch) (Pending, error) {
	return queued(l.partition.AppendFenced(ctx, epoch, batch))
}

func (l partitionLog) Stage(ctx context.Context, epoch int32, batch protocol.Batch, consent partition.Stamp) (Pending, error) {
	return queued(l.partition.AppendFencedInTransaction(ctx, epoch, batch, consent))
}

func (l partitionLog) Mark(ctx context.Context, epoch int32, marker partition.Marker) (Pending, error) {
	return queued(l.partition.MarkFenced(ctx, epoch, marker))
}

func queued(pending *partition.Pending) (Pending, error) {
	if err := pending.Refused(); err != nil {
		return nil, err
	}
	return pendingBatch{pending}, nil
}

type pendingBatch struct {
	pending *partition.Pending
}

func (p pendingBatch) Wait(ctx context.Context) error {
	result := p.pending.Wait(ctx)[0]
	if result.Err == nil && result.BaseOffset < 0 {
		return ErrRepeated
	}
	return result.Err
}
