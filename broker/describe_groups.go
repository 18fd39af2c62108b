package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) describeGroups(ctx context.Context, client protocol.Client, request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	response := kmsg.NewPtrDescribeGroupsResponse()
	ids := b.permitted(client, groupDescribe, distinct(request.Groups), func(id string, err error) {
		refused := kmsg.NewDescribeGroupsResponseGroup()
		refused.Group, refused.ErrorCode, refused.ErrorMessage = id, protocol.ErrorCode(err), protocol.ErrorMessage(err)
		response.Groups = append(response.Groups, refused)
	})
	descriptions, errs := b.groups.Describe(ctx, ids)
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
			described.AuthorizedOperations = b.operations(client, kmsg.ACLResourceTypeGroup, id)
		}
		response.Groups = append(response.Groups, described)
	}
	return response
}
