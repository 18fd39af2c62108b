package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) shareAcknowledge(ctx context.Context, client protocol.Client, request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	var x *shareExchange
	var err error
	if request.ShareSessionEpoch == openingEpoch {
		err = fmt.Errorf("%w: only a ShareFetch opens a session", kerr.InvalidShareSessionEpoch)
	} else {
		x, err = b.beginShare(client, request.GroupID, request.MemberID, request.ShareSessionEpoch)
	}
	response := kmsg.NewPtrShareAcknowledgeResponse()
	if response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err != nil {
		return response
	}

	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			acknowledge(ctx, x, sharePartition{topic.TopicID, p.Partition}, p.AcknowledgementBatches, request.IsRenewAck)
		}
	}
	if request.ShareSessionEpoch == closingEpoch {
		x.session.end(false)
	}
	x.awaitCommits(ctx)

	response.AcquisitionLockTimeoutMillis = x.lockMillis()
	var leaders []cluster.Node
	for _, answers := range x.byTopic() {
		topic := kmsg.ShareAcknowledgeResponseTopic{TopicID: answers[0].topic}
		for _, answer := range answers {
			p := kmsg.ShareAcknowledgeResponseTopicPartition{
				Partition: answer.index, ErrorCode: protocol.ErrorCode(answer.acknowledgeErr), ErrorMessage: protocol.ErrorMessage(answer.acknowledgeErr),
			}
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = x.leaderHint(answer, &leaders)
			topic.Partitions = append(topic.Partitions, p)
		}
		response.Topics = append(response.Topics, topic)
	}
	for _, node := range leaders {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: node.ID, Host: node.Host, Port: node.Port})
	}
	return response
}
