package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/share"
	"splav/protocol"
)

func (b *Broker) shareGroupHeartbeat(ctx context.Context, client protocol.Client, request *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	err := b.authorize(client, groupRead, request.GroupID)
	for _, topic := range request.SubscribedTopicNames {
		err = cmp.Or(err, b.authorize(client, topicDescribe, topic))
	}
	var result share.HeartbeatResult
	if err == nil {
		result, err = b.groups.ShareHeartbeat(ctx, request.GroupID, &share.HeartbeatRequest{
			MemberID: request.MemberID, Epoch: request.MemberEpoch, Rack: request.RackID,
			ClientID: client.ID, ClientHost: memberHost(client), Topics: request.SubscribedTopicNames,
		})
	}

	response := kmsg.NewPtrShareGroupHeartbeatResponse()
	if response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err != nil {
		return response
	}
	response.MemberID, response.MemberEpoch, response.HeartbeatIntervalMillis = &request.MemberID, result.Epoch, int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		response.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{}
	}
	for _, topic := range result.Assignment {
		response.Assignment.TopicPartitions = append(response.Assignment.TopicPartitions,
			kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: topic.ID, Partitions: indexesBelow(topic.Partitions)})
	}
	return response
}

func indexesBelow(count int32) []int32 {
	indexes := make([]int32, count)
	for i := range count {
		indexes[i] = i
	}
	return indexes
}
