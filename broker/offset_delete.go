package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group"
	"splav/protocol"
)

func (b *Broker) offsetDelete(ctx context.Context, _ protocol.Client, request *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	image := b.cluster.Image()
	var offsets []group.Offset
	for _, named := range request.Topics {
		topic := image.Topic(named.Topic)
		for _, partition := range named.Partitions {
			offsets = append(offsets, existingPartition(topic, partition.Partition))
		}
	}
	response := kmsg.NewPtrOffsetDeleteResponse()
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
