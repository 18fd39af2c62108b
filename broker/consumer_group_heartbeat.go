package broker

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/consumer"
	"splav/protocol"
)

func (b *Broker) consumerGroupHeartbeat(ctx context.Context, client protocol.Client, request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	heartbeat := consumer.HeartbeatRequest{
		MemberID:         request.MemberID,
		Epoch:            request.MemberEpoch,
		InstanceID:       request.InstanceID,
		Rack:             request.RackID,
		ClientID:         client.ID,
		ClientHost:       memberHost(client),
		RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		Topics:           request.SubscribedTopicNames,
		Regex:            request.SubscribedTopicRegex,
		Assignor:         request.ServerAssignor,
	}
	if b.authorizer.Enforced() {
		heartbeat.MaySee = func(topic string) bool { return b.allows(client, topicDescribe, topic) }
	}
	if request.Topics != nil {
		heartbeat.Owned = make([]consumer.TopicPartitions, len(request.Topics))
	}
	for i, topic := range request.Topics {
		heartbeat.Owned[i] = consumer.TopicPartitions{ID: topic.TopicID, Partitions: topic.Partitions}
	}
	var result consumer.HeartbeatResult
	err := b.authorize(client, groupRead, request.Group)
	for _, topic := range request.SubscribedTopicNames {
		err = cmp.Or(err, b.authorize(client, topicDescribe, topic))
	}
	if err == nil && request.Version >= 1 && strings.TrimSpace(request.MemberID) == "" {
		err = fmt.Errorf("%w: from version 1 a member chooses its own id", kerr.InvalidRequest)
	}
	if err == nil {
		result, err = b.groups.ConsumerHeartbeat(ctx, request.Group, &heartbeat)
	}

	response := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	if response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err != nil {
		return response
	}
	response.MemberID, response.MemberEpoch, response.HeartbeatIntervalMillis = &result.MemberID, result.Epoch, int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		response.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
	}
	for _, topic := range result.Assignment {
		response.Assignment.Topics = append(response.Assignment.Topics,
			kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic.ID, Partitions: topic.Partitions})
	}
	return response
}
