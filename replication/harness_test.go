package replication

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
	"splav/replication/memnet"
)

const (
	testGroup GroupID = 7
	dataDir           = "data"
)

// ledger is a state machine that lists its commands.
type ledger struct {
	mu       sync.Mutex
	lines    []string
	catchUps int
	failure  error // for the next Apply
	// These are called, if set, as Recover begins and as Apply ends.
	beforeRecover func()
	afterApply    func() error
}

func (l *ledger) read() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func (l *ledger) Recover(manifest []byte) error {
	if l.beforeRecover != nil {
		l.beforeRecover()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = strings.Fields(string(manifest))
	return nil
}

func (l *ledger) Apply(entries []Entry, results []int) error {
	if err := l.record(entries, results); err != nil || l.afterApply == nil {
		return err
	}
	return l.afterApply()
}

func (l *ledger) record(entries []Entry, results []int) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err, l.failure = l.failure, nil; err != nil {
		return err
	}
	for i, entry := range entries {
		line, _, _ := strings.Cut(string(entry.Command), " ")
		results[i], l.lines = len(l.lines), append(l.lines, line)
	}
	return nil
}

func (l *ledger) Checkpoint() func() ([]byte, error) {
	manifest := []byte(strings.Join(l.read(), " "))
	return func() ([]byte, error) { return manifest, nil }
}

func (*ledger) Checkpointed() {}

func (l *ledger) CatchUp(_ context.Context, _ int32, manifest []byte) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUps++
	return manifest, nil
}

type testNode struct {
	id     int32
	fs     *crashfs.FS
	host   *Host // nil while it is down
	group  *Group[int]
	ledger *ledger
}

func (n *testNode) name() string        { return fmt.Sprint("node", n.id) }
func (n *testNode) instance() *instance { return n.group.replica.current.Load() }

type testCluster struct {
	t       *testing.T
	network *memnet.Network
	nodes   []*testNode

	checkpointBytes int64

	// acknowledged maps each acknowledged line to its place in the ledger.
	mu           sync.Mutex
	acknowledged map[string]int
	proposed     int
}

// withCluster runs test, in a bubble, on a founded cluster.
func withCluster(t *testing.T, size int, test func(t *testing.T, c *testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, size, 0)
		c.start(c.nodes...)
		test(t, c)
	})
}

func newTestCluster(t *testing.T, size int, seed uint64) *testCluster {
	c := &testCluster{t: t, network: memnet.New(), checkpointBytes: 128 << 10, acknowledged: map[string]int{}}
	for id := range int32(size) {
		c.nodes = append(c.nodes, &testNode{id: id + 1, fs: crashfs.New(crashfs.Plan{Seed: seed*8 + uint64(id)})})
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			c.powerOff(n)
		}
	})
	return c
}

func (c *testCluster) options(n *testNode) Options {
	options := Options{
		Node: n.id, Dir: dataDir, FS: n.fs, Dial: c.network.Dialer(n.name()), Peers: map[int32]string{},
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("node", n.id), CheckpointBytes: c.checkpointBytes,
	}
	for _, peer := range c.nodes {
		options.Peers[peer.id] = peer.name()
	}
	var err error
	if options.Listener, err = c.network.Listen(n.name(), n.name()); err != nil {
		c.t.Error(err)
	}
	return options
}

func (c *testCluster) tryStart(n *testNode) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	host, err := Start(ctx, c.options(n))
	if err != nil {
		return err
	}
	n.host, n.ledger = host, &ledger{}
	n.group, err = Open(host, Spec{ID: testGroup, Founders: host.Founders(), Required: true}, n.ledger)
	host.Ready()
	return err
}

func (c *testCluster) start(nodes ...*testNode) {
	c.t.Helper()
	var starts sync.WaitGroup
	for _, n := range nodes {
		starts.Go(func() {
			if err := c.tryStart(n); err != nil {
				c.t.Errorf("%s: %v", n.name(), err)
			}
		})
	}
	if starts.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *testCluster) powerOff(n *testNode) {
	c.network.Kill(n.name())
	n.fs = n.fs.Reboot()
	if n.host != nil {
		_ = n.host.Close()
		n.host = nil
	}
}

func (c *testCluster) wipe(n *testNode) {
	c.powerOff(n)
	n.fs = crashfs.New(crashfs.Plan{})
}

func (c *testCluster) isolate(n *testNode) {
	for _, other := range c.others(n) {
		c.network.Block(n.name(), other.name())
		c.network.Block(other.name(), n.name())
	}
}

func (c *testCluster) others(n *testNode) []*testNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *testNode) bool { return other == n })
}

// within waits for a condition, in the bubble's time.
func (c *testCluster) within(limit time.Duration, what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(limit / 200) {
		if time.Now().After(deadline) {
			c.t.Fatalf("not within %v: %s", limit, what)
		}
	}
}

// leaderAmong returns the node that leads in the highest term, or nil.
func leaderAmong(nodes []*testNode) (leader *testNode, term uint64) {
	for _, n := range nodes {
		if n.host != nil && n.group != nil {
			if own, leading := n.group.Term(); leading && own > term {
				leader, term = n, own
			}
		}
	}
	return leader, term
}

func (c *testCluster) leader() (leader *testNode) {
	c.t.Helper()
	return c.leaderWithin(5*time.Second, c.nodes)
}

func (c *testCluster) leaderWithin(limit time.Duration, nodes []*testNode) (leader *testNode) {
	c.t.Helper()
	c.within(limit, "a leader", func() bool {
		leader, _ = leaderAmong(nodes)
		return leader != nil
	})
	return leader
}

func (c *testCluster) tryWrite(group *Group[int], paddingBytes int) error {
	c.mu.Lock()
	c.proposed++
	line := fmt.Sprint("line", c.proposed)
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(c.t.Context(), 3*time.Second)
	defer cancel()
	term, _ := group.Term()
	place, err := group.Propose(ctx, term, []byte(line), []byte(" "), make([]byte, paddingBytes)).Wait(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.acknowledged[line] = place
	case errors.Is(err, ErrNotLeader):
		c.acknowledged[line] = -1 // It must be nowhere.
	}
	return err
}

func (c *testCluster) write(count, paddingBytes int) {
	c.t.Helper()
	for range count {
		if err := c.tryWrite(c.leader().group, paddingBytes); err != nil {
			c.t.Fatal(err)
		}
	}
}

// settle waits for the preferred leader and a full ISR, and checks every ledger.
func (c *testCluster) settle() {
	c.t.Helper()
	first := c.nodes[0]
	c.within(time.Minute, "all in sync under the preferred leader", func() bool {
		return !slices.ContainsFunc(c.nodes, func(n *testNode) bool {
			seen := n.host.Leadership(testGroup)
			return seen.Node != first.id || len(seen.InSync) != len(c.nodes)
		}) && c.tryWrite(first.group, 0) == nil
	})
	index, err := first.group.Barrier(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	want := first.ledger.read()
	for _, n := range c.nodes {
		if err := n.group.WaitApplied(c.t.Context(), index); err != nil {
			c.t.Fatal(err)
		}
		if got := n.ledger.read(); !slices.Equal(got, want) {
			c.t.Fatalf("%s has %d lines that differ from the leader's %d", n.name(), len(got), len(want))
		}
	}
	places := map[string]int{}
	for place, line := range want {
		if places[line] != 0 {
			c.t.Fatalf("%s is there twice", line)
		}
		places[line] = place + 1
	}
	for line, place := range c.acknowledged {
		if places[line]-1 != place {
			c.t.Fatalf("%s was answered with place %d, and is at %d", line, place, places[line]-1)
		}
	}
}
