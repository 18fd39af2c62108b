package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

func (b *Broker) describeACLs(_ context.Context, client protocol.Client, request *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	var acls []auth.ACL
	err := b.authorizeCluster(client, clusterDescribe)
	if err == nil {
		acls, err = b.authorizer.ACLs(auth.Filter{
			Resource: request.ResourceType, Pattern: request.ResourcePatternType, Name: request.ResourceName,
			Principal: request.Principal, Host: request.Host, Operation: request.Operation, Permission: request.PermissionType,
		})
	}
	response := kmsg.NewPtrDescribeACLsResponse()
	response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
	position := map[auth.ACL]int{}
	for _, acl := range acls {
		pattern := auth.ACL{Resource: acl.Resource, Pattern: acl.Pattern, Name: acl.Name}
		if _, listed := position[pattern]; !listed {
			position[pattern] = len(response.Resources)
			response.Resources = append(response.Resources,
				kmsg.DescribeACLsResponseResource{ResourceType: acl.Resource, ResourcePatternType: acl.Pattern, ResourceName: acl.Name})
		}
		resource := &response.Resources[position[pattern]]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	return response
}
