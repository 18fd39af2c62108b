package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/txn"
)

func (b *Broker) initProducerID(ctx context.Context, client protocol.Client, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	granted, err := b.grantProducer(ctx, client, request)
	if err != nil {
		granted = txn.NoProducer
	}
	response := kmsg.NewPtrInitProducerIDResponse()
	response.ErrorCode, response.ProducerID, response.ProducerEpoch = fencingCode(err, request.Version >= 4), granted.ID, granted.Epoch
	return response
}

func (b *Broker) grantProducer(ctx context.Context, client protocol.Client, request *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	if err := b.authorizeProducer(client, request.TransactionalID); err != nil {
		return txn.NoProducer, err
	}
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

// authorizeProducer lets anyone who can write to some topic be idempotent.
func (b *Broker) authorizeProducer(client protocol.Client, transactionalID *string) error {
	switch {
	case transactionalID != nil:
		return b.authorize(client, transactionWrite, *transactionalID)
	case b.authorizer.AllowsAny(callerOf(client), topicWrite.operation, topicWrite.resource):
		return nil
	}
	return b.authorizeCluster(client, clusterIdempotentWrite)
}
