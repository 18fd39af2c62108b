package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/bench/launch"
)

const (
	topic      = "orders"
	partitions = 4
	nodes      = 3

	// These only turn a hang into a failure.
	testTimeout = 4 * time.Minute
	waitTimeout = time.Minute

	pollInterval = 50 * time.Millisecond
)

// cluster is one test's nodes. Its methods fail that test.
type cluster struct {
	*launch.Cluster
	t   *testing.T
	ctx context.Context
}

// newCluster starts three nodes and creates the topic. It makes the test parallel.
func newCluster(t *testing.T, settings map[string]string) *cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	all := map[string]string{"group.initial.rebalance.delay.ms": "0"}
	maps.Copy(all, settings)
	launched, err := launch.Splav(ctx, launch.Options{Binary: splavBinary, Dir: t.TempDir(), Nodes: nodes, Settings: all})
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{Cluster: launched, t: t, ctx: ctx}
	t.Cleanup(c.close)
	c.createTopic(topic, partitions, nil)
	return c
}

func (c *cluster) close() {
	c.Close()
	for _, node := range c.Nodes() {
		if strings.Contains(c.logOf(node.ID()), "\ngoroutine ") {
			c.t.Errorf("node %d crashed", node.ID())
		}
	}
	if c.t.Failed() {
		for _, node := range c.Nodes() {
			c.t.Logf("the log of node %d:\n%s", node.ID(), c.logOf(node.ID()))
		}
	}
}

func (c *cluster) logOf(node int32) string {
	text, err := os.ReadFile(c.Node(node).LogFile())
	if err != nil {
		c.t.Error(err)
	}
	return string(text)
}

// newClient returns a stock client that retries sooner than by default.
func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers()...),
		kgo.WithContext(c.ctx),
		kgo.MetadataMinAge(pollInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return 2 * pollInterval }),
		kgo.RequestRetries(int(waitTimeout / (2 * pollInterval))),
		kgo.AlwaysRetryEOF(), // a node may be killed between accepting and answering
	}, options...)...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

// admin returns a new client of the running nodes, for one question. In admin
// requests, franz-go gives up on a dead seed and keeps asking a dead coordinator.
func (c *cluster) admin() *kadm.Client {
	var seeds []string
	for _, node := range c.runningNodes() {
		seeds = append(seeds, c.Node(node).Address())
	}
	return kadm.NewClient(c.newClient(kgo.SeedBrokers(seeds...)))
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// await repeats check until it returns nil.
func (c *cluster) await(what string, check func() error) {
	c.t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || c.ctx.Err() != nil {
			c.t.Fatalf("waiting until %s: %v", what, err)
		}
		time.Sleep(pollInterval)
	}
}

func equal[T any](c *cluster, what string, want, got T) {
	c.t.Helper()
	if err := differ(want, got); err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

func differ[T any](want, got T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateErrors()); diff != "" {
		return fmt.Errorf("-want +got:\n%.4000s", diff)
	}
	return nil
}

func (c *cluster) createTopic(name string, partitions int32, configs map[string]*string) {
	c.t.Helper()
	_, err := c.admin().CreateTopic(c.ctx, partitions, nodes, configs, name)
	c.must(err)
	c.awaitHealthy(name)
}

// restart starts a stopped node.
func (c *cluster) restart(node int32) {
	c.t.Helper()
	c.must(c.Node(node).Start(c.ctx))
	c.must(c.Node(node).WaitReady(c.ctx))
}

func (c *cluster) runningNodes() (ids []int32) {
	for _, node := range c.Nodes() {
		if node.Running() {
			ids = append(ids, node.ID())
		}
	}
	return ids
}

type partitionState = kmsg.MetadataResponseTopicPartition

// metadataFrom returns one node's view of a topic, in order of partition.
func (c *cluster) metadataFrom(node int32, name string) ([]partitionState, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	client := c.newClient()
	defer client.Close()
	response, err := request.RequestWith(c.ctx, client.SeedBrokers()[node-1])
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) == 0 {
		return nil, errors.New("the topic is unknown")
	}
	states := response.Topics[0].Partitions
	slices.SortFunc(states, func(a, b partitionState) int { return int(a.Partition - b.Partition) })
	return states, nil
}

// awaitPartitions waits until every running node reports every partition as wanted.
func (c *cluster) awaitPartitions(name, what string, wanted func(partitionState) bool) (states []partitionState) {
	c.t.Helper()
	c.await(what, func() (err error) {
		for _, node := range c.runningNodes() {
			if states, err = c.metadataFrom(node, name); err != nil {
				return fmt.Errorf("node %d: %w", node, err)
			}
			for _, p := range states {
				if !wanted(p) {
					return fmt.Errorf("node %d says that partition %d has leader %d, replicas %v and ISR %v", node, p.Partition, p.Leader, p.Replicas, p.ISR)
				}
			}
		}
		return nil
	})
	return states
}

// awaitInSync waits until the running nodes are exactly the ISR, and one of them leads.
func (c *cluster) awaitInSync(name string) []partitionState {
	c.t.Helper()
	running := c.runningNodes()
	return c.awaitPartitions(name, fmt.Sprint("the ISR is ", running), func(p partitionState) bool {
		return slices.Equal(slices.Sorted(slices.Values(p.ISR)), running) && slices.Contains(running, p.Leader)
	})
}

// awaitHealthy waits until all replicas are in sync and the preferred ones lead.
func (c *cluster) awaitHealthy(name string) []partitionState {
	c.t.Helper()
	return c.awaitPartitions(name, "all replicas are in sync and the preferred ones lead", func(p partitionState) bool {
		return len(p.Replicas) == nodes && len(p.ISR) == nodes && p.Leader == p.Replicas[0]
	})
}
