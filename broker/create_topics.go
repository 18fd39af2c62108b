package broker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) createTopics(ctx context.Context, client protocol.Client, request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout(request.TimeoutMillis))
	defer cancel()

	response := kmsg.NewPtrCreateTopicsResponse()
	mentions := map[string]int{}
	for _, requested := range request.Topics {
		mentions[requested.Topic]++
	}
	var wanted []cluster.NewTopic
	for _, requested := range distinctBy(request.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }) {
		topic, err := newTopic(requested)
		if mentions[topic.Name] > 1 {
			err = fmt.Errorf("%w: topic %q is named more than once", kerr.InvalidRequest, topic.Name)
		}
		if err = cmp.Or(b.authorizeCreation(client, topic.Name), err); err != nil {
			response.Topics = append(response.Topics, b.createdTopic(client, topic, cluster.Created{Err: err}))
			continue
		}
		wanted = append(wanted, topic)
	}
	for i, created := range b.cluster.CreateTopics(ctx, wanted, request.ValidateOnly) {
		response.Topics = append(response.Topics, b.createdTopic(client, wanted[i], created))
	}
	return response
}

func newTopic(requested kmsg.CreateTopicsRequestTopic) (cluster.NewTopic, error) {
	topic := cluster.NewTopic{
		Name: requested.Topic, Partitions: requested.NumPartitions, ReplicationFactor: requested.ReplicationFactor,
		Configs: map[string]string{},
	}
	for _, assignment := range requested.ReplicaAssignment {
		topic.Assignments = append(topic.Assignments, cluster.Assignment{Partition: assignment.Partition, Replicas: assignment.Replicas})
	}
	for _, config := range requested.Configs {
		if config.Value == nil {
			return topic, fmt.Errorf("%w: config %q has a null value", kerr.InvalidConfig, config.Name)
		}
		topic.Configs[config.Name] = *config.Value
	}
	return topic, nil
}

func (b *Broker) createdTopic(client protocol.Client, wanted cluster.NewTopic, created cluster.Created) kmsg.CreateTopicsResponseTopic {
	topic := kmsg.NewCreateTopicsResponseTopic()
	topic.Topic = wanted.Name
	if created.Err != nil {
		topic.ErrorCode, topic.ErrorMessage = protocol.ErrorCode(created.Err), protocol.ErrorMessage(created.Err)
		return topic
	}
	topic.TopicID = created.ID
	if topic.ConfigErrorCode = protocol.ErrorCode(b.authorize(client, topicDescribeConfigs, wanted.Name)); topic.ConfigErrorCode != 0 {
		return topic
	}
	topic.NumPartitions, topic.ReplicationFactor = created.Partitions, created.ReplicationFactor
	for _, entry := range b.cluster.Settings().DescribeTopic(wanted.Configs, int(created.ReplicationFactor)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: entry.Name, Value: entry.Value, ReadOnly: entry.ReadOnly, Source: int8(entry.Source),
		})
	}
	return topic
}
