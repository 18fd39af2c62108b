package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"splav/replication"
)

func (c *testCluster) startOperation(bytesPerSecond int64, leaving ...int32) {
	c.t.Helper()
	_, err := c.up()[0].StartOperation(c.t.Context(), leaving, bytesPerSecond)
	must(c.t, err)
}

func (c *testCluster) awaitOperation(want OperationState, leaving ...int32) {
	c.t.Helper()
	var op *Operation
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the operation is %+v", op)
		}
	}()
	asked := c.up()[slices.IndexFunc(c.up(), func(n *testNode) bool { return !slices.Contains(leaving, n.id) })]
	c.eventually("the operation is "+string(want), func() bool {
		time.Sleep(operationPace)
		op, _ = asked.LatestOperation(c.t.Context())
		return op != nil && op.State == want
	})
}

func (c *testCluster) rebalance() {
	c.t.Helper()
	c.awaitAllBrokers()
	c.startOperation(0)
	c.awaitOperation(OperationDone)
}

// decommission also stops the nodes, once they have heard.
func (c *testCluster) decommission(leaving ...int32) {
	c.t.Helper()
	c.startOperation(0, leaving...)
	c.awaitOperation(OperationDone, leaving...)
	for _, id := range leaving {
		if n := c.node(id); n.peers != nil {
			select {
			case err := <-n.peers.Failed():
				wantError(c.t, err, replication.ErrRemoved)
			case <-time.After(time.Minute):
				c.t.Fatalf("node %d was not told of its removal", id)
			}
			c.powerOff(n)
		}
	}
}

// replicaCounts counts a topic's replicas by node.
func (c *testCluster) replicaCounts(name string) map[int32]int {
	image, err := c.up()[0].refresh(c.t.Context())
	must(c.t, err)
	counts := map[int32]int{}
	for _, p := range image.Topic(name).Partitions {
		for _, node := range p.Replicas {
			counts[node]++
		}
	}
	return counts
}

func (c *testCluster) wantReplicaCounts(name string, want map[int32]int) {
	c.t.Helper()
	if got := c.replicaCounts(name); !maps.Equal(got, want) {
		c.t.Fatalf("%s has the replicas %v by node, want %v", name, got, want)
	}
}

func (c *testCluster) wantEnd(name string, count int64) {
	c.t.Helper()
	c.wantNextOffset(c.up()[0].Image().Topic(name), count)
}

func TestRebalanceRaisesOnlyFactorsThatNobodyChose(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		first := c.node(1)
		c.create(first, topicOf("default", 3, Default))
		c.create(first, topicOf("chosen", 3, 1))
		_, err := first.EnsureOffsetsTopic(t.Context())
		must(t, err)
		c.wantEnd("default", 0)
		c.grow(3)
		c.rebalance()
		c.wantReplicaCounts("default", map[int32]int{1: 3, 2: 3, 3: 3})
		c.wantReplicaCounts(OffsetsTopic, map[int32]int{1: 3, 2: 3, 3: 3})
		c.wantReplicaCounts("chosen", map[int32]int{1: 1, 2: 1, 3: 1})
		c.wantEnd("default", 1)
		if moves, err := first.PlanOperation(t.Context(), nil); err != nil || len(moves) > 0 {
			t.Fatalf("a second rebalance would make %v (%v)", moves, err)
		}
	})
}

func TestClusterOutlivesItsFounders(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		c.create(c.node(1), topicOf("kept", 3, 3))
		c.wantEnd("kept", 0)
		for id := range int32(3) {
			c.newNode(4+id, nil).join = c.node(1).peers.Address()
		}
		c.start(c.nodes[3:]...)
		c.awaitVoters(5, 6)
		c.powerOff(c.node(3))
		c.decommission(1, 2, 3)
		c.awaitVoters(3, 3)
		c.wantReplicaCounts("kept", map[int32]int{4: 3, 5: 3, 6: 3})
		c.restart(c.up()...)
		c.wantEnd("kept", 1)

		// Node 1 knows already. Node 3 slept through it, and hears it from the others.
		c.wantRefused(c.node(1), "has been removed from the cluster")
		c.wantRefused(c.node(3), "has been removed from the cluster")
		again := c.node(1)
		c.wipe(again)
		again.peerAddress, again.join = "node1:7000", c.node(4).peerAddress
		c.start(again)
		c.awaitAllBrokers()
	})
}

func TestSingleNodeIsReplacedByAnother(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.create(c.node(1), topicOf("kept", 2, Default))
		c.wantEnd("kept", 0)
		c.grow(2)
		c.decommission(1)
		c.restart(c.node(2))
		c.awaitVoters(1, 1)
		c.wantEnd("kept", 1)
	})
}

func TestDecommissionFreesARebalanceFromADeadNode(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		topic := c.create(c.node(1), topicOf("kept", 4, 3))
		for offset := range int64(20) {
			c.wantNextOffset(topic, offset)
		}
		c.grow(5)
		c.awaitVoters(5, 5)
		c.startOperation(10)
		time.Sleep(time.Second)
		c.powerOff(c.node(4))
		c.eventually("the dead node is named", func() bool {
			op, _ := c.node(1).LatestOperation(t.Context())
			return op != nil && strings.Contains(op.Obstacle, "node 4")
		})
		c.startOperation(1<<20, 4)
		c.awaitOperation(OperationDone, 4)
		c.awaitVoters(3, 4)
		c.wantEnd("kept", 20)
	})
}

func TestOperationsThatCannotWorkAreRefused(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(4)
		c.awaitVoters(3, 4)
		first := c.node(1)
		c.create(first, assigned("wide", []int32{1, 2, 3}))
		c.create(first, assigned("narrow", []int32{4}))
		c.powerOff(c.node(4))
		c.awaitAllBrokers()
		for text, leaving := range map[string][]int32{
			"node 4 is down":             nil,
			"no node 9":                  {9},
			"without a node":             {1, 2, 3, 4},
			"only 2 nodes would be left": {2, 3},
			"narrow-0 cannot move":       {4},
		} {
			if _, err := first.StartOperation(t.Context(), leaving, 0); err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("%v: got %v, want %q", leaving, err, text)
			}
		}
		wantError(t, first.CancelOperation(t.Context()), kerr.NoReassignmentInProgress)
		must(t, c.delete(first, "narrow"))
		c.decommission(4)
	})
}

func TestSlowDecommissionIsCancelledOrOutlastsACrash(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(4)
		c.awaitVoters(3, 4)
		const records = 200
		topic := c.create(c.node(1), assigned("slow", []int32{1, 2, 3}))
		for offset := range int64(records) {
			c.wantNextOffset(topic, offset)
		}
		c.startOperation(10, 3)
		time.Sleep(5 * time.Second)
		if op, err := c.node(2).LatestOperation(t.Context()); err != nil || op.State != OperationRunning || op.Remaining != 1 {
			t.Fatalf("the throttle did not hold it: %+v, %v", op, err)
		}
		_, err := c.node(2).PlanOperation(t.Context(), nil)
		wantError(t, err, kerr.ReassignmentInProgress)
		must(t, c.node(2).CancelOperation(t.Context()))
		c.awaitOperation(OperationCancelled)
		c.wantReplicaCounts("slow", map[int32]int{1: 1, 2: 1, 3: 1})
		if node, _ := c.node(1).Image().Node(3); node.Draining {
			t.Error("node 3 is still draining")
		}

		c.startOperation(1000, 3)
		c.restart(c.nodes...)
		c.awaitOperation(OperationDone, 3)
		c.powerOff(c.node(3))
		c.wantReplicaCounts("slow", map[int32]int{1: 1, 2: 1, 4: 1})
		c.wantEnd("slow", records)
	})
}

func drawLayout(t *rapid.T) (topics []topicAssignment, nodes Ring) {
	var ids []int32
	for id := range rapid.Int32Range(4, 9).Draw(t, "nodes") {
		ids = append(ids, id)
		nodes = append(nodes, Node{ID: id, Rack: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rack")})
	}
	for i := range rapid.IntRange(0, 8).Draw(t, "topics") {
		topic := topicAssignment{name: fmt.Sprint(i)}
		for range rapid.IntRange(1, 20).Draw(t, "partitions") {
			topic.now = append(topic.now, rapid.Permutation(ids).Draw(t, "replicas")[:3])
		}
		topic.bound = slices.Clone(topic.now)
		topics = append(topics, topic)
	}
	return topics, nodes
}

func carryOut(topics []topicAssignment, moves []Move) {
	for _, move := range moves {
		topics[slices.IndexFunc(topics, func(a topicAssignment) bool { return a.name == move.Topic })].bound[move.Index] = move.To
	}
}

func TestBalanceIsEvenAndFinal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topics, nodes := drawLayout(t)
		carryOut(topics, balance(topics, nodes))
		total, crews := make([]int, len(nodes)), map[crew]bool{}
		for _, topic := range topics {
			led := make([]int, len(nodes))
			for _, replicas := range topic.bound {
				led[replicas[0]]++
				total[replicas[0]]++
				crews[crewOf(replicas)] = true
			}
			if slices.Max(led)-slices.Min(led) > 1 {
				t.Fatalf("topic %s is led %v", topic.name, led)
			}
		}
		if again := balance(topics, nodes); slices.Max(total)-slices.Min(total) > 1 || len(crews) > len(nodes) || len(again) > 0 {
			t.Fatalf("the nodes lead %v, in %d crews, and then %v", total, len(crews), again)
		}
	})
}

func TestEvacuationSpreadsLeaders(t *testing.T) {
	replicas := [][]int32{{1, 2, 3}, {2, 3, 4}, {3, 4, 5}, {4, 5, 6}, {5, 6, 1}, {6, 1, 2}}
	topics := []topicAssignment{{now: replicas, bound: slices.Clone(replicas)}}
	moves, err := evacuate(topics, Ring{{ID: 1}, {ID: 2}, {ID: 3}}, nil, []int32{4, 5, 6})
	must(t, err)
	carryOut(topics, moves)
	led := map[int32]int{}
	for _, replicas := range topics[0].bound {
		led[replicas[0]]++
	}
	if !maps.Equal(led, map[int32]int{1: 2, 2: 2, 3: 2}) {
		t.Fatalf("the nodes lead %v", led)
	}
}

func TestEvacuationReplacesOnlyWhatLeaves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topics, nodes := drawLayout(t)
		moves, err := evacuate(topics, nodes[1:], nil, []int32{0})
		for _, move := range moves {
			lost := slices.DeleteFunc(slices.Clone(move.From), func(node int32) bool { return slices.Contains(move.To, node) })
			if len(slices.Compact(slices.Sorted(slices.Values(move.To)))) != 3 || !slices.Equal(lost, []int32{0}) {
				t.Fatalf("%+v", move)
			}
		}
		carryOut(topics, moves)
		again, againErr := evacuate(topics, nodes[1:], nil, []int32{0})
		if err := errors.Join(err, againErr); err != nil || len(again) > 0 {
			t.Fatalf("%v are left (%v)", again, err)
		}
	})
}
