package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// Timestamps that stand for a place in the log.
const (
	latestTimestamp         = -1
	earliestTimestamp       = -2
	maxTimestamp            = -3
	earliestLocalTimestamp  = -4
	latestTieredTimestamp   = -5
	earliestUploadTimestamp = -6
)

var firstVersionWithTimestamp = map[int64]int16{
	latestTimestamp: 1, earliestTimestamp: 1, maxTimestamp: 7,
	earliestLocalTimestamp: 8, latestTieredTimestamp: 9, earliestUploadTimestamp: 11,
}

var noPosition = partition.Position{Offset: -1, Timestamp: protocol.NoTimestamp, LeaderEpoch: -1}

func (b *Broker) listOffsets(ctx context.Context, client protocol.Client, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	type named struct {
		topic string
		index int32
	}
	mentions := map[named]int{}
	for _, topic := range request.Topics {
		for _, asked := range topic.Partitions {
			mentions[named{topic.Topic, asked.Partition}]++
		}
	}
	response, image, passed := kmsg.NewPtrListOffsetsResponse(), b.cluster.Image(), barriers{}
	for _, topic := range request.Topics {
		refusal := b.authorize(client, topicDescribe, topic.Topic)
		listed := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, asked := range topic.Partitions {
			position, err := noPosition, cmp.Or(refusal, error(kerr.InvalidRequest))
			if refusal == nil && mentions[named{topic.Topic, asked.Partition}] == 1 {
				position, err = b.listOffset(ctx, passed, image.Topic(topic.Topic), asked, request)
			}
			if err != nil {
				position = noPosition
			}
			listed.Partitions = append(listed.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: asked.Partition, ErrorCode: protocol.ErrorCode(err),
				Offset: position.Offset, Timestamp: position.Timestamp, LeaderEpoch: position.LeaderEpoch,
			})
		}
		response.Topics = append(response.Topics, listed)
	}
	return response
}

func (b *Broker) listOffset(
	ctx context.Context, passed barriers, topic *cluster.Topic, asked kmsg.ListOffsetsRequestTopicPartition, request *kmsg.ListOffsetsRequest,
) (partition.Position, error) {
	if since, known := firstVersionWithTimestamp[asked.Timestamp]; asked.Timestamp < 0 && (!known || request.Version < since) {
		return noPosition, kerr.UnsupportedVersion
	}
	led, err := b.ledPartition(topic, asked.Partition, asked.CurrentLeaderEpoch)
	if err != nil {
		return noPosition, err
	}
	if asked.Timestamp == latestTieredTimestamp || asked.Timestamp == earliestUploadTimestamp { // nothing is tiered
		return noPosition, nil
	}
	// A deposed leader would give a start or an end that the cluster has already passed.
	if err := passed.pass(ctx, led); err != nil {
		return noPosition, err
	}
	offsets, err := led.Offsets()
	if err != nil {
		return noPosition, err
	}
	var found partition.Position
	committedOnly := request.IsolationLevel == readCommitted
	switch {
	case asked.Timestamp == earliestTimestamp || asked.Timestamp == earliestLocalTimestamp:
		return positionOf(led, offsets.Start), nil
	case asked.Timestamp == latestTimestamp && committedOnly:
		return positionOf(led, offsets.Stable), nil
	case asked.Timestamp == latestTimestamp:
		return positionOf(led, offsets.End), nil
	case asked.Timestamp == maxTimestamp:
		found, err = led.OffsetOfMaxTime()
	default:
		found, err = led.OffsetForTime(asked.Timestamp)
	}
	if committedOnly && found.Offset >= offsets.Stable {
		return noPosition, err
	}
	return found, err
}

func positionOf(led *partition.Partition, offset int64) partition.Position {
	return partition.Position{Offset: offset, Timestamp: protocol.NoTimestamp, LeaderEpoch: led.EpochAt(offset)}
}
