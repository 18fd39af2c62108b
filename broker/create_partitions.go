package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) createPartitions(ctx context.Context, _ protocol.Client, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	wanted := make([]cluster.NewPartitions, len(request.Topics))
	for i, topic := range request.Topics {
		wanted[i] = cluster.NewPartitions{Topic: topic.Topic, Count: topic.Count}
		for _, assignment := range topic.Assignment {
			wanted[i].Assignments = append(wanted[i].Assignments, assignment.Replicas)
		}
	}
	response := kmsg.NewPtrCreatePartitionsResponse()
	for i, err := range b.cluster.CreatePartitions(ctx, wanted, request.ValidateOnly) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: wanted[i].Topic, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	response.Topics = distinctBy(response.Topics, func(t kmsg.CreatePartitionsResponseTopic) string { return t.Topic })
	return response
}
