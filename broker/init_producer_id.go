package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) initProducerID(ctx context.Context, _ protocol.Client, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := kmsg.NewPtrInitProducerIDResponse()
	id, err := b.newProducerID(ctx, request)
	if err != nil {
		response.ErrorCode, response.ProducerID, response.ProducerEpoch = protocol.ErrorCode(err), protocol.NoProducer, -1
		return response
	}
	response.ProducerID, response.ProducerEpoch = id, 0
	return response
}

// newProducerID gives a new id even to a producer that has one, as Kafka does
// outside transactions.
func (b *Broker) newProducerID(ctx context.Context, request *kmsg.InitProducerIDRequest) (int64, error) {
	switch {
	case (request.ProducerID == protocol.NoProducer) != (request.ProducerEpoch == -1):
		return 0, kerr.InvalidRequest
	case request.TransactionalID != nil && *request.TransactionalID == "":
		return 0, kerr.InvalidRequest
	case request.TransactionalID != nil:
		// The reply has no room for a message. This code names the transactional
		// id as the cause, and clients give up on it instead of retrying.
		return 0, kerr.TransactionalIDAuthorizationFailed
	}
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	return b.cluster.NextProducerID(ctx)
}
