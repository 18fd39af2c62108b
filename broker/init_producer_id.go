package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/txn"
)

func (b *Broker) initProducerID(ctx context.Context, _ protocol.Client, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	granted, err := b.grantProducer(ctx, request)
	if err != nil {
		granted = txn.NoProducer
	}
	response := kmsg.NewPtrInitProducerIDResponse()
	response.ErrorCode, response.ProducerID, response.ProducerEpoch = fencingCode(err, request.Version >= 4), granted.ID, granted.Epoch
	return response
}

func (b *Broker) grantProducer(ctx context.Context, request *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	held := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	if (held.ID == txn.NoProducer.ID) != (held.Epoch == txn.NoProducer.Epoch) {
		return txn.NoProducer, kerr.InvalidRequest
	}
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	if request.TransactionalID != nil {
		return b.transactions.Init(ctx, *request.TransactionalID, time.Duration(request.TransactionTimeoutMillis)*time.Millisecond, held)
	}
	// Outside transactions, as in Kafka, even a producer that has an id gets a new one.
	id, err := b.cluster.NextProducerID(ctx)
	return txn.Producer{ID: id}, err
}
