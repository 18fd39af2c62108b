package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) offsetForLeaderEpoch(ctx context.Context, client protocol.Client, request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()

	response, image, passed := kmsg.NewPtrOffsetForLeaderEpochResponse(), b.cluster.Image(), barriers{}
	for _, topic := range request.Topics {
		answered := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		var refusal error
		if !b.allows(client, clusterAction, auth.ClusterName) {
			refusal = b.authorize(client, topicDescribe, topic.Topic)
		}
		for _, asked := range topic.Partitions {
			epoch, end, err := int32(-1), int64(-1), refusal
			if err == nil {
				epoch, end, err = b.endOfEpoch(ctx, passed, image.Topic(topic.Topic), asked)
			}
			if err != nil {
				epoch, end = -1, -1
			}
			answered.Partitions = append(answered.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: asked.Partition, ErrorCode: protocol.ErrorCode(err), LeaderEpoch: epoch, EndOffset: end,
			})
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}

func (b *Broker) endOfEpoch(
	ctx context.Context, passed barriers, topic *cluster.Topic, asked kmsg.OffsetForLeaderEpochRequestTopicPartition,
) (epoch int32, end int64, err error) {
	led, err := b.ledPartition(topic, asked.Partition, asked.CurrentLeaderEpoch)
	if err != nil {
		return 0, 0, err
	}
	// A consumer would take a stale end of the log for lost data.
	if err := passed.pass(ctx, led); err != nil {
		return 0, 0, err
	}
	return led.EndOfEpoch(asked.LeaderEpoch)
}
