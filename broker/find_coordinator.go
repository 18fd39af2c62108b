package broker

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/coordinator"
	"splav/protocol"
)

// The kinds of key that FindCoordinator takes.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func (b *Broker) findCoordinator(ctx context.Context, client protocol.Client, request *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	response := kmsg.NewPtrFindCoordinatorResponse()
	topic := sync.OnceValues(func() (*cluster.Topic, error) { return b.coordinatorTopic(ctx, request.CoordinatorType) })
	locate := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		var node cluster.Node
		var found *cluster.Topic
		err := b.authorizeCoordinator(client, request.CoordinatorType, key)
		if err == nil {
			found, err = topic()
		}
		if err == nil {
			node, err = b.coordinatorNode(found, key)
		}
		if err != nil {
			return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err)}
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: node.ID, Host: node.Host, Port: node.Port}
	}
	if request.Version < 4 {
		only := locate(request.CoordinatorKey)
		response.ErrorCode, response.ErrorMessage = only.ErrorCode, only.ErrorMessage
		response.NodeID, response.Host, response.Port = only.NodeID, only.Host, only.Port
		return response
	}
	for _, key := range distinct(request.CoordinatorKeys) {
		response.Coordinators = append(response.Coordinators, locate(key))
	}
	return response
}

func (b *Broker) authorizeCoordinator(client protocol.Client, kind int8, key string) error {
	switch kind {
	case groupCoordinator:
		return b.authorize(client, groupDescribe, key)
	case transactionCoordinator:
		return b.authorize(client, transactionDescribe, key)
	}
	return b.authorizeCluster(client, clusterAction) // only Kafka's brokers look for other kinds
}

func (b *Broker) coordinatorTopic(ctx context.Context, kind int8) (*cluster.Topic, error) {
	var name string
	switch kind {
	case groupCoordinator:
		name = cluster.OffsetsTopic
	case transactionCoordinator:
		name = cluster.TransactionsTopic
	default:
		return nil, fmt.Errorf("%w: this server has no coordinators of type %d", kerr.InvalidRequest, kind)
	}
	topic, err := b.cluster.EnsureInternalTopic(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot create %s: %s", kerr.CoordinatorNotAvailable, name, *protocol.ErrorMessage(err))
	}
	return topic, nil
}

func (b *Broker) coordinatorNode(topic *cluster.Topic, key string) (cluster.Node, error) {
	index := coordinator.PartitionOf(key, int32(len(topic.Partitions)))
	node, ok := b.cluster.Image().Node(b.cluster.Leadership(topic.Partitions[index]).Leader)
	if !ok {
		return node, fmt.Errorf("%w: partition %d of %s has no leader", kerr.CoordinatorNotAvailable, index, topic.Name)
	}
	return node, nil
}
