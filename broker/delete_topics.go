package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) deleteTopics(ctx context.Context, _ protocol.Client, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	var doomed []cluster.TopicRef
	for _, name := range request.TopicNames {
		doomed = append(doomed, cluster.TopicRef{Name: name})
	}
	for _, topic := range request.Topics {
		ref := cluster.TopicRef{ID: topic.TopicID}
		if topic.Topic != nil {
			ref.Name = *topic.Topic
		}
		doomed = append(doomed, ref)
	}
	response := kmsg.NewPtrDeleteTopicsResponse()
	outcomes := distinctBy(b.cluster.DeleteTopics(ctx, doomed), func(d cluster.Deleted) cluster.TopicRef { return d.TopicRef })
	for _, deleted := range outcomes {
		topic := kmsg.DeleteTopicsResponseTopic{
			TopicID: deleted.ID, ErrorCode: protocol.ErrorCode(deleted.Err), ErrorMessage: protocol.ErrorMessage(deleted.Err),
		}
		if deleted.Name != "" || deleted.ID == [16]byte{} {
			topic.Topic = &deleted.Name
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
