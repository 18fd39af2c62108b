package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) deleteGroups(ctx context.Context, _ protocol.Client, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	ids := distinct(request.Groups)
	response := kmsg.NewPtrDeleteGroupsResponse()
	for i, err := range b.groups.Delete(ctx, ids) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{
			Group: ids[i], ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	return response
}
