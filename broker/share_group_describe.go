package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/share"
	"splav/protocol"
)

func (b *Broker) shareGroupDescribe(ctx context.Context, client protocol.Client, request *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	response := kmsg.NewPtrShareGroupDescribeResponse()
	refuse := func(id string, err error) {
		refused := kmsg.NewShareGroupDescribeResponseGroup()
		refused.GroupID, refused.ErrorCode, refused.ErrorMessage = id, protocol.ErrorCode(err), protocol.ErrorMessage(err)
		response.Groups = append(response.Groups, refused)
	}
	ids := b.permitted(client, groupDescribe, distinct(request.GroupIDs), refuse)
	descriptions, errs := b.describeShares(ctx, ids)
	for i, id := range ids {
		if errs[i] == nil && !b.maySeeSubscriptions(client, descriptions[i].Members) {
			errs[i] = fmt.Errorf("%w: the group reads topics that %s may not describe", kerr.TopicAuthorizationFailed, client.Principal)
		}
		if errs[i] != nil {
			refuse(id, errs[i])
			continue
		}
		described := describedShareGroup(id, descriptions[i])
		if request.IncludeAuthorizedOperations {
			described.AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeGroup, id)
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}

func (b *Broker) maySeeSubscriptions(client protocol.Client, members []share.MemberDescription) bool {
	for _, member := range members {
		for _, topic := range member.Subscription {
			if !b.allows(client, topicDescribe, topic) {
				return false
			}
		}
	}
	return true
}

func describedShareGroup(id string, description share.Description) kmsg.ShareGroupDescribeResponseGroup {
	described := kmsg.NewShareGroupDescribeResponseGroup()
	described.GroupID, described.GroupState, described.Assignor = id, string(description.State), share.Assignor
	described.GroupEpoch, described.AssignmentEpoch = description.Epoch, description.Epoch
	indexes := map[int32][]int32{} // by their number, since every member has them all
	for _, m := range description.Members {
		member := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: m.ID, MemberEpoch: m.Epoch, ClientID: m.ClientID, ClientHost: m.ClientHost, SubscribedTopicNames: m.Subscription,
		}
		if m.Rack != "" {
			member.RackID = &m.Rack
		}
		for _, topic := range m.Assignment {
			if indexes[topic.Partitions] == nil {
				indexes[topic.Partitions] = indexesBelow(topic.Partitions)
			}
			member.Assignment.TopicPartitions = append(member.Assignment.TopicPartitions,
				kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{TopicID: topic.ID, Topic: topic.Name, Partitions: indexes[topic.Partitions]})
		}
		described.Members = append(described.Members, member)
	}
	return described
}
