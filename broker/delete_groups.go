package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) deleteGroups(ctx context.Context, client protocol.Client, request *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	response := kmsg.NewPtrDeleteGroupsResponse()
	answer := func(id string, err error) {
		response.Groups = append(response.Groups, kmsg.DeleteGroupsResponseGroup{
			Group: id, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
		})
	}
	ids := b.permitted(client, groupDelete, distinct(request.Groups), answer)
	b.deleteGroupsWithProgress(ctx, ids, answer)
	return response
}
