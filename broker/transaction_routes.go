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

func (b *Broker) transactionRoutes() []route {
	return []route{
		handle(kmsg.AddPartitionsToTxn, versions{0, 5}, b.addPartitionsToTxn, transactionWrite, topicWrite, clusterAction),
		handle(kmsg.AddOffsetsToTxn, versions{0, 4}, b.addOffsetsToTxn, transactionWrite, groupRead),
		handle(kmsg.EndTxn, versions{0, 5}, b.endTxn, transactionWrite),
		handle(kmsg.WriteTxnMarkers, versions{1, 2}, b.writeTxnMarkers, clusterAlter, clusterAction),
		handle(kmsg.TxnOffsetCommit, versions{0, 6}, b.txnOffsetCommit, transactionWrite, groupRead, topicRead),
		handle(kmsg.DescribeProducers, versions{0, 0}, b.describeProducers, topicRead),
		handle(kmsg.DescribeTransactions, versions{0, 0}, b.describeTransactions, transactionDescribe, topicDescribe),
		handle(kmsg.ListTransactions, versions{0, 2}, b.listTransactions, transactionDescribe),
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
