package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/partition"
	"splav/protocol"
)

func (b *Broker) describeProducers(_ context.Context, client protocol.Client, request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response, image := kmsg.NewPtrDescribeProducersResponse(), b.cluster.Image()
	// Repeats would let a small request ask for a huge reply.
	for _, named := range distinctBy(request.Topics, func(t kmsg.DescribeProducersRequestTopic) string { return t.Topic }) {
		topic := kmsg.DescribeProducersResponseTopic{Topic: named.Topic}
		refusal := b.authorize(client, topicRead, named.Topic)
		for _, index := range distinct(named.Partitions) {
			var producers []partition.Producer
			led, err := b.cluster.Local(image.Topic(named.Topic), index)
			if err = cmp.Or(refusal, err); err == nil {
				producers, err = led.Producers()
			}
			answer := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err)}
			for _, p := range producers {
				answer.ActiveProducers = append(answer.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
					ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
					CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.OpenSince,
				})
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		response.Topics = append(response.Topics, topic)
	}
	return response
}
