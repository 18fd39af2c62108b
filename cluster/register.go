package cluster

import (
	"context"
	"fmt"

	"splav/cluster/clusterpb"
)

// register tries until the metadata has this node's address and disk, and the
// Image is current.
func (c *Cluster) register(ctx context.Context) error {
	for {
		_, err := c.ask(ctx, &clusterpb.Request{Register: encodeNode(c.self), Membership: c.announcement()})
		if err == nil {
			return nil
		}
		if !pause(ctx, nil, retryPause) {
			return fmt.Errorf("waiting for current metadata: %w (%w)", context.Cause(ctx), err)
		}
		c.logger.Warn("Waiting for current metadata", "cause", err)
	}
}

// stayRegistered undoes a registration from this node's previous life that
// arrived after the present one's.
func (c *Cluster) stayRegistered() {
	for c.await(c.running, c.needsRegistering) {
		if c.register(c.running) != nil {
			return
		}
	}
}

// register writes nothing for a node that is unchanged, so that it can restart
// while the disks are full.
func (p *planner) register(record *clusterpb.Node) {
	if known, _ := p.image.Node(record.Id); !known.registeredAs(decodeNode(record)) {
		record.Draining = known.Draining
		p.change.Nodes = append(p.change.Nodes, record)
	}
}
