package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/classic"
	"splav/protocol"
)

func (b *Broker) leaveGroup(ctx context.Context, client protocol.Client, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	var departures []classic.Departure
	if request.Version < 3 {
		departures = append(departures, classic.Departure{MemberID: request.MemberID})
	}
	for _, member := range request.Members {
		departures = append(departures, classic.Departure{MemberID: member.MemberID, InstanceID: member.InstanceID, Reason: textOrEmpty(member.Reason)})
	}
	response := kmsg.NewPtrLeaveGroupResponse()
	if response.ErrorCode = protocol.ErrorCode(b.authorize(client, groupRead, request.Group)); response.ErrorCode != 0 {
		return response
	}
	switch err := b.groups.Leave(ctx, request.Group, departures); {
	case err != nil:
		response.ErrorCode = protocol.ErrorCode(err)
	case request.Version < 3:
		response.ErrorCode = protocol.ErrorCode(departures[0].Err)
	default:
		for _, departure := range departures {
			response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{
				MemberID: departure.MemberID, InstanceID: departure.InstanceID, ErrorCode: protocol.ErrorCode(departure.Err),
			})
		}
	}
	return response
}
