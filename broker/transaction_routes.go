package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
	"splav/txn"
)

func (b *Broker) transactionRoutes() []protocol.Route {
	return []protocol.Route{
		handle(kmsg.AddPartitionsToTxn, versions{0, 5}, b.addPartitionsToTxn),
		handle(kmsg.AddOffsetsToTxn, versions{0, 4}, b.addOffsetsToTxn),
		handle(kmsg.EndTxn, versions{0, 5}, b.endTxn),
		handle(kmsg.WriteTxnMarkers, versions{1, 2}, b.writeTxnMarkers),
		handle(kmsg.TxnOffsetCommit, versions{0, 6}, b.txnOffsetCommit),
		handle(kmsg.DescribeProducers, versions{0, 0}, b.describeProducers),
		handle(kmsg.DescribeTransactions, versions{0, 0}, b.describeTransactions),
		handle(kmsg.ListTransactions, versions{0, 2}, b.listTransactions),
	}
}

// fencingCode is err's code for a client that may not know PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return protocol.ErrorCode(err)
}

// transactionPartition names a partition of a topic, which may be nil, or refuses it.
func transactionPartition(topic *cluster.Topic, index int32) (txn.Partition, error) {
	if topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
		return txn.Partition{}, kerr.UnknownTopicOrPartition
	}
	return txn.Partition{ID: partition.ID{Topic: topic.ID, Index: index}, TopicName: topic.Name}, nil
}
