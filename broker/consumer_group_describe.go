package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/consumer"
	"splav/protocol"
)

// The member types of ConsumerGroupDescribe.
const (
	classicMember  = 0
	consumerMember = 1
)

func (b *Broker) consumerGroupDescribe(ctx context.Context, _ protocol.Client, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	ids := distinct(request.Groups)
	descriptions, errs := b.groups.DescribeConsumers(ctx, ids)
	response := kmsg.NewPtrConsumerGroupDescribeResponse()
	for i, id := range ids {
		described := kmsg.NewConsumerGroupDescribeResponseGroup()
		described.Group, described.ErrorCode, described.ErrorMessage = id, protocol.ErrorCode(errs[i]), protocol.ErrorMessage(errs[i])
		if description := descriptions[i]; errs[i] == nil {
			described.State, described.AssignorName = string(description.State), description.Assignor
			described.Epoch, described.AssignmentEpoch = description.Epoch, description.AssignmentEpoch
			for _, member := range description.Members {
				described.Members = append(described.Members, describedConsumer(member))
			}
			if request.IncludeAuthorizedOperations {
				described.AuthorizedOperations = groupOperations
			}
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func describedConsumer(member consumer.MemberDescription) kmsg.ConsumerGroupDescribeResponseGroupMember {
	described := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID:             member.ID,
		InstanceID:           member.InstanceID,
		RackID:               member.Rack,
		MemberEpoch:          member.Epoch,
		ClientID:             member.ClientID,
		ClientHost:           member.ClientHost,
		SubscribedTopics:     member.Topics,
		SubscribedTopicRegex: &member.Regex,
		Assignment:           describedAssignment(member.Assignment),
		TargetAssignment:     describedAssignment(member.Target),
		MemberType:           consumerMember,
	}
	if member.Classic {
		described.MemberType = classicMember
	}
	return described
}

func describedAssignment(topics []consumer.TopicPartitions) (assignment kmsg.Assignment) {
	for _, topic := range topics {
		assignment.TopicPartitions = append(assignment.TopicPartitions,
			kmsg.AssignmentTopicPartition{TopicID: topic.ID, Topic: topic.Name, Partitions: topic.Partitions})
	}
	return assignment
}
