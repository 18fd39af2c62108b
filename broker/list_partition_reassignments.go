package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) listPartitionReassignments(ctx context.Context, client protocol.Client, request *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	response := kmsg.NewPtrListPartitionReassignmentsResponse()
	err := b.authorizeCluster(client, clusterDescribe)
	if err == nil {
		// Tools check the outcome with Metadata next, and may ask any node.
		err = b.cluster.Converge(ctx)
	}
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	type named struct {
		topic string
		index int32
	}
	wanted := map[named]bool{}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			wanted[named{topic.Topic, index}] = true
		}
	}
	for _, move := range b.cluster.Image().Moves() {
		if request.Topics != nil && !wanted[named{move.Topic, move.Index}] {
			continue
		}
		if n := len(response.Topics); n == 0 || response.Topics[n-1].Topic != move.Topic {
			response.Topics = append(response.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: move.Topic})
		}
		topic, removing := &response.Topics[len(response.Topics)-1], without(move.From, move.To)
		topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
			Partition: move.Index, Replicas: slices.Concat(move.To, removing), AddingReplicas: without(move.To, move.From), RemovingReplicas: removing,
		})
	}
	return response
}

func without(nodes, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return slices.Contains(others, node) })
}
