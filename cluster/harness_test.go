package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
	"splav/partition"
	"splav/protocol"
	"splav/replication"
	"splav/replication/memnet"
	"splav/settings"
)

// testNode has no Cluster while it is down.
type testNode struct {
	*Cluster
	id      int32
	port    int32
	fs      *crashfs.FS
	peers   *replication.Host
	storage *partition.Store

	// A node with a peerAddress is given no peers.
	machineName, peerAddress, join, rack string
	// ownPeer gives it itself as its only peer.
	ownPeer bool
}

func (n *testNode) name() string { return cmp.Or(n.machineName, fmt.Sprint("node", n.id)) }

type testCluster struct {
	t        *testing.T
	network  *memnet.Network
	nodes    []*testNode
	given    map[string]string
	founders int
}

// withCluster runs test, in a bubble, on a new cluster with the given settings.
func withCluster(t *testing.T, size int, given map[string]string, test func(t *testing.T, c *testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, size, given)
		c.start(c.nodes...)
		test(t, c)
	})
}

func newTestCluster(t *testing.T, size int, given map[string]string) *testCluster {
	c := &testCluster{t: t, network: memnet.New(), given: given, founders: size}
	for id := range int32(size) {
		c.nodes = append(c.nodes, &testNode{id: id + 1, port: 9092, fs: crashfs.New(crashfs.Plan{Seed: uint64(id)})})
	}
	t.Cleanup(func() { c.powerOff(c.nodes...) })
	return c
}

func (c *testCluster) node(id int32) *testNode { return c.nodes[id-1] }

func (c *testCluster) up() []*testNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *testNode) bool { return n.Cluster == nil })
}

func (c *testCluster) start(nodes ...*testNode) {
	c.t.Helper()
	errs := make([]error, len(nodes))
	var starts sync.WaitGroup
	for i, n := range nodes {
		starts.Go(func() { errs[i] = c.tryStart(n) })
	}
	starts.Wait()
	must(c.t, errors.Join(errs...))
}

func (c *testCluster) tryStart(n *testNode) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), 20*time.Second)
	defer cancel()
	broker, err := settings.NewBroker(c.given)
	if err != nil {
		return err
	}
	broker.Moves.Rack = n.rack
	logger := slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("node", n.id)
	options := replication.Options{
		Node: n.id, Dir: "data", FS: n.fs, Logger: logger, Dial: c.network.Dialer(n.name()),
		CheckpointBytes: 1 << 20, CheckpointAge: 10 * time.Second,
	}
	options.Address, options.Join = n.peerAddress, n.join
	if c.founders > 1 && n.peerAddress == "" {
		options.Peers = map[int32]string{}
		for _, peer := range c.nodes[:c.founders] {
			options.Peers[peer.id] = peer.name() + ":9192"
		}
	}
	if n.ownPeer {
		options.Peers = map[int32]string{n.id: n.peerAddress}
	}
	if address := cmp.Or(n.peerAddress, options.Peers[n.id]); address != "" {
		if options.Listener, err = c.network.Listen(n.name(), address); err != nil {
			return err
		}
	}
	if n.peers, err = replication.Start(ctx, options); err != nil {
		return err
	}
	n.storage = partition.NewStore(partition.Options{Host: n.peers, FS: n.fs, Settings: broker, Logger: logger})
	n.Cluster, err = Start(ctx, Options{Host: n.peers, Store: n.storage, Settings: broker, Advertise: Address{n.name(), n.port}, Logger: logger})
	if err == nil {
		n.peers.Ready()
	}
	return err
}

// cutPower ends a node's effect on the world, without waiting for it to stop.
func (c *testCluster) cutPower(n *testNode) {
	c.network.Kill(n.name())
	n.fs.Crash()
}

func (c *testCluster) powerOff(nodes ...*testNode) {
	for _, n := range nodes {
		c.cutPower(n)
	}
	for _, n := range nodes {
		if n.Cluster != nil {
			n.Close()
		}
		if n.peers != nil {
			n.peers.Close()
			n.storage.Close()
		}
		n.Cluster, n.peers, n.fs = nil, nil, n.fs.Reboot()
	}
}

func (c *testCluster) restart(nodes ...*testNode) {
	c.t.Helper()
	c.powerOff(nodes...)
	c.start(nodes...)
}

func (c *testCluster) wipe(n *testNode) {
	c.powerOff(n)
	n.fs = crashfs.New(crashfs.Plan{})
}

func (c *testCluster) metadataLeader() (leader *testNode) {
	c.t.Helper()
	c.eventually("the metadata has a leader", func() bool {
		for _, leader = range c.up() {
			if _, leading := leader.metadata.Term(); leading {
				return true
			}
		}
		return false
	})
	return leader
}

func (c *testCluster) except(n *testNode) []*testNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *testNode) bool { return other == n })
}

// eventually waits on the bubble's clock.
func (c *testCluster) eventually(what string, condition func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("still waiting until %s", what)
		}
	}
}

func topicOf(name string, partitions int32, factor int16) NewTopic {
	return NewTopic{Name: name, Partitions: partitions, ReplicationFactor: factor}
}

func assigned(name string, replicas ...[]int32) NewTopic {
	topic := topicOf(name, Default, Default)
	for index, nodes := range replicas {
		topic.Assignments = append(topic.Assignments, Assignment{Partition: int32(index), Replicas: nodes})
	}
	return topic
}

func (c *testCluster) create(through *testNode, topic NewTopic) *Topic {
	c.t.Helper()
	created := through.CreateTopics(c.t.Context(), []NewTopic{topic}, false)[0]
	must(c.t, created.Err)
	return through.Image().TopicByID(created.ID)
}

func (c *testCluster) delete(through *testNode, name string) error {
	return through.DeleteTopics(c.t.Context(), []TopicRef{{Name: name}})[0].Err
}

// served finds a partition on whichever node serves it, whatever the metadata says.
func (c *testCluster) served(topic *Topic, index int32) *partition.Partition {
	for _, n := range c.up() {
		if p, err := n.Local(topic, index); err == nil {
			return p
		}
	}
	return nil
}

func (c *testCluster) awaitServed(topic *Topic, index int32) (p *partition.Partition) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%s-%d is served", topic.Name, index), func() bool {
		p = c.served(topic, index)
		return p != nil
	})
	return p
}

func appendRecord(ctx context.Context, p *partition.Partition) partition.Result {
	batch := protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Key: []byte("key"), Value: []byte("value")}})
	return p.Shard().Append(ctx, []partition.Append{{Partition: p, Batch: batch, AcksAll: true}}).Wait(ctx)[0]
}

// wantNextOffset writes a record to each partition, and checks how many came before it.
func (c *testCluster) wantNextOffset(topic *Topic, want int64) {
	c.t.Helper()
	for index := range int32(len(topic.Partitions)) {
		var result partition.Result
		c.eventually("a write is taken", func() bool {
			result = appendRecord(c.t.Context(), c.awaitServed(topic, index))
			return result.Err == nil
		})
		if result.BaseOffset != want {
			c.t.Fatalf("%s-%d: wrote at offset %d, want %d", topic.Name, index, result.BaseOffset, want)
		}
	}
}

// wantUsable checks, without waiting, that every node sends clients to a leader
// that serves each partition, and that all live replicas are in sync.
func (c *testCluster) wantUsable(name string, partitions int) {
	c.t.Helper()
	for _, n := range c.up() {
		topic := n.Image().Topic(name)
		if topic == nil || len(topic.Partitions) != partitions {
			c.t.Fatalf("node %d has topic %q as %+v, want %d partitions", n.id, name, topic, partitions)
		}
		for index, p := range topic.Partitions {
			l := n.Leadership(p)
			if l.Leader == replication.NoLeader || len(l.InSync)+len(l.Offline) != len(p.Replicas) {
				c.t.Fatalf("node %d says of %s-%d: %+v", n.id, name, index, l)
			}
			local, err := c.node(l.Leader).Local(topic, int32(index))
			must(c.t, err)
			must(c.t, local.CheckEpoch(l.Epoch))
		}
	}
}

func (c *testCluster) awaitReconciled() {
	c.t.Helper()
	image, err := c.metadataLeader().refresh(c.t.Context())
	must(c.t, err)
	c.eventually("every shard is reconciled", func() bool {
		return !slices.ContainsFunc(image.shards, func(s shard) bool {
			return !slices.ContainsFunc(c.up(), func(n *testNode) bool { return n.leadsReconciled(s, image.version) })
		})
	})
}

func (c *testCluster) wantGone(topic *Topic) {
	c.t.Helper()
	for index := range int32(len(topic.Partitions)) {
		if c.served(topic, index) != nil {
			c.t.Fatalf("%s-%d is still in its shard", topic.Name, index)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, nil)
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}
