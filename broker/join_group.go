package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/classic"
	"splav/protocol"
)

func (b *Broker) joinGroup(ctx context.Context, client protocol.Client, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	join := classic.JoinRequest{
		MemberID:          request.MemberID,
		InstanceID:        request.InstanceID,
		ClientID:          client.ID,
		ClientHost:        memberHost(client),
		SessionTimeout:    time.Duration(request.SessionTimeoutMillis) * time.Millisecond,
		RebalanceTimeout:  time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		ProtocolType:      request.ProtocolType,
		Reason:            textOrEmpty(request.Reason),
		NeedsMemberID:     request.Version >= 4,
		CanSkipAssignment: request.Version >= 9,
	}
	if request.Version == 0 || join.RebalanceTimeout < 0 {
		join.RebalanceTimeout = join.SessionTimeout
	}
	for _, offered := range request.Protocols {
		join.Protocols = append(join.Protocols, classic.Protocol{Name: offered.Name, Metadata: offered.Metadata})
	}
	result := classic.JoinResult{Err: b.authorize(client, groupRead, request.Group)}
	if result.Err == nil {
		result = b.groups.Join(ctx, request.Group, &join)
	}

	response := kmsg.NewPtrJoinGroupResponse()
	response.ErrorCode, response.MemberID = protocol.ErrorCode(result.Err), result.MemberID
	if result.Err != nil {
		response.Generation = -1
		if request.Version < 7 {
			response.Protocol = new("") // not nullable yet
		}
		return response
	}
	response.Generation, response.ProtocolType, response.Protocol = result.Generation, &result.ProtocolType, &result.Protocol
	response.LeaderID, response.SkipAssignment = result.Leader, result.SkipAssignment
	for _, member := range result.Members {
		response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
			MemberID: member.MemberID, InstanceID: member.InstanceID, ProtocolMetadata: member.Metadata,
		})
	}
	return response
}
