package assignor

// Range cuts each topic into one run of partitions for each subscriber. Topics
// with equal subscribers and partition counts are cut alike, which joins rely on.
func Range(members []Member) [][]Partition {
	targets := make([][]Partition, len(members))
	for _, p := range pools(members) {
		subscribers := int32(len(p.members))
		for _, topic := range p.topics {
			next := int32(0)
			for rank := range min(subscribers, topic.Partitions) {
				end := next + topic.Partitions/subscribers
				if rank < topic.Partitions%subscribers {
					end++
				}
				for m := p.members[rank]; next < end; next++ {
					targets[m] = append(targets[m], Partition{topic.ID, next})
				}
			}
		}
	}
	return sortEach(targets)
}
