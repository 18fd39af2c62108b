package partition

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"splav/disk/crashfs"
	"splav/protocol"
	"splav/replication"
	"splav/replication/memnet"
	"splav/settings"
)

// node is a real Host and Store with one shard, for use inside synctest.
type node struct {
	id    int32
	disk  *crashfs.FS
	host  *replication.Host
	store *Store
	shard *Shard
}

func (n *node) name() string { return fmt.Sprint("node", n.id) }

// held returns the node's replica, whether or not it leads.
func (n *node) held(id ID) *Partition { return n.shard.machine.table.Load().byID[id] }

type nodes struct {
	t        *testing.T
	network  *memnet.Network
	all      []*node
	settings *settings.Broker
	options  replication.Options
}

// startNodes takes the checkpoint limits from options, and defines the partitions.
func startNodes(t *testing.T, count int32, options replication.Options, given map[string]string, definitions ...Definition) *nodes {
	c := &nodes{t: t, network: memnet.New(), options: options}
	var err error
	c.settings, err = settings.NewBroker(given)
	must(t, err)
	for id := range count {
		c.all = append(c.all, &node{id: id + 1, disk: crashfs.New(crashfs.Plan{Seed: uint64(id)})})
	}
	t.Cleanup(func() { c.kill(c.all...) })
	c.start(c.all...)
	must(t, c.leader().shard.Reconcile(t.Context(), 1, definitions, nil))
	c.awaitInSync(int(count))
	return c
}

func (c *nodes) start(some ...*node) {
	var starting sync.WaitGroup
	for _, n := range some {
		starting.Go(func() {
			if err := c.startOne(n); err != nil {
				c.t.Error(err)
			}
		})
	}
	if starting.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *nodes) startOne(n *node) (err error) {
	o := c.options
	o.Node, o.Dir, o.FS = n.id, "/data", n.disk
	o.Logger = slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("node", n.id)
	if len(c.all) > 1 {
		o.Peers, o.Dial = map[int32]string{}, c.network.Dialer(n.name())
		for _, peer := range c.all {
			o.Peers[peer.id] = peer.name() + ":9093"
		}
		if o.Listener, err = c.network.Listen(n.name(), o.Peers[n.id]); err != nil {
			return err
		}
	}
	if n.host, err = replication.Start(context.Background(), o); err != nil {
		return err
	}
	n.store = NewStore(Options{Host: n.host, FS: n.disk, Settings: c.settings, Logger: o.Logger})
	n.shard, err = n.store.Open(replication.Spec{ID: 1, Founders: n.host.Founders()})
	n.host.Ready()
	return err
}

// kill cuts the power.
func (c *nodes) kill(some ...*node) {
	for _, n := range some {
		n.disk.Crash()
		c.network.Kill(n.name())
	}
	for _, n := range some {
		if n.host != nil {
			_ = n.host.Close() // its disk is gone
			n.store.Close()
		}
		n.host, n.disk = nil, n.disk.Reboot()
	}
}

// await spends synctest's time, not the wall clock's.
func (c *nodes) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (n *node) leads() bool {
	if n.host == nil {
		return false
	}
	_, leading := n.shard.Term()
	return leading
}

func (c *nodes) leader() *node {
	c.t.Helper()
	i := -1
	c.await("a leader", func() bool {
		i = slices.IndexFunc(c.all, (*node).leads)
		return i >= 0
	})
	return c.all[i]
}

// awaitInSync also waits for the preferred leader, if it is up, so that none takes over later.
func (c *nodes) awaitInSync(replicas int) {
	c.t.Helper()
	c.await(fmt.Sprint(replicas, " replicas in sync"), func() bool {
		leader := c.leader()
		return len(leader.host.Leadership(1).InSync) == replicas && (leader == c.all[0] || c.all[0].host == nil)
	})
}

func (c *nodes) partition(id ID) *Partition {
	c.t.Helper()
	p, err := c.leader().shard.Partition(id)
	must(c.t, err)
	return p
}

func produce(p *Partition, acksAll bool, batch protocol.Batch) Result {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return p.Shard().Append(ctx, []Append{{Partition: p, Batch: batch, AcksAll: acksAll}}).Wait(ctx)[0]
}

// write stores each record as a batch of its own.
func (c *nodes) write(id ID, records ...string) {
	c.t.Helper()
	for _, record := range records {
		must(c.t, produce(c.partition(id), true, batchOf(record)).Err)
	}
}
