package cluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// Drain says whether placement should pass a node over. It moves nothing.
func (c *Cluster) Drain(ctx context.Context, node int32, draining bool) error {
	reply, err := c.ask(ctx, &clusterpb.Request{Drain: &clusterpb.Drain{Node: node, Draining: draining}})
	if err != nil {
		return err
	}
	return errorOf(reply.Outcomes[0])
}

func (p *planner) drain(request *clusterpb.Drain) error {
	node, known := p.image.Node(request.Node)
	if !known {
		return fmt.Errorf("%w: the cluster has no node %d", kerr.BrokerIDNotRegistered, request.Node)
	}
	if node.Draining != request.Draining {
		node.Draining = request.Draining
		p.change.Nodes = append(p.change.Nodes, encodeNode(node))
	}
	return nil
}
