package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) deleteTopics(ctx context.Context, client protocol.Client, request *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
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
	var refused []cluster.Deleted
	doomed = slices.DeleteFunc(doomed, func(ref cluster.TopicRef) bool {
		err := b.authorizeDeletion(client, ref)
		if err != nil {
			refused = append(refused, cluster.Deleted{TopicRef: ref, Err: err})
		}
		return err != nil
	})
	outcomes := distinctBy(append(b.cluster.DeleteTopics(ctx, doomed), refused...), func(d cluster.Deleted) cluster.TopicRef { return d.TopicRef })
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

// authorizeDeletion tells a client that may describe a topic, and not delete it, whether it exists.
func (b *Broker) authorizeDeletion(client protocol.Client, ref cluster.TopicRef) error {
	if b.allows(client, clusterDelete, auth.ClusterName) {
		return nil
	}
	// Given both a name and an id, the cluster deletes nothing.
	topic, err := b.permittedTopic(client, topicDescribe, b.cluster.Image(), topicName{ref.Name == "", ref.Name, ref.ID})
	if err != nil {
		return err
	}
	return b.authorize(client, topicDelete, topic.Name)
}
