package broker

import (
	"context"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// Serve accepts clients until Close, and then returns nil. It closes the listener.
func (b *Broker) Serve(listener protocol.Listener) error {
	listener.Readdress = func(response kmsg.Response) { b.readdress(listener.Name, response) }
	return b.server.Serve(listener)
}

func (b *Broker) connectionRoutes() []route {
	return []route{
		handle(kmsg.SASLHandshake, versions{0, 1}, saslHandshake, nothing),
		handle(kmsg.SASLAuthenticate, versions{0, 2}, saslAuthenticate, nothing),
		handle(kmsg.DescribeClientQuotas, versions{0, 1}, b.describeClientQuotas, clusterDescribeConfigs),
		handle(kmsg.AlterClientQuotas, versions{0, 1}, b.alterClientQuotas, clusterAlterConfigs),
	}
}

// saslHandshake is reached only on a listener without SASL. Package protocol serves real logins.
func saslHandshake(context.Context, protocol.Client, *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	return &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
}

func saslAuthenticate(context.Context, protocol.Client, *kmsg.SASLAuthenticateRequest) *kmsg.SASLAuthenticateResponse {
	return &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.IllegalSaslState.Code, ErrorMessage: new("no login is under way")}
}

func (b *Broker) maxConnectionsFrom(host string) int {
	address, _ := netip.ParseAddr(host)
	if limit, own := b.settings.Security.MaxConnectionsByIP[address]; own {
		return limit
	}
	return b.settings.Security.MaxConnectionsPerIP
}

// readdress gives each node in a reply its address for the client's listener, so
// that handlers need not know of listeners. A node without that listener is left out.
func (b *Broker) readdress(listener string, response kmsg.Response) {
	missing := func(id int32, host *string, port *int32) bool {
		node, _ := b.cluster.Image().Node(id)
		for _, endpoint := range node.Endpoints {
			if endpoint.Listener == listener {
				*host, *port = endpoint.Host, endpoint.Port
				return false
			}
		}
		return len(node.Endpoints) > 0
	}
	switch r := response.(type) {
	case *kmsg.ProduceResponse:
		dropIf(&r.Brokers, func(n *kmsg.ProduceResponseBroker) bool { return missing(n.NodeID, &n.Host, &n.Port) })
	case *kmsg.FetchResponse:
		dropIf(&r.Brokers, func(n *kmsg.FetchResponseBroker) bool { return missing(n.NodeID, &n.Host, &n.Port) })
	case *kmsg.ShareFetchResponse:
		dropIf(&r.NodeEndpoints, func(n *kmsg.ShareFetchResponseNodeEndpoint) bool { return missing(n.NodeID, &n.Host, &n.Port) })
	case *kmsg.ShareAcknowledgeResponse:
		dropIf(&r.NodeEndpoints, func(n *kmsg.ShareAcknowledgeResponseNodeEndpoint) bool { return missing(n.NodeID, &n.Host, &n.Port) })
	case *kmsg.DescribeClusterResponse:
		dropIf(&r.Brokers, func(n *kmsg.DescribeClusterResponseBroker) bool { return missing(n.NodeID, &n.Host, &n.Port) })
	case *kmsg.DescribeQuorumResponse:
		dropIf(&r.Nodes, func(n *kmsg.DescribeQuorumResponseNode) bool {
			told := &n.Listeners[0]
			port := int32(told.Port)
			gone := missing(n.NodeID, &told.Host, &port)
			told.Name, told.Port = listener, uint16(port)
			return gone
		})
	case *kmsg.MetadataResponse:
		if dropIf(&r.Brokers, func(n *kmsg.MetadataResponseBroker) bool { return missing(n.NodeID, &n.Host, &n.Port) }) {
			b.disownUnreachable(r)
		}
	case *kmsg.FindCoordinatorResponse:
		if r.Host != "" && missing(r.NodeID, &r.Host, &r.Port) {
			r.ErrorCode, r.NodeID, r.Host, r.Port = kerr.CoordinatorNotAvailable.Code, -1, "", -1
		}
		for i := range r.Coordinators {
			if c := &r.Coordinators[i]; missing(c.NodeID, &c.Host, &c.Port) {
				c.ErrorCode, c.NodeID, c.Host, c.Port = kerr.CoordinatorNotAvailable.Code, -1, "", -1
			}
		}
	}
}

// dropIf is slices.DeleteFunc with a test that may also change the item.
func dropIf[T any](items *[]T, drop func(*T) bool) (dropped bool) {
	for i := len(*items) - 1; i >= 0; i-- {
		if drop(&(*items)[i]) {
			*items, dropped = slices.Delete(*items, i, i+1), true
		}
	}
	return dropped
}

func (b *Broker) disownUnreachable(r *kmsg.MetadataResponse) {
	listed := map[int32]bool{}
	for _, node := range r.Brokers {
		listed[node.NodeID] = true
	}
	if !listed[r.ControllerID] {
		r.ControllerID = b.cluster.Self()
	}
	for _, topic := range r.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.Leader >= 0 && !listed[p.Leader] {
				p.Leader, p.ErrorCode = -1, kerr.ListenerNotFound.Code
			}
		}
	}
}
