package broker

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/txn"
)

const firstAddVersionOfBrokers = 4

// addPartitionsToTxn works in the shape of version 4, which Kafka's brokers send for many transactions.
func (b *Broker) addPartitionsToTxn(ctx context.Context, client protocol.Client, request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	if request.Version >= firstAddVersionOfBrokers {
		if response.ErrorCode = protocol.ErrorCode(b.authorizeCluster(client, clusterAction)); response.ErrorCode != 0 {
			return response
		}
		for _, asked := range request.Transactions {
			response.Transactions = append(response.Transactions, b.addPartitions(ctx, client, asked, request.Version))
		}
		return response
	}
	only := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, ProducerEpoch: request.ProducerEpoch}
	for _, topic := range request.Topics {
		only.Topics = append(only.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	for _, topic := range b.addPartitions(ctx, client, only, request.Version).Topics {
		old := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, answer := range topic.Partitions {
			old.Partitions = append(old.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(answer))
		}
		response.Topics = append(response.Topics, old)
	}
	return response
}

// addPartitions takes all of the partitions or none.
func (b *Broker) addPartitions(
	ctx context.Context, client protocol.Client, asked kmsg.AddPartitionsToTxnRequestTransaction, version int16,
) kmsg.AddPartitionsToTxnResponseTransaction {
	var partitions []txn.Partition
	var refusals []error
	var err error
	if version < firstAddVersionOfBrokers {
		err = b.authorize(client, transactionWrite, asked.TransactionalID) // even with no partitions
	}
	image := b.cluster.Image()
	for _, named := range asked.Topics {
		topic := image.Topic(named.Topic)
		var forbidden error
		if version < firstAddVersionOfBrokers {
			forbidden = cmp.Or(b.authorize(client, transactionWrite, asked.TransactionalID), b.authorize(client, topicWrite, named.Topic))
		}
		for _, index := range named.Partitions {
			added, refusal := transactionPartition(topic, index)
			if refusal = cmp.Or(forbidden, refusal); refusal == nil && topic.Internal {
				refusal = kerr.TopicAuthorizationFailed
			}
			if partitions, refusals = append(partitions, added), append(refusals, refusal); refusal != nil {
				err = kerr.OperationNotAttempted
			}
		}
	}
	decide := b.transactions.Add
	if asked.VerifyOnly {
		decide = b.transactions.Verify
	}
	if err == nil {
		_, err = decide(ctx, asked.TransactionalID, txn.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch}, partitions)
	}

	answered := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: asked.TransactionalID}
	for _, named := range asked.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: named.Topic}
		for _, index := range named.Partitions {
			answer := kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: fencingCode(cmp.Or(refusals[0], err), version >= 2)}
			topic.Partitions, refusals = append(topic.Partitions, answer), refusals[1:]
		}
		answered.Topics = append(answered.Topics, topic)
	}
	return answered
}
