package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// topicAssignment is where a topic's partitions are, and where they are bound.
type topicAssignment struct {
	name string
	// bound differs from now for a partition that is moving.
	now, bound [][]int32
	// factor is the least number of replicas that a rebalance gives each partition.
	factor int
}

func assignmentsOf(image *Image) (topics []topicAssignment) {
	for _, topic := range image.Topics() {
		a := topicAssignment{name: topic.Name}
		for _, p := range topic.Partitions {
			bound := p.Replicas
			if p.Target != nil {
				bound = p.Target.Replicas
			}
			a.now, a.bound = append(a.now, p.Replicas), append(a.bound, bound)
		}
		topics = append(topics, a)
	}
	return topics
}

func (a topicAssignment) move(index int, to []int32) Move {
	return Move{Topic: a.name, Index: int32(index), From: a.now[index], To: to}
}

// evacuate replaces only the replicas on leaving nodes. Partitions that share their
// replicas go on sharing them, so that the cluster needs no more shards than it has.
// Where the preferred leader leaves, the replica that leads least takes its place.
func evacuate(topics []topicAssignment, staying Ring, down, leaving []int32) (moves []Move, err error) {
	leaves := func(node int32) bool { return slices.Contains(leaving, node) }
	load, led, sizes := map[int32]int{}, map[int32]int{}, map[crew]int{}
	for _, topic := range topics {
		for _, replicas := range topic.bound {
			sizes[crewOf(replicas)]++
			led[replicas[0]]++
			for _, node := range replicas {
				load[node]++
			}
		}
	}
	successors := map[crew][]int32{}
	for _, topic := range topics {
		for index, replicas := range topic.bound {
			if !slices.ContainsFunc(replicas, leaves) {
				continue
			}
			if len(replicas) > len(staying) {
				return nil, fmt.Errorf("%w: topic %s has %d replicas, and only %d nodes would be left; add a node first, or lower that with `splav topic alter --replicas`",
					kerr.InvalidReplicationFactor, topic.name, len(replicas), len(staying))
			}
			key := crewOf(replicas)
			if successors[key] == nil {
				successor := slices.Clone(replicas)
				for i, node := range successor {
					if leaves(node) {
						successor[i] = substitute(staying, down, successor, load)
						load[successor[i]] += sizes[key]
					}
				}
				if leaves(replicas[0]) {
					at := slices.Index(successor, slices.MinFunc(successor, func(a, b int32) int { return led[a] - led[b] }))
					successor[0], successor[at] = successor[at], successor[0]
					led[successor[0]] += sizes[key]
				}
				successors[key] = successor
			}
			moves = append(moves, topic.move(index, successors[key]))
		}
	}
	return moves, nil
}

// substitute prefers a node that is up, then a rack that the replicas lack, then the least load.
func substitute(staying Ring, down, replicas []int32, load map[int32]int) int32 {
	inRack, isDown := map[string]int{}, map[int32]int{}
	for _, node := range down {
		isDown[node] = 1
	}
	var free []Node
	for _, node := range staying {
		if slices.Contains(replicas, node.ID) {
			inRack[node.Rack]++
		} else {
			free = append(free, node)
		}
	}
	return slices.MinFunc(free, func(a, b Node) int {
		return cmp.Or(isDown[a.ID]-isDown[b.ID], inRack[a.Rack]-inRack[b.Rack], load[a.ID]-load[b.ID])
	}).ID
}
