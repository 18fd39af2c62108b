// Package assignor decides which member of a consumer group is to read which
// partition. Its functions are pure, and equal input gives equal output.
package assignor

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// Topic is a topic that exists.
type Topic struct {
	ID         [16]byte
	Name       string
	Partitions int32
}

// Partition is one partition of a topic.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic id, then by index.
func Compare(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
}

// Subscription is a set of topics. Members that share one by pointer cost as much as one of them.
type Subscription struct {
	Topics []Topic
}

// Member is what an assignor knows of a member.
type Member struct {
	Subscription *Subscription
	// Previous is its last target, which may name what no longer exists.
	Previous []Partition
}

// Func gives each subscribed partition to exactly one subscriber. It returns a
// sorted list for each member. Earlier members win ties.
type Func func(members []Member) [][]Partition

// Named returns the assignor that clients know by a name, or nil.
func Named(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}

// pool is the topics that have the same subscribers.
type pool struct {
	topics  []Topic
	members []int // ascending
}

// pools groups the subscribed topics, those with the fewest subscribers first.
func pools(members []Member) []*pool {
	var subscriptions []*Subscription
	sharing := map[*Subscription][]int{}
	for i, m := range members {
		if sharing[m.Subscription] == nil {
			subscriptions = append(subscriptions, m.Subscription)
		}
		sharing[m.Subscription] = append(sharing[m.Subscription], i)
	}

	var topics []Topic
	audiences := map[[16]byte][]byte{} // the numbers of a topic's subscriptions, as a map key
	for number, subscription := range subscriptions {
		for _, topic := range subscription.Topics {
			if audiences[topic.ID] == nil {
				topics = append(topics, topic)
			}
			audiences[topic.ID] = binary.BigEndian.AppendUint32(audiences[topic.ID], uint32(number))
		}
	}

	var all []*pool
	byAudience := map[string]*pool{}
	for _, topic := range topics {
		audience := audiences[topic.ID]
		p := byAudience[string(audience)]
		if p == nil {
			p = &pool{}
			for number := range slices.Chunk(audience, 4) {
				p.members = append(p.members, sharing[subscriptions[binary.BigEndian.Uint32(number)]]...)
			}
			slices.Sort(p.members)
			byAudience[string(audience)], all = p, append(all, p)
		}
		p.topics = append(p.topics, topic)
	}
	slices.SortStableFunc(all, func(a, b *pool) int { return cmp.Compare(len(a.members), len(b.members)) })
	return all
}

func sortEach(targets [][]Partition) [][]Partition {
	for _, target := range targets {
		slices.SortFunc(target, Compare)
	}
	return targets
}
