package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) alterPartitionReassignments(ctx context.Context, client protocol.Client, request *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	response.AllowReplicationFactorChange = request.AllowReplicationFactorChange
	if err := b.authorizeCluster(client, clusterAlter); err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	var reassignments []cluster.Reassignment
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			reassignments = append(reassignments, cluster.Reassignment{Topic: topic.Topic, Index: p.Partition, Replicas: p.Replicas})
		}
	}
	errs := b.cluster.Reassign(ctx, reassignments, cluster.ReassignOptions{KeepFactor: request.Version >= 1 && !request.AllowReplicationFactorChange})
	for _, requested := range request.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: requested.Topic}
		for _, p := range requested.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: protocol.ErrorCode(errs[0]), ErrorMessage: protocol.ErrorMessage(errs[0]),
			})
			errs = errs[1:]
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
