package cluster

import (
	"cmp"
	"strconv"

	"splav/replication"
	"splav/settings"
)

// throttle shares each node's rates among the shards that copy to or from it. Every
// mover works out its share from the metadata, so they need not talk to each other.
type throttle struct {
	image    *Image
	defaults settings.Moves
	// By node, the target shards that it has a replica of, and that read from it.
	receiving, sending map[int32]int
}

func newThrottle(image *Image, defaults settings.Moves) throttle {
	t := throttle{image: image, defaults: defaults, receiving: map[int32]int{}, sending: map[int32]int{}}
	for _, s := range image.shards {
		for _, founder := range s.Founders {
			t.receiving[founder.Node] += min(s.incoming, 1)
		}
	}
	type flow struct {
		from int32
		to   replication.GroupID
	}
	seen := map[flow]bool{}
	for _, topic := range image.movingTopics() {
		for _, p := range topic.Partitions {
			if p.Target != nil && !seen[flow{p.Replicas[0], p.Target.Shard}] {
				seen[flow{p.Replicas[0], p.Target.Shard}] = true
				t.sending[p.Replicas[0]]++
			}
		}
	}
	return t
}

// rate is the bytes a second at which a moving partition's target may copy.
func (t throttle) rate(p Partition) int64 {
	rate := t.setting(p.Replicas[0], settings.SendRate, t.defaults.SendBytesPerSecond) / int64(t.sending[p.Replicas[0]])
	for _, node := range p.Target.Replicas {
		limit := cmp.Or(p.Target.bytesPerSecond, t.setting(node, settings.ReceiveRate, t.defaults.ReceiveBytesPerSecond))
		rate = min(rate, limit/int64(t.receiving[node]))
	}
	return max(rate, 1)
}

// setting is another node's as far as the metadata tells, and else this node's.
func (t throttle) setting(node int32, name string, atStart int64) int64 {
	if rate, err := strconv.ParseInt(cmp.Or(t.image.Configs(NodeResource(node))[name], t.image.Configs(AllNodes)[name]), 10, 64); err == nil {
		return rate
	}
	return atStart
}
