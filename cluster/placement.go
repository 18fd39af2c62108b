package cluster

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/replication"
	"splav/settings"
)

// lanesFor is how many shards share the partitions that have the same replicas
// and preferred leader. One shard cannot keep many cores busy, but each further
// one splits the fsyncs that partitions would have shared.
func lanesFor(cores int) int { return min((cores+3)/4, 4) }

// candidate is a node that may be given replicas.
type candidate struct {
	replication.Member
	up bool
}

// circumstances are what a plan depends on, beside the metadata.
type circumstances struct {
	candidates  []candidate // by node id
	lanes       int
	incarnation incarnation
	settings    *settings.Broker // as the node started
}

// placer chooses replicas and shards for new partitions, and remembers its choices.
type placer struct {
	circumstances
	image     *Image
	lastShard replication.GroupID
	shards    []shard // the image's, then those founded here
	byCrew    map[crew][]replication.GroupID
	led       map[int32]int // partitions by preferred leader
}

// crew identifies a preferred leader and a set of followers.
type crew string

func crewOf(replicas []int32) crew {
	sorted := slices.Clone(replicas)
	slices.Sort(sorted[1:])
	key := make([]byte, 0, 4*len(sorted))
	for _, node := range sorted {
		key = binary.BigEndian.AppendUint32(key, uint32(node))
	}
	return crew(key)
}

func newPlacer(image *Image, now circumstances) *placer {
	p := &placer{
		circumstances: now,
		image:         image,
		lastShard:     slices.Max(append(slices.Clone(image.lastShards), metadataGroup)),
		shards:        slices.Clone(image.shards),
		byCrew:        map[crew][]replication.GroupID{},
		led:           map[int32]int{},
	}
	for _, s := range p.shards {
		p.led[s.Founders[0].Node] += s.partitions
		// A shard that lost most of the disks it was founded on may never have a
		// leader again, and must not take new partitions down with it.
		if s.majority(p.hasSameDisk) {
			nodes := make([]int32, len(s.Founders))
			for i, founder := range s.Founders {
				nodes[i] = founder.Node
			}
			p.byCrew[crewOf(nodes)] = append(p.byCrew[crewOf(nodes)], s.ID)
		}
	}
	return p
}

func (now circumstances) candidate(node int32) (candidate, bool) {
	at := slices.IndexFunc(now.candidates, func(c candidate) bool { return c.Node == node })
	if at < 0 {
		return candidate{}, false
	}
	return now.candidates[at], true
}

func (now circumstances) hasSameDisk(founder replication.Member) bool {
	node, _ := now.candidate(founder.Node)
	return node.Member == founder
}

// spread chooses replicas for count more partitions of a topic. Each goes to the
// node that leads the fewest of this topic, and among those the fewest of all.
// Its followers are the next nodes of the Ring, which keeps shards few.
func (p *placer) spread(existing []Partition, count, factor int) [][]int32 {
	ring := p.ring(factor)
	var leaders []int32
	crews := map[int32][]int32{}
	for _, node := range ring {
		leaders, crews[node.ID] = append(leaders, node.ID), ring.Fill([]int32{node.ID}, factor)
	}
	inTopic, inCluster := map[int32]int{}, maps.Clone(p.led)
	for _, old := range existing {
		inTopic[old.Replicas[0]]++
	}
	assignments := make([][]int32, count)
	for i := range assignments {
		leader := slices.MinFunc(leaders, func(a, b int32) int {
			return cmp.Or(inTopic[a]-inTopic[b], inCluster[a]-inCluster[b])
		})
		inTopic[leader]++
		inCluster[leader]++
		assignments[i] = crews[leader]
	}
	return assignments
}

// assign puts more partitions of a topic into shards, founding those it needs.
// If it fails, it has placed nothing.
func (p *placer) assign(existing []Partition, assignments [][]int32) ([]Partition, error) {
	crews, wanted := make([]crew, len(assignments)), map[crew]int{}
	shards := len(p.shards)
	for i, replicas := range assignments {
		crews[i] = crewOf(replicas)
		if wanted[crews[i]]++; len(p.byCrew[crews[i]])+wanted[crews[i]] <= p.lanes {
			shards++
		}
	}
	if shards > MaxShards {
		return nil, fmt.Errorf("%w: a cluster has at most %d shards, and each different set of replicas and preferred leader needs its own",
			kerr.PolicyViolation, MaxShards)
	}

	inTopic := map[replication.GroupID]int{}
	for _, old := range existing {
		inTopic[old.Shard]++
	}
	placed := make([]Partition, len(assignments))
	for i, replicas := range assignments {
		if len(p.byCrew[crews[i]]) < p.lanes {
			p.byCrew[crews[i]] = append(p.byCrew[crews[i]], p.found(replicas))
		}
		id := slices.MinFunc(p.byCrew[crews[i]], func(a, b replication.GroupID) int {
			return cmp.Or(inTopic[a]-inTopic[b], p.load(a)-p.load(b))
		})
		inTopic[id]++
		findShard(p.shards, id).partitions++
		p.led[replicas[0]]++
		placed[i] = Partition{Shard: id, Replicas: replicas}
	}
	return placed, nil
}

func (p *placer) load(id replication.GroupID) int {
	s := findShard(p.shards, id)
	return s.partitions + s.incoming
}

func (p *placer) found(replicas []int32) replication.GroupID {
	p.lastShard = p.incarnation.shardAfter(p.lastShard)
	spec := replication.Spec{ID: p.lastShard}
	for _, node := range replicas {
		founder, _ := p.candidate(node)
		spec.Founders = append(spec.Founders, founder.Member)
	}
	p.shards = append(p.shards, shard{Spec: spec})
	return spec.ID
}

// check refuses a user's assignment of one new partition where Kafka would.
func (p *placer) check(replicas []int32, factor int) error {
	if err := p.checkNodes(replicas, nil); err != nil {
		return err
	}
	if len(replicas) != factor {
		return fmt.Errorf("%w: the assignment gives a partition %d replicas, but the others have %d", kerr.InvalidReplicaAssignment, len(replicas), factor)
	}
	if !slices.ContainsFunc(p.candidates, func(c candidate) bool { return c.up && slices.Contains(replicas, c.Node) }) {
		return fmt.Errorf("%w: all the brokers assigned to a partition, %v, are down", kerr.InvalidReplicaAssignment, replicas)
	}
	return nil
}

// checkNodes lets a partition have a draining node only if it has it already.
func (p *placer) checkNodes(replicas, current []int32) error {
	if len(replicas) == 0 {
		return fmt.Errorf("%w: the assignment has an empty list of replicas", kerr.InvalidReplicaAssignment)
	}
	for i, node := range replicas {
		switch _, known := p.candidate(node); {
		case !known:
			return fmt.Errorf("%w: the assignment names broker %d, but the cluster has no such broker", kerr.InvalidReplicaAssignment, node)
		case slices.Contains(replicas[:i], node):
			return fmt.Errorf("%w: the assignment names broker %d twice for one partition", kerr.InvalidReplicaAssignment, node)
		case p.isDraining(node) && !slices.Contains(current, node):
			return fmt.Errorf("%w: the assignment names broker %d, which is being decommissioned", kerr.InvalidReplicaAssignment, node)
		}
	}
	return nil
}
