package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/protocol"
	"splav/txn"
)

func (b *Broker) addOffsetsToTxn(ctx context.Context, client protocol.Client, request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	var offsets txn.Partition
	err := cmp.Or(b.authorize(client, transactionWrite, request.TransactionalID), b.authorize(client, groupRead, request.Group))
	if err == nil {
		offsets, err = b.offsetsPartition(ctx, request.Group)
	}
	if err == nil {
		producer := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
		_, err = b.transactions.Add(ctx, request.TransactionalID, producer, []txn.Partition{offsets})
	}
	response := kmsg.NewPtrAddOffsetsToTxnResponse()
	response.ErrorCode = fencingCode(err, request.Version >= 2)
	return response
}

// offsetsPartition is where a group's offsets are. The producer may be the first to need the topic.
func (b *Broker) offsetsPartition(ctx context.Context, group string) (txn.Partition, error) {
	topic, err := b.coordinatorTopic(ctx, groupCoordinator)
	if err != nil {
		return txn.Partition{}, err
	}
	return transactionPartition(topic, coordinator.PartitionOf(group, int32(len(topic.Partitions))))
}
