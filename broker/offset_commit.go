package broker

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/group"
	"splav/group/classic"
	"splav/protocol"
)

func (b *Broker) offsetCommit(ctx context.Context, client protocol.Client, request *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := group.CommitRequest{
		Caller:         classic.Caller{MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation},
		PredatesEpochs: request.Version < 9,
		Offsets:        b.offsetsToCommit(client, request),
	}
	if request.Version >= 2 && request.Version <= 4 && request.RetentionTimeMillis != -1 {
		const longestMillis = math.MaxInt64 / int64(time.Millisecond)
		commit.ExpiresAfter = new(time.Duration(min(max(request.RetentionTimeMillis, 0), longestMillis)) * time.Millisecond)
	}
	refusal := b.authorize(client, groupRead, request.Group)
	var err error
	if refusal == nil {
		err = b.groups.Commit(ctx, request.Group, &commit)
	}
	if request.Version < 9 && errors.Is(err, kerr.GroupIDNotFound) {
		err = kerr.IllegalGeneration
	}

	response := kmsg.NewPtrOffsetCommitResponse()
	response.Topics = make([]kmsg.OffsetCommitResponseTopic, len(request.Topics))
	results := commit.Offsets
	for i, topic := range request.Topics {
		partitions := make([]kmsg.OffsetCommitResponseTopicPartition, len(topic.Partitions))
		for j := range partitions {
			partitions[j].Partition, partitions[j].ErrorCode = results[j].Partition, protocol.ErrorCode(cmp.Or(refusal, results[j].Err, err))
		}
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: partitions}
		results = results[len(partitions):]
	}
	return response
}

// offsetsToCommit lists the request's partitions in order, the unknown and forbidden ones with their error.
func (b *Broker) offsetsToCommit(client protocol.Client, request *kmsg.OffsetCommitRequest) []group.Offset {
	image, count := b.cluster.Image(), 0
	for i := range request.Topics {
		count += len(request.Topics[i].Partitions)
	}
	offsets := make([]group.Offset, 0, count)
	for _, named := range request.Topics {
		topic, err := b.permittedTopic(client, topicRead, image, topicName{request.Version >= 10, named.Topic, named.TopicID})
		for _, partition := range named.Partitions {
			offset := existingPartition(topic, err, partition.Partition)
			offset.Offset, offset.LeaderEpoch, offset.Metadata = partition.Offset, partition.LeaderEpoch, textOrEmpty(partition.Metadata)
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

// existingPartition names a partition of a topic that was looked up, or refuses it.
func existingPartition(topic *cluster.Topic, err error, index int32) group.Offset {
	if err != nil || index < 0 || int(index) >= len(topic.Partitions) {
		return group.Offset{Partition: index, Err: cmp.Or(err, error(kerr.UnknownTopicOrPartition))}
	}
	return group.Offset{Topic: topic.Name, TopicID: topic.ID, Partition: index}
}
