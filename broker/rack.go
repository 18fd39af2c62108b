package broker

import "splav/cluster"

// rackOf is null for a node without one, as clients expect.
func rackOf(node cluster.Node) *string {
	if node.Rack == "" {
		return nil
	}
	return new(node.Rack)
}
