package broker

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/partition"
	"splav/protocol"
)

func (b *Broker) deleteRecords(ctx context.Context, client protocol.Client, request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	image := b.cluster.Image()
	deletions := make([][]partition.Deletion, len(request.Topics))
	byShard := map[*partition.Shard][]*partition.Deletion{}
	for i, requested := range request.Topics {
		topic, refusal := b.permittedTopic(client, topicDelete, image, topicName{name: requested.Topic})
		deletions[i] = make([]partition.Deletion, len(requested.Partitions))
		for j, wanted := range requested.Partitions {
			d := &deletions[i][j]
			d.Before = wanted.Offset
			if refusal != nil {
				d.Err = refusal
			} else if topic.Internal {
				d.Err = kerr.InvalidTopicException
			} else if d.Partition, d.Err = b.cluster.Local(topic, wanted.Partition); d.Err == nil {
				byShard[d.Partition.Shard()] = append(byShard[d.Partition.Shard()], d)
			}
		}
	}
	var shards sync.WaitGroup
	for shard, some := range byShard {
		shards.Go(func() { shard.DeleteRecords(ctx, some) })
	}
	shards.Wait()

	response := kmsg.NewPtrDeleteRecordsResponse()
	for i, requested := range request.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: requested.Topic}
		for j, d := range deletions[i] {
			if d.Err != nil {
				d.Start = -1
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: requested.Partitions[j].Partition, LowWatermark: d.Start, ErrorCode: protocol.ErrorCode(d.Err),
			})
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
