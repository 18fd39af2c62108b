package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) createPartitions(ctx context.Context, client protocol.Client, request *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	response := kmsg.NewPtrCreatePartitionsResponse()
	answer := func(topic string, err error) {
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: topic, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	var wanted []cluster.NewPartitions
	for _, topic := range request.Topics {
		if err := b.authorize(client, topicAlter, topic.Topic); err != nil {
			answer(topic.Topic, err)
			continue
		}
		growth := cluster.NewPartitions{Topic: topic.Topic, Count: topic.Count}
		for _, assignment := range topic.Assignment {
			growth.Assignments = append(growth.Assignments, assignment.Replicas)
		}
		wanted = append(wanted, growth)
	}
	for i, err := range b.cluster.CreatePartitions(ctx, wanted, request.ValidateOnly) {
		answer(wanted[i].Topic, err)
	}
	response.Topics = distinctBy(response.Topics, func(t kmsg.CreatePartitionsResponseTopic) string { return t.Topic })
	return response
}
