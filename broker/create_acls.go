package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

func (b *Broker) createACLs(ctx context.Context, client protocol.Client, request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	acls := make([]auth.ACL, len(request.Creations))
	for i, c := range request.Creations {
		acls[i] = auth.ACL{
			Resource: c.ResourceType, Pattern: c.ResourcePatternType, Name: c.ResourceName,
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		}
	}
	refusal := b.authorizeCluster(client, clusterAlter)
	errs := slices.Repeat([]error{refusal}, len(acls))
	if refusal == nil {
		errs = b.authorizer.CreateACLs(ctx, acls)
	}
	response := kmsg.NewPtrCreateACLsResponse()
	for i, err := range errs {
		if err == nil {
			b.logger.Info("created an ACL", "by", client.Principal, "acl", acls[i])
		}
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err)})
	}
	return response
}
