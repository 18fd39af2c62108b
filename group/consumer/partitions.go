package consumer

import (
	"iter"
	"slices"

	"splav/group/consumer/assignor"
)

// Partition is one partition of a topic. Lists of them are kept sorted.
type Partition = assignor.Partition

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	ID         [16]byte
	Name       string // only in descriptions
	Partitions []int32
}

// holding is a partition that a member has, and the epoch at which it got it.
type holding struct {
	Partition
	since int32
}

func compareHoldings(a, b holding) int { return assignor.Compare(a.Partition, b.Partition) }

func findHolding(holdings []holding, p Partition) (holding, bool) {
	if at, found := slices.BinarySearchFunc(holdings, holding{Partition: p}, compareHoldings); found {
		return holdings[at], true
	}
	return holding{}, false
}

func partitionsOf(holdings []holding) []Partition {
	partitions := make([]Partition, len(holdings))
	for i, h := range holdings {
		partitions[i] = h.Partition
	}
	return partitions
}

func contains(partitions []Partition, p Partition) bool {
	_, found := slices.BinarySearchFunc(partitions, p, assignor.Compare)
	return found
}

// byTopic gathers sorted partitions. The result is never nil.
func byTopic(partitions []Partition) []TopicPartitions {
	topics := []TopicPartitions{}
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			topics = append(topics, TopicPartitions{ID: p.Topic})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, p.Index)
	}
	return topics
}

// named is byTopic with names, and without the topics that are gone.
func (c *Catalog) named(partitions []Partition) []TopicPartitions {
	topics := byTopic(partitions)
	for i := range topics {
		topics[i].Name = c.names[topics[i].ID]
	}
	return slices.DeleteFunc(topics, func(topic TopicPartitions) bool { return topic.Name == "" })
}

// claim is what a member says it owns. Nil means that it did not say.
type claim []TopicPartitions

func (c claim) all() iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		for _, topic := range c {
			for _, index := range topic.Partitions {
				if !yield(Partition{Topic: topic.ID, Index: index}) {
					return
				}
			}
		}
	}
}

// excludes tells whether the member has said that it owns none of the holdings.
func (c claim) excludes(holdings []holding) bool {
	for p := range c.all() {
		if _, found := findHolding(holdings, p); found {
			return false
		}
	}
	return c != nil
}

// within tells whether the member has said that it owns nothing but the holdings.
func (c claim) within(holdings []holding) bool {
	for p := range c.all() {
		if _, found := findHolding(holdings, p); !found {
			return false
		}
	}
	return c != nil
}
