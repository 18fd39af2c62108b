package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/txn"
)

func (b *Broker) endTxn(ctx context.Context, client protocol.Client, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	next, err := txn.NoProducer, b.authorize(client, transactionWrite, request.TransactionalID)
	if err == nil {
		next, err = b.transactions.End(ctx, request.TransactionalID, txn.EndRequest{
			Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, Commit: request.Commit, Version2: request.Version >= 5,
		})
	}
	if err != nil {
		next = txn.NoProducer
	}
	response := kmsg.NewPtrEndTxnResponse()
	response.ErrorCode, response.ProducerID, response.ProducerEpoch = fencingCode(err, request.Version >= 2), next.ID, next.Epoch
	return response
}
