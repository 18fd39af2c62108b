package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"splav/cluster/clusterpb"
	"splav/replication"
	"splav/settings"
)

// Image is the metadata at one version. Neither it nor anything it returns may
// be modified, so it is read without locks.
type Image struct {
	version uint64
	// index is the last entry of the log that went into the image, or zero if it
	// came straight from a checkpoint.
	index  uint64
	nodes  []Node  // by id
	shards []shard // by id
	// lastShards has the newest shard that each incarnation founded, even if it has been retired.
	lastShards []replication.GroupID
	byName     map[string]*Topic
	byID       map[[16]byte]*Topic
	tables     map[string]*Table

	membership *clusterpb.Membership // nil until the first node registers

	configs map[Resource]map[string]string // of nodes and groups
	// settingsVersion is the last that changed a broker setting.
	settingsVersion uint64
	// defaults are this node's settings as of this image, or nil if it cannot adopt them.
	defaults *settings.Broker

	lineage        *clusterpb.Lineage // nil unless a restore has begun
	nextProducerID int64
	// forgotten is the version of the newest tombstone that has been dropped.
	forgotten uint64
}

// Address is where clients reach a node.
type Address struct {
	Host string
	Port int32
}

// Node is what a node registered when it last started.
type Node struct {
	ID int32
	Address
	Disk uuid.UUID
	Rack string
	// Endpoints are the node's client listeners, where it has named ones.
	Endpoints []Endpoint
	// Draining is set by a decommission, not by the node, and outlives its restarts.
	Draining bool
}

// Endpoint is where clients of one listener reach a node.
type Endpoint struct {
	Listener string
	Address
}

// registeredAs reports whether two agree in all that a node says of itself.
func (n Node) registeredAs(other Node) bool {
	return n.ID == other.ID && n.Address == other.Address && n.Disk == other.Disk && n.Rack == other.Rack &&
		slices.Equal(n.Endpoints, other.Endpoints)
}

// Topic is a topic and where its partitions are.
type Topic struct {
	ID       [16]byte
	Name     string
	Internal bool
	// Configs are the ones set on the topic, without the defaults.
	Configs    map[string]string
	Partitions []Partition
	// DefaultFactor says that nobody chose the number of replicas.
	DefaultFactor bool
	// FormerSizes are oldest first.
	FormerSizes []FormerSize

	version uint64
	// moving says that a partition has a Target, and restoring that all are still being filled.
	moving, restoring bool
}

// Partition is where one partition is. Its first replica is the preferred leader.
type Partition struct {
	Shard    replication.GroupID
	Replicas []int32
	// Target is nil unless the partition is moving. It is served from Shard until then.
	Target *Target

	baseEpoch int32
	stay      uint64 // see partition.Definition
}

type shard struct {
	replication.Spec
	// version is the last that changed what the shard should hold.
	version    uint64
	partitions int
	incoming   int // the partitions that are moving here
	// tombstones are the deletions that the shard has not confirmed, oldest first.
	tombstones []tombstone
}

type tombstone struct {
	topic   [16]byte
	version uint64
}

// Topic is the topic of that name, or nil.
func (i *Image) Topic(name string) *Topic { return i.byName[name] }

// TopicByID is the topic with that id, or nil.
func (i *Image) TopicByID(id [16]byte) *Topic { return i.byID[id] }

// Topics lists the topics by name.
func (i *Image) Topics() []*Topic {
	return slices.SortedFunc(maps.Values(i.byName), byName)
}

func byName(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) }

// Deleted reports whether the image proves that a topic is gone: it includes the
// topic's creation, but not the topic. A topic newer than the image is not deleted.
func (i *Image) Deleted(id [16]byte) bool {
	created := creationVersion(id)
	return created != 0 && created <= i.version && i.byID[id] == nil
}

// Nodes lists the registered nodes by id, whether they are up or not.
func (i *Image) Nodes() []Node { return i.nodes }

// Node finds a registered node.
func (i *Image) Node(id int32) (Node, bool) {
	if at, found := i.findNode(id); found {
		return i.nodes[at], true
	}
	return Node{}, false
}

func (i *Image) findNode(id int32) (int, bool) {
	return slices.BinarySearchFunc(i.nodes, id, func(n Node, id int32) int { return cmp.Compare(n.ID, id) })
}

// shard is nil for one that is retired, or newer than the image.
func (i *Image) shard(id replication.GroupID) *shard { return findShard(i.shards, id) }

func findShard(shards []shard, id replication.GroupID) *shard {
	if at, found := slices.BinarySearchFunc(shards, id, func(s shard, id replication.GroupID) int { return cmp.Compare(s.ID, id) }); found {
		return &shards[at]
	}
	return nil
}

func (s shard) hasReplicaOn(node int32) bool {
	return slices.ContainsFunc(s.Founders, func(m replication.Member) bool { return m.Node == node })
}

// majority reports whether more than half of the shard's founders pass a test.
func (s shard) majority(test func(replication.Member) bool) bool {
	passed := 0
	for _, founder := range s.Founders {
		if test(founder) {
			passed++
		}
	}
	return passed > len(s.Founders)/2
}
