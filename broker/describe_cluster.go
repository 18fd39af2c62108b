package broker

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/cluster"
	"splav/protocol"
)

const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

func (b *Broker) describeCluster(_ context.Context, client protocol.Client, request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if err := checkEndpointType(request.EndpointType); err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	response.ClusterID = b.cluster.ID()
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = b.clusterOperations(client)
	}
	reachable, controller := b.brokersAndController()
	response.ControllerID = controller
	for _, node := range b.cluster.Image().Nodes() {
		if fenced := !lists(reachable, node.ID); !fenced || request.IncludeFencedBrokers {
			response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: rackOf(node), IsFenced: fenced,
			})
		}
	}
	return response
}

// clusterOperations are none, as in Kafka, for a client that may not describe the cluster.
func (b *Broker) clusterOperations(client protocol.Client) int32 {
	if !b.allows(client, clusterDescribe, auth.ClusterName) {
		return 0
	}
	return b.operations(client, kmsg.ACLResourceTypeCluster, auth.ClusterName)
}

func checkEndpointType(endpointType int8) error {
	switch endpointType {
	case brokerEndpoint:
		return nil
	case controllerEndpoint:
		return fmt.Errorf("%w: this is a broker's endpoint, and there are no separate controllers", kerr.MismatchedEndpointType)
	default:
		return fmt.Errorf("%w: endpoint type %d is unknown", kerr.UnsupportedEndpointType, endpointType)
	}
}

// brokersAndController returns the reachable nodes, and one of them for admin
// requests. Any node will do for those.
func (b *Broker) brokersAndController() ([]cluster.Node, int32) {
	brokers := b.cluster.Brokers()
	if controller := b.cluster.Controller(); lists(brokers, controller) {
		return brokers, controller
	}
	return brokers, b.cluster.Self()
}

func lists(nodes []cluster.Node, id int32) bool {
	return slices.ContainsFunc(nodes, func(node cluster.Node) bool { return node.ID == id })
}
