package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/txn/txnpb"
)

const (
	markMethod = "txn.mark"

	markTimeout   = 5 * time.Second
	minMarkPause  = 5 * time.Millisecond
	maxMarkPause  = 500 * time.Millisecond
	markWarnAfter = 30 * time.Second
)

// markAll sends a marker to each partition's leader until all have it, or ctx ends.
func (p *Peers) markAll(ctx context.Context, marker partition.Marker, partitions []Partition) error {
	warnAt := time.Now().Add(markWarnAfter)
	for pause := minMarkPause; ; pause = min(2*pause, maxMarkPause) {
		var cause error
		if partitions, cause = p.markOnce(ctx, marker, partitions); len(partitions) == 0 {
			return nil
		}
		if !warnAt.IsZero() && time.Now().After(warnAt) {
			warnAt = time.Time{}
			p.logger.Warn("a transaction cannot end until a partition takes its marker", "producer", marker.ProducerID,
				"topic", partitions[0].TopicName, "partition", partitions[0].Index, "error", cause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// markOnce makes one request of each leader, side by side, and returns what is left to do.
func (p *Peers) markOnce(ctx context.Context, marker partition.Marker, partitions []Partition) (left []Partition, cause error) {
	image, byLeader := p.cluster.Image(), map[int32][]Partition{}
	for _, to := range partitions {
		if topic := image.TopicByID(to.Topic); topic != nil && int(to.Index) < len(topic.Partitions) {
			leader := p.host.Leadership(topic.Partitions[to.Index].Shard).Node
			byLeader[leader] = append(byLeader[leader], to)
		} else if !image.Deleted(to.Topic) {
			left, cause = append(left, to), kerr.UnknownTopicOrPartition // our metadata is behind
		}
	}
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	var mu sync.Mutex
	var requests sync.WaitGroup
	for leader, led := range byLeader {
		requests.Go(func() {
			errs := p.markOn(ctx, leader, marker, led)
			mu.Lock()
			defer mu.Unlock()
			for i, err := range errs {
				// A later epoch has reached the partition only after the end of this one.
				if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
					left, cause = append(left, led[i]), err
				}
			}
		})
	}
	requests.Wait()
	return left, cause
}

func (p *Peers) markOn(ctx context.Context, node int32, marker partition.Marker, partitions []Partition) []error {
	if node == p.cluster.Self() {
		return p.Mark(ctx, marker, partitions)
	}
	var reply txnpb.MarkReply
	err := p.call(ctx, node, markMethod, &txnpb.MarkRequest{
		ProducerId: marker.ProducerID, ProducerEpoch: int32(marker.ProducerEpoch), Commit: marker.Commit, Bumped: marker.Bumped,
		Stamp: saveStamp(marker.Stamp), Partitions: savePartitions(partitions),
	}, &reply)
	if err == nil && len(reply.ErrorCodes) != len(partitions) {
		err = fmt.Errorf("node %d gave %d answers for %d markers", node, len(reply.ErrorCodes), len(partitions))
	}
	errs := make([]error, len(partitions))
	for i := range errs {
		if errs[i] = err; err == nil {
			errs[i] = kerr.ErrorForCode(int16(reply.ErrorCodes[i]))
		}
	}
	return errs
}

func (p *Peers) serveMark(ctx context.Context, encoded []byte) ([]byte, error) {
	var request txnpb.MarkRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	marker := partition.Marker{
		ProducerID: request.ProducerId, ProducerEpoch: int16(request.ProducerEpoch),
		Commit: request.Commit, Bumped: request.Bumped, Stamp: loadStamp(request.Stamp),
	}
	var reply txnpb.MarkReply
	for _, err := range p.Mark(ctx, marker, loadPartitions(request.Partitions)) {
		reply.ErrorCodes = append(reply.ErrorCodes, int32(protocol.ErrorCode(err)))
	}
	return proto.Marshal(&reply)
}

// Mark stores a marker in partitions that this node leads, with one entry for each
// shard, and returns each partition's error.
func (p *Peers) Mark(ctx context.Context, marker partition.Marker, partitions []Partition) []error {
	type entry struct {
		ids       []partition.ID
		positions []int
		pending   *partition.Pending
	}
	errs, entries := make([]error, len(partitions)), map[*partition.Shard]*entry{}
	var offsets sync.WaitGroup
	image := p.cluster.Image()
	for i, to := range partitions {
		topic := image.TopicByID(to.Topic)
		led, err := p.cluster.Local(topic, to.Index)
		switch {
		case err != nil:
			errs[i] = err
		case marker.ProducerID < 0 || marker.ProducerEpoch < 0:
			errs[i] = fmt.Errorf("%w: a marker needs a producer id and epoch", kerr.InvalidRequest)
		case topic.Name == cluster.OffsetsTopic:
			offsets.Go(func() { errs[i] = p.markOffsets(ctx, to.Index, marker) })
		case topic.Internal:
			errs[i] = fmt.Errorf("%w: %s takes no part in transactions", kerr.InvalidTopicException, topic.Name)
		default:
			e := entries[led.Shard()]
			if e == nil {
				e = new(entry)
				entries[led.Shard()] = e
			}
			e.ids, e.positions = append(e.ids, to.ID), append(e.positions, i)
		}
	}
	for shard, e := range entries {
		e.pending = shard.Mark(ctx, marker, e.ids)
	}
	for _, e := range entries {
		for i, result := range e.pending.Wait(ctx) {
			errs[e.positions[i]] = result.Err
		}
	}
	offsets.Wait()
	return errs
}
