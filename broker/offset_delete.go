package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group"
	"splav/protocol"
)

func (b *Broker) offsetDelete(ctx context.Context, client protocol.Client, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	response := kmsg.NewPtrOffsetDeleteResponse()
	if response.ErrorCode = protocol.ErrorCode(b.authorize(client, groupDelete, request.Group)); response.ErrorCode != 0 {
		return response
	}
	image := b.cluster.Image()
	var offsets []group.Offset
	for _, named := range request.Topics {
		topic, err := b.permittedTopic(client, topicRead, image, topicName{name: named.Topic})
		for _, partition := range named.Partitions {
			offsets = append(offsets, existingPartition(topic, err, partition.Partition))
		}
	}
	if err := b.groups.DeleteOffsets(ctx, request.Group, offsets); err != nil {
		response.ErrorCode = protocol.ErrorCode(err)
		return response
	}
	for _, named := range request.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: named.Topic}
		for _, offset := range offsets[:len(named.Partitions)] {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: offset.Partition, ErrorCode: protocol.ErrorCode(offset.Err)})
		}
		response.Topics, offsets = append(response.Topics, topic), offsets[len(named.Partitions):]
	}
	return response
}
