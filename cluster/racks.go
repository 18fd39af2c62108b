package cluster

import (
	"cmp"
	"slices"
)

// Ring is nodes in the order in which placement takes them: by id, with the racks taking turns.
type Ring []Node

// NewRing orders nodes, of which it needs the ids and racks.
func NewRing(nodes []Node) Ring {
	ring := slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	inRack, turn := map[string]int{}, map[int32]int{}
	for _, node := range ring {
		turn[node.ID] = inRack[node.Rack]
		inRack[node.Rack]++
	}
	slices.SortStableFunc(ring, func(a, b Node) int { return cmp.Or(turn[a.ID]-turn[b.ID], cmp.Compare(a.Rack, b.Rack)) })
	return ring
}

// Fill returns factor replicas, or as many as it can, that begin with keep. Each
// further one is the next after the leader in a rack that has the fewest. Equal
// questions get equal answers, which keeps shards few.
func (r Ring) Fill(keep []int32, factor int) []int32 {
	replicas := slices.Clone(keep[:min(len(keep), factor)])
	inRack, first := map[string]int{}, 0
	for at, node := range r {
		if position := slices.Index(replicas, node.ID); position >= 0 {
			inRack[node.Rack]++
			if position == 0 {
				first = at
			}
		}
	}
	for len(replicas) < factor {
		free := slices.DeleteFunc(slices.Concat(r[first:], r[:first]), func(n Node) bool { return slices.Contains(replicas, n.ID) })
		if len(free) == 0 {
			break
		}
		next := slices.MinFunc(free, func(a, b Node) int { return inRack[a.Rack] - inRack[b.Rack] })
		replicas = append(replicas, next.ID)
		inRack[next.Rack]++
	}
	return replicas
}

// ring has the nodes that are up and staying, and as many others as the factor needs.
func (p *placer) ring(factor int) Ring {
	var nodes, down, draining []Node
	for _, c := range p.candidates {
		node, _ := p.image.Node(c.Node)
		switch node.ID = c.Node; {
		case c.up && !node.Draining:
			nodes = append(nodes, node)
		case node.Draining:
			draining = append(draining, node)
		default:
			down = append(down, node)
		}
	}
	spare := slices.Concat(down, draining)
	return NewRing(append(nodes, spare[:min(max(0, factor-len(nodes)), len(spare))]...))
}

func (p *placer) isDraining(id int32) bool {
	node, _ := p.image.Node(id)
	return node.Draining
}
