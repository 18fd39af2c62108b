package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// metadataTopic is the name by which Kafka's tools ask about the metadata group.
const metadataTopic = "__cluster_metadata"

func (b *Broker) describeQuorum(ctx context.Context, client protocol.Client, request *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	response := kmsg.NewPtrDescribeQuorumResponse()
	if err := b.authorizeCluster(client, clusterDescribe); err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	if topics := request.Topics; len(topics) != 1 || topics[0].Topic != metadataTopic ||
		len(topics[0].Partitions) != 1 || topics[0].Partitions[0].Partition != 0 {
		response.Topics = unknownQuorums(topics)
		return response
	}
	leader, quorum, err := b.cluster.Quorum(ctx)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	// Entries count from 1, so the index of the last is also the offset after it.
	state := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: leader, LeaderEpoch: int32(quorum.Term), HighWatermark: int64(quorum.Committed)}
	for _, replica := range quorum.Replicas {
		described := kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: replica.Node, LogEndOffset: int64(replica.Synced), LastFetchTimestamp: replica.HeardMs, LastCaughtUpTimestamp: replica.CaughtUpMs,
		}
		if replica.Synced == 0 {
			described.LogEndOffset = -1
		}
		if replica.Votes {
			state.CurrentVoters = append(state.CurrentVoters, described)
		} else {
			state.Observers = append(state.Observers, described)
		}
	}
	response.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{state}}}
	for _, node := range b.cluster.Image().Nodes() {
		response.Nodes = append(response.Nodes, kmsg.DescribeQuorumResponseNode{
			NodeID: node.ID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: "PLAINTEXT", Host: node.Host, Port: uint16(node.Port)}},
		})
	}
	return response
}

func unknownQuorums(requested []kmsg.DescribeQuorumRequestTopic) (topics []kmsg.DescribeQuorumResponseTopic) {
	for _, r := range requested {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: r.Topic}
		for _, p := range r.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code, ErrorMessage: &kerr.UnknownTopicOrPartition.Description,
			})
		}
		topics = append(topics, topic)
	}
	return topics
}
