package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// groupOperations is all that can be done to a group, as Kafka's bit set.
const groupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

func (b *Broker) describeGroups(ctx context.Context, _ protocol.Client, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	ids := distinct(request.Groups)
	descriptions, errs := b.groups.Describe(ctx, ids)
	response := kmsg.NewPtrDescribeGroupsResponse()
	for i, id := range ids {
		described, err := kmsg.NewDescribeGroupsResponseGroup(), errs[i]
		described.Group = id
		if err == nil {
			description := descriptions[i]
			described.State, described.ProtocolType, described.Protocol = string(description.State), description.ProtocolType, description.Protocol
			for _, member := range description.Members {
				described.Members = append(described.Members, kmsg.DescribeGroupsResponseGroupMember{
					MemberID:         member.MemberID,
					InstanceID:       member.InstanceID,
					ClientID:         member.ClientID,
					ClientHost:       member.ClientHost,
					ProtocolMetadata: member.Metadata,
					MemberAssignment: member.Assignment,
				})
			}
		} else if errors.Is(err, kerr.GroupIDNotFound) {
			if described.State = "Dead"; request.Version < 6 {
				err = nil
			}
		}
		described.ErrorCode, described.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		if err == nil && request.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}
