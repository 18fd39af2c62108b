package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/consumer"
	"splav/protocol"
)

// The member types of ConsumerGroupDescribe.
const (
	classicMember  = 0
	consumerMember = 1
)

func (b *Broker) consumerGroupDescribe(ctx context.Context, client protocol.Client, request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	response := kmsg.NewPtrConsumerGroupDescribeResponse()
	ids := b.permitted(client, groupDescribe, distinct(request.Groups), func(id string, err error) {
		refused := kmsg.NewConsumerGroupDescribeResponseGroup()
		refused.Group, refused.ErrorCode, refused.ErrorMessage = id, protocol.ErrorCode(err), protocol.ErrorMessage(err)
		response.Groups = append(response.Groups, refused)
	})
	descriptions, errs := b.groups.DescribeConsumers(ctx, ids)
	for i, id := range ids {
		if errs[i] == nil && !b.maySeeAssignments(client, descriptions[i].Members) {
			errs[i] = fmt.Errorf("%w: the group reads topics that %s may not describe", kerr.TopicAuthorizationFailed, client.Principal)
		}
		described := kmsg.NewConsumerGroupDescribeResponseGroup()
		described.Group, described.ErrorCode, described.ErrorMessage = id, protocol.ErrorCode(errs[i]), protocol.ErrorMessage(errs[i])
		if description := descriptions[i]; errs[i] == nil {
			described.State, described.AssignorName = string(description.State), description.Assignor
			described.Epoch, described.AssignmentEpoch = description.Epoch, description.AssignmentEpoch
			for _, member := range description.Members {
				described.Members = append(described.Members, describedConsumer(member))
			}
			if request.IncludeAuthorizedOperations {
				described.AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeGroup, id)
			}
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func (b *Broker) maySeeAssignments(client protocol.Client, members []consumer.MemberDescription) bool {
	hidden := func(topic consumer.TopicPartitions) bool { return !b.allows(client, topicDescribe, topic.Name) }
	return !slices.ContainsFunc(members, func(m consumer.MemberDescription) bool {
		return slices.ContainsFunc(m.Assignment, hidden) || slices.ContainsFunc(m.Target, hidden)
	})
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
