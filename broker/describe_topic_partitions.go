package broker

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

// maxDescribedPartitions is the size of a page, as in Kafka.
const maxDescribedPartitions = 2000

func (b *Broker) describeTopicPartitions(_ context.Context, client protocol.Client, request *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	response := kmsg.NewPtrDescribeTopicPartitionsResponse()
	image := b.cluster.Image()
	names := describedNames(image, request.Topics)
	cursor := cmp.Or(request.Cursor, &kmsg.DescribeTopicPartitionsRequestCursor{})
	from, listed := slices.BinarySearch(names, cursor.Topic)
	if request.Cursor != nil && (cursor.Partition < 0 || len(request.Topics) > 0 && !listed) {
		for _, requested := range request.Topics {
			response.Topics = append(response.Topics, undescribedTopic(requested.Topic, kerr.InvalidRequest))
		}
		return response
	}
	room := min(max(int(request.ResponsePartitionLimit), 1), maxDescribedPartitions)
	names = b.permitted(client, topicDescribe, names[from:], func(name string, err error) {
		if len(request.Topics) > 0 {
			response.Topics = append(response.Topics, undescribedTopic(name, err))
		}
	})
	for _, name := range names {
		if room == 0 {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		topic := image.Topic(name)
		if topic == nil {
			missing := undescribedTopic(name, cmp.Or(cluster.ValidateTopicName(name), error(kerr.UnknownTopicOrPartition)))
			missing.AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeTopic, name)
			response.Topics = append(response.Topics, missing)
			continue
		}
		first := 0
		if name == cursor.Topic {
			first = min(int(cursor.Partition), len(topic.Partitions))
		}
		end := min(first+room, len(topic.Partitions))
		room -= end - first
		response.Topics = append(response.Topics, b.describedTopic(client, topic, first, end))
		if end < len(topic.Partitions) {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(end)}
			break
		}
	}
	return response
}

// describedNames is sorted, and has every topic if none is asked for.
func describedNames(image *cluster.Image, requested []kmsg.DescribeTopicPartitionsRequestTopic) (names []string) {
	for _, topic := range requested {
		names = append(names, topic.Topic)
	}
	if len(requested) == 0 {
		for _, topic := range image.Topics() {
			names = append(names, topic.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *Broker) describedTopic(client protocol.Client, topic *cluster.Topic, first, end int) kmsg.DescribeTopicPartitionsResponseTopic {
	described := kmsg.DescribeTopicPartitionsResponseTopic{Topic: &topic.Name, TopicID: topic.ID, IsInternal: topic.Internal}
	described.AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeTopic, topic.Name)
	for index := first; index < end; index++ {
		leadership := b.cluster.Leadership(topic.Partitions[index])
		described.Partitions = append(described.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: int32(index), LeaderID: leadership.Leader, LeaderEpoch: leadership.Epoch,
			Replicas: topic.Partitions[index].Replicas, ISR: leadership.InSync, OfflineReplicas: leadership.Offline,
			EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return described
}

func undescribedTopic(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	topic := kmsg.NewDescribeTopicPartitionsResponseTopic()
	topic.Topic, topic.ErrorCode = &name, protocol.ErrorCode(err)
	return topic
}
