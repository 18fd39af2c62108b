package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

func (b *Broker) deleteACLs(ctx context.Context, client protocol.Client, request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	filters := make([]auth.Filter, len(request.Filters))
	for i, f := range request.Filters {
		filters[i] = auth.Filter{
			Resource: f.ResourceType, Pattern: f.ResourcePatternType, Name: f.ResourceName,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		}
	}
	refusal := b.authorizeCluster(client, clusterAlter)
	deletions := slices.Repeat([]auth.Deletion{{Err: refusal}}, len(filters))
	if refusal == nil {
		deletions = b.authorizer.DeleteACLs(ctx, filters)
	}
	response := kmsg.NewPtrDeleteACLsResponse()
	for _, deletion := range deletions {
		result := kmsg.DeleteACLsResponseResult{ErrorCode: protocol.ErrorCode(deletion.Err), ErrorMessage: protocol.ErrorMessage(deletion.Err)}
		for _, acl := range deletion.ACLs {
			b.logger.Info("deleted an ACL", "by", client.Principal, "acl", acl)
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: acl.Name,
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
		response.Results = append(response.Results, result)
	}
	return response
}
