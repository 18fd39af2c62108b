package cluster

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition"
	"splav/replication"
)

var (
	errNoSuchPartition = fmt.Errorf("%w: no such topic or partition", kerr.UnknownTopicOrPartition)
	errNoReplica       = fmt.Errorf("%w: this node has no replica of the partition", kerr.NotLeaderForPartition)
)

// Size is the number of nodes, up or down, that are not leaving.
func (c *Cluster) Size() (size int) {
	for _, peer := range c.members(c.Image()) {
		if !peer.Leaving {
			size++
		}
	}
	return size
}

// Brokers lists the nodes that clients can be sent to, by id.
func (c *Cluster) Brokers() []Node {
	return slices.DeleteFunc(slices.Clone(c.Image().nodes), func(n Node) bool { return !c.host.Reachable(n.ID) })
}

func (c *Cluster) isBroker(node int32) bool {
	_, registered := c.Image().findNode(node)
	return registered && c.host.Reachable(node)
}

// Controller is where clients should send admin requests. Any broker takes them,
// but the metadata leader saves a hop.
func (c *Cluster) Controller() int32 {
	if leader := c.metadataLeader(); c.isBroker(leader) {
		return leader
	}
	return c.self.ID
}

func (c *Cluster) reachableLeader(announced replication.Leadership) int32 {
	if announced.Node == replication.NoLeader || !c.host.Reachable(announced.Node) {
		return replication.NoLeader
	}
	return announced.Node
}

// Leadership is what Metadata says of a partition.
type Leadership struct {
	// Leader is one of Brokers, or -1.
	Leader int32
	// Epoch is -1 until this node has heard of a leader.
	Epoch int32
	// InSync and Offline are in the order of the partition's replicas.
	InSync, Offline []int32
}

// Leadership reports on any partition, from what its leader announced.
func (c *Cluster) Leadership(p Partition) Leadership {
	announced := c.host.Leadership(p.Shard)
	l := Leadership{Leader: replication.NoLeader, Epoch: -1, InSync: make([]int32, 0, len(p.Replicas))}
	if announced.Term > 0 {
		l.Epoch = partition.LeaderEpoch(p.baseEpoch, announced.Term)
	}
	for _, node := range p.Replicas {
		if !c.isBroker(node) {
			l.Offline = append(l.Offline, node)
			continue
		}
		if node == announced.Node {
			l.Leader = node
		}
		if slices.Contains(announced.InSync, node) {
			l.InSync = append(l.InSync, node)
		}
	}
	return l
}

// Local returns a partition that this node leads. The topic may be nil. A
// partition that has not reached its shard yet gives NOT_LEADER_OR_FOLLOWER.
func (c *Cluster) Local(topic *Topic, index int32) (*partition.Partition, error) {
	if topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
		return nil, errNoSuchPartition
	}
	r := c.replica(topic.Partitions[index].Shard)
	if r == nil {
		return nil, errNoReplica
	}
	return r.Partition(partition.ID{Topic: topic.ID, Index: index})
}

// Led is a partition that this node leads.
type Led struct {
	Index, Epoch int32
	Partition    *partition.Partition
}

// Led lists the partitions of a topic that this node leads. Changed says when to
// look again.
func (c *Cluster) Led(name string) []Led {
	topic := c.Image().Topic(name)
	if topic == nil {
		return nil
	}
	var led []Led
	for index := range int32(len(topic.Partitions)) {
		p, err := c.Local(topic, index)
		if err != nil {
			continue
		}
		if epoch, err := p.LeaderEpoch(); err == nil {
			led = append(led, Led{Index: index, Epoch: epoch, Partition: p})
		}
	}
	return led
}
