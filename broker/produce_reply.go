package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// produceReply is a Produce whose batches are on their way into their shards.
type produceReply struct {
	producer *producer
	ctx      context.Context
	retire   context.CancelFunc // ends the context of earlier requests, if this one has a new one
	silent   bool
	response kmsg.ProduceResponse

	batches []producedBatch // in the order of the response's partitions
	entries []shardEntry

	// The commonest request has one batch, and then needs no further allocation.
	oneTopic     [1]kmsg.ProduceResponseTopic
	onePartition [1]kmsg.ProduceResponseTopicPartition
	oneBatch     [1]producedBatch
	oneEntry     [1]shardEntry
}

type producedBatch struct {
	topic     *cluster.Topic
	index     int32
	partition *partition.Partition
	records   protocol.Batch
	scheduled bool // it has splav-* headers

	stream              stream
	idempotent, follows bool
	consent             partition.Stamp

	// err is a refusal before proposing; result is what the shard decided.
	err    error
	result partition.Result
}

type shardEntry struct {
	shard   *partition.Shard
	pending *partition.Pending
}

func newProduceReply(p *producer, request *kmsg.ProduceRequest) *produceReply {
	r := &produceReply{producer: p, silent: request.Acks == acksNone}
	r.response.Version = request.Version
	count := 0
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	r.batches, r.entries = sized(r.oneBatch[:], count)[:0], r.oneEntry[:0]
	r.response.Topics = sized(r.oneTopic[:], len(request.Topics))
	partitions := sized(r.onePartition[:], count)
	for i, topic := range request.Topics {
		n := len(topic.Partitions)
		r.response.Topics[i] = kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions[:n]}
		partitions = partitions[n:]
	}
	return r
}

// sized returns a slice of the given length, in room if that is large enough.
func sized[T any](room []T, length int) []T {
	if length <= len(room) {
		return room[:length]
	}
	return make([]T, length)
}

func (r *produceReply) Ready() bool {
	for _, entry := range r.entries {
		if !entry.pending.Ready() {
			return false
		}
	}
	return true
}

func (r *produceReply) Wait() (kmsg.Response, error) {
	if r.retire != nil {
		r.retire()
	}
	for _, entry := range r.entries {
		r.collect(entry)
	}
	if r.silent {
		return nil, r.firstError()
	}
	var leaders []cluster.Node
	next := 0
	for _, topic := range r.response.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i] = r.answer(&r.batches[next], &leaders)
			next++
		}
	}
	for _, node := range leaders {
		r.response.Brokers = append(r.response.Brokers, kmsg.ProduceResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: rackOf(node)})
	}
	return &r.response, nil
}

func (r *produceReply) collect(entry shardEntry) {
	results := entry.pending.Wait(r.ctx)
	for i := range r.batches {
		batch := &r.batches[i]
		if batch.err != nil || batch.partition.Shard() != entry.shard {
			continue
		}
		batch.result, results = results[0], results[1:]
		if batch.idempotent && batch.result.Err == nil {
			r.producer.unconfirmed.confirm(batch.stream)
		}
	}
}

func (r *produceReply) answer(batch *producedBatch, leaders *[]cluster.Node) kmsg.ProduceResponseTopicPartition {
	answer := kmsg.NewProduceResponseTopicPartition()
	answer.Partition = batch.index
	if batch.err == nil {
		// A producer tells lost state from lost data by the log's start, so errors carry it too.
		answer.LogStartOffset = batch.result.LogStart
	}
	err := batch.failure()
	if err == nil {
		answer.BaseOffset, answer.LogAppendTime = batch.result.BaseOffset, batch.result.LogAppendTime
		return answer
	}
	answer.BaseOffset, answer.ErrorCode, answer.ErrorMessage = -1, protocol.ErrorCode(err), protocol.ErrorMessage(err)
	if culprit, ok := errors.AsType[*protocol.RecordError](err); ok {
		answer.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: culprit.Index, ErrorMessage: answer.ErrorMessage}}
	}
	if r.response.Version >= firstProduceVersionWithHints { // older Java clients fail on the tags
		answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = r.producer.broker.leaderHint(batch.topic, batch.index, err, leaders)
	}
	return answer
}

// refusal is any failure that is known without waiting.
func (r *produceReply) refusal() error {
	for _, entry := range r.entries {
		if err := entry.pending.Refused(); err != nil {
			return unacknowledged(err)
		}
	}
	return r.firstError()
}

func (r *produceReply) firstError() error {
	for i := range r.batches {
		if err := r.batches[i].failure(); err != nil {
			return unacknowledged(err)
		}
	}
	return nil
}

func unacknowledged(err error) error { return fmt.Errorf("a Produce with acks=0 failed: %w", err) }

func (b *producedBatch) failure() error {
	if b.err != nil {
		return b.err
	}
	return b.result.Err
}
