package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// balance gives every partition one of the crews that placement gives new ones:
// one for each node and factor, so shards stay few. Each node then leads as many
// partitions as any other, give or take one, of each topic and of all topics with
// the same factor. A cluster that is so already gets no moves.
func balance(topics []topicAssignment, nodes Ring) (moves []Move) {
	byFactor := map[int][]*share{}
	for _, topic := range topics {
		shares := map[int]*share{}
		for index, replicas := range topic.bound {
			factor := min(max(len(replicas), topic.factor), len(nodes))
			if shares[factor] == nil {
				shares[factor] = &share{topic: topic, quota: make([]int, len(nodes))}
				byFactor[factor] = append(byFactor[factor], shares[factor])
			}
			shares[factor].partitions = append(shares[factor].partitions, index)
		}
	}
	for _, factor := range slices.Sorted(maps.Keys(byFactor)) {
		var crews [][]int32
		for _, leader := range nodes {
			crews = append(crews, nodes.Fill([]int32{leader.ID}, factor))
		}
		apportion(byFactor[factor], crews)
		for _, s := range byFactor[factor] {
			moves = append(moves, s.fill(crews)...)
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index)) })
	return moves
}

// share is the partitions of one topic that get the same factor.
type share struct {
	topic      topicAssignment
	partitions []int
	// quota is how many of them each crew gets.
	quota []int
}

// apportion starts from where the partitions are, or are nearest to, and evens that out.
func apportion(shares []*share, crews [][]int32) {
	totals := make([]int, len(crews))
	shift := func(s *share, from, to int) {
		s.quota[from], s.quota[to] = s.quota[from]-1, s.quota[to]+1
		totals[from], totals[to] = totals[from]-1, totals[to]+1
	}
	for _, s := range shares {
		for _, index := range s.partitions {
			at := nearest(crews, s.topic.bound[index], nil)
			s.quota[at]++
			totals[at]++
		}
	}
	for _, s := range shares {
		for {
			most, least := extremes(len(crews), func(a, b int) int { return cmp.Or(s.quota[a]-s.quota[b], totals[a]-totals[b]) })
			if s.quota[most]-s.quota[least] <= 1 {
				break
			}
			shift(s, most, least)
		}
	}
	// Some topic has more on the fullest crew than on the emptiest, and stays even if it gives one up.
	for next := 0; ; {
		most, least := extremes(len(crews), func(a, b int) int { return totals[a] - totals[b] })
		if totals[most]-totals[least] <= 1 {
			return
		}
		for shares[next].quota[most] <= shares[next].quota[least] {
			next = (next + 1) % len(shares)
		}
		shift(shares[next], most, least)
	}
}

func extremes(count int, compare func(a, b int) int) (most, least int) {
	for i := range count {
		if compare(i, most) > 0 {
			most = i
		}
		if compare(i, least) < 0 {
			least = i
		}
	}
	return most, least
}

// nearest finds the crew that has most of the replicas, and then their leader. With
// a quota, it looks only at those that have room.
func nearest(crews [][]int32, replicas []int32, quota []int) (best int) {
	bestScore := -1
	for at, members := range crews {
		if quota != nil && quota[at] == 0 {
			continue
		}
		score := 0
		if members[0] == replicas[0] {
			score++
		}
		for _, node := range replicas {
			if slices.Contains(members, node) {
				score += 2
			}
		}
		if score > bestScore {
			best, bestScore = at, score
		}
	}
	return best
}

// fill leaves in place what its quota allows, and sends the rest where least is to be copied.
func (s *share) fill(crews [][]int32) (moves []Move) {
	var displaced []int
	for _, index := range s.partitions {
		replicas := s.topic.bound[index]
		if at := nearest(crews, replicas, nil); s.quota[at] > 0 && crewOf(crews[at]) == crewOf(replicas) {
			s.quota[at]--
		} else {
			displaced = append(displaced, index)
		}
	}
	for _, index := range displaced {
		at := nearest(crews, s.topic.bound[index], s.quota)
		s.quota[at]--
		moves = append(moves, s.topic.move(index, crews[at]))
	}
	return moves
}
