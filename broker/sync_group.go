package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/classic"
	"splav/protocol"
)

func (b *Broker) syncGroup(ctx context.Context, client protocol.Client, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	sync := classic.SyncRequest{
		Caller:       classic.Caller{MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation},
		ProtocolType: request.ProtocolType,
		Protocol:     request.Protocol,
	}
	response := kmsg.NewPtrSyncGroupResponse()
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		response.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return response
	}
	if response.ErrorCode = protocol.ErrorCode(b.authorize(client, groupRead, request.Group)); response.ErrorCode != 0 {
		return response
	}
	for _, given := range request.GroupAssignment {
		sync.Assignments = append(sync.Assignments, classic.Assignment{MemberID: given.MemberID, Data: given.MemberAssignment})
	}
	result := b.groups.Sync(ctx, request.Group, &sync)
	if response.ErrorCode = protocol.ErrorCode(result.Err); result.Err == nil {
		response.ProtocolType, response.Protocol, response.MemberAssignment = &result.ProtocolType, &result.Protocol, result.Assignment
	}
	return response
}
