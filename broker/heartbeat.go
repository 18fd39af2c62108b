package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group/classic"
	"splav/protocol"
)

func (b *Broker) heartbeat(ctx context.Context, client protocol.Client, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	caller := classic.Caller{MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation}
	response := kmsg.NewPtrHeartbeatResponse()
	if response.ErrorCode = protocol.ErrorCode(b.authorize(client, groupRead, request.Group)); response.ErrorCode != 0 {
		return response
	}
	// As in Kafka, a load is no error here: clients would rejoin, and sessions start anew after it anyway.
	if err := b.groups.Heartbeat(ctx, request.Group, caller); !errors.Is(err, kerr.CoordinatorLoadInProgress) {
		response.ErrorCode = protocol.ErrorCode(err)
	}
	return response
}
