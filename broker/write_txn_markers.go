package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/partition"
	"splav/protocol"
	"splav/txn"
)

// writeTxnMarkers serves operators. Coordinators send their markers over the peer network.
func (b *Broker) writeTxnMarkers(ctx context.Context, client protocol.Client, request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	var refusal error
	if !b.allows(client, clusterAction, auth.ClusterName) {
		refusal = b.authorizeCluster(client, clusterAlter)
	}
	for _, sent := range request.Markers {
		response.Markers = append(response.Markers, b.writeMarker(ctx, sent, refusal))
	}
	return response
}

func (b *Broker) writeMarker(ctx context.Context, sent kmsg.WriteTxnMarkersRequestMarker, refusal error) kmsg.WriteTxnMarkersResponseMarker {
	var partitions []txn.Partition
	image := b.cluster.Image()
	for _, named := range sent.Topics {
		for _, index := range named.Partitions {
			to, _ := transactionPartition(image.Topic(named.Topic), index) // Mark refuses the zero Partition as unknown
			partitions = append(partitions, to)
		}
	}
	errs := slices.Repeat([]error{refusal}, len(partitions))
	if refusal == nil {
		errs = b.transactions.Mark(ctx, partition.Marker{
			ProducerID: sent.ProducerID, ProducerEpoch: sent.ProducerEpoch, Commit: sent.Committed,
			Bumped: sent.TransactionVersion >= 2, Stamp: partition.Stamp{CoordinatorEpoch: sent.CoordinatorEpoch},
		}, partitions)
	}

	written := kmsg.WriteTxnMarkersResponseMarker{ProducerID: sent.ProducerID}
	for _, named := range sent.Topics {
		topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: named.Topic}
		for _, index := range named.Partitions {
			answer := kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: protocol.ErrorCode(errs[0])}
			topic.Partitions, errs = append(topic.Partitions, answer), errs[1:]
		}
		written.Topics = append(written.Topics, topic)
	}
	return written
}
