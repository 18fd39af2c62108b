package assignor

import (
	"cmp"
	"slices"
)

// maxPasses bounds the evening out of long chains of overlapping subscriptions,
// along which load spreads one link a pass. The next assignment carries on.
const maxPasses = 64

// Uniform leaves partitions where they are, except to even out the load: in the
// end no member has two more than another that could take one of its partitions.
func Uniform(members []Member) [][]Partition {
	loads := make([]int, len(members))
	shares := keep(members, loads)
	for _, s := range shares {
		s.dealOut(loads)
	}
	for pass, moved := 0, true; moved && pass < maxPasses; pass++ {
		moved = false
		for _, s := range shares {
			moved = s.evenOut(loads) || moved
		}
	}
	targets := make([][]Partition, len(members))
	for _, s := range shares {
		for m, held := range s.held {
			targets[m] = append(targets[m], held...)
		}
	}
	return sortEach(targets)
}

// share is how a pool's partitions are divided.
type share struct {
	*pool
	held map[int][]Partition // by member, which gives up its last first
	free []Partition
}

// keep starts from what the members had and may still have.
func keep(members []Member, loads []int) []*share {
	type ledger struct {
		share *share
		taken []bool
	}
	var shares []*share
	ledgers := map[[16]byte]ledger{}
	for _, p := range pools(members) {
		s := &share{pool: p, held: map[int][]Partition{}}
		shares = append(shares, s)
		for _, topic := range p.topics {
			ledgers[topic.ID] = ledger{s, make([]bool, topic.Partitions)}
		}
	}
	for m := range members {
		for _, partition := range members[m].Previous {
			l := ledgers[partition.Topic]
			if partition.Index < 0 || int(partition.Index) >= len(l.taken) || l.taken[partition.Index] {
				continue
			}
			if _, subscribed := slices.BinarySearch(l.share.members, m); subscribed {
				l.taken[partition.Index] = true
				l.share.give(m, partition, loads)
			}
		}
	}
	for _, s := range shares {
		for _, held := range s.held {
			// So that a newcomer gets some of each topic, not all of one.
			slices.SortStableFunc(held, func(a, b Partition) int { return cmp.Compare(a.Index, b.Index) })
		}
		for _, topic := range s.topics {
			for index, taken := range ledgers[topic.ID].taken {
				if !taken {
					s.free = append(s.free, Partition{topic.ID, int32(index)})
				}
			}
		}
	}
	return shares
}

func (s *share) give(m int, partition Partition, loads []int) {
	s.held[m] = append(s.held[m], partition)
	loads[m]++
}

func (s *share) dealOut(loads []int) {
	if len(s.free) == 0 {
		return
	}
	takers := newQueue(s.members, loads, lightestFirst)
	for _, partition := range s.free {
		s.give(takers.first(), partition, loads)
		takers.update()
	}
}

// evenOut moves partitions from the heaviest holders to the lightest
// subscribers, and reports whether it moved any.
func (s *share) evenOut(loads []int) (moved bool) {
	var holders []int
	for m, held := range s.held {
		if len(held) > 0 {
			holders = append(holders, m)
		}
	}
	givers, takers := newQueue(holders, loads, heaviestFirst), newQueue(s.members, loads, lightestFirst)
	for !givers.empty() && loads[givers.first()] > loads[takers.first()]+1 {
		giver := givers.first()
		last := len(s.held[giver]) - 1
		s.give(takers.first(), s.held[giver][last], loads)
		s.held[giver] = s.held[giver][:last]
		loads[giver]--
		takers.update()
		if last == 0 {
			givers.drop()
		} else {
			givers.update()
		}
		moved = true
	}
	return moved
}
