package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
	"splav/replication"
)

// withGrowth runs test, in a bubble, on one node that others can join.
func withGrowth(t *testing.T, test func(t *testing.T, c *testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 0, map[string]string{"offsets.topic.num.partitions": "3"})
		c.start(c.newNode(1, nil))
		test(t, c)
	})
}

func (c *testCluster) newNode(id int32, through *testNode) *testNode {
	n := &testNode{id: id, port: 9092, fs: crashfs.New(crashfs.Plan{Seed: uint64(id)})}
	if n.peerAddress = fmt.Sprintf("%s:%d", n.name(), 9192+len(c.nodes)); through != nil {
		n.join = through.peerAddress
	}
	c.nodes = append(c.nodes, n)
	return n
}

// grow adds nodes, all at once, up to a size.
func (c *testCluster) grow(size int) {
	c.t.Helper()
	through, before := c.up()[0], len(c.nodes)
	for len(c.nodes) < size {
		c.newNode(int32(len(c.nodes)+1), through)
	}
	c.start(c.nodes[before:]...)
}

func (c *testCluster) awaitVoters(want int, replicas int) (voters []int32) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("%d of %d replicas vote", want, replicas), func() bool {
		_, quorum, err := c.up()[0].Quorum(c.t.Context())
		voters = nil
		for _, r := range quorum.GetReplicas() {
			if r.Votes {
				voters = append(voters, r.Node)
			}
		}
		return err == nil && len(voters) == want && len(quorum.Replicas) == replicas
	})
	return voters
}

func (c *testCluster) awaitAllBrokers() {
	c.t.Helper()
	c.eventually("every node reaches every other", func() bool {
		return !slices.ContainsFunc(c.up(), func(n *testNode) bool { return len(n.Brokers()) != len(c.up()) })
	})
}

func (c *testCluster) wantRefused(n *testNode, text string) {
	c.t.Helper()
	err := c.tryStart(n)
	if n.peers != nil {
		select {
		case err = <-n.peers.Failed():
		default:
		}
	}
	if c.powerOff(n); err == nil || !strings.Contains(err.Error(), text) {
		c.t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestVotersFollowTheNodes(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		topic := c.create(c.node(1), topicOf("old", 1, Default))
		c.wantNextOffset(topic, 0)
		for _, step := range [][2]int{{2, 1}, {3, 3}, {4, 3}, {6, 5}} {
			c.grow(step[0])
			c.awaitVoters(step[1], step[0])
		}
		c.awaitAllBrokers()
		c.wantNextOffset(topic, 1)
		c.create(c.node(6), topicOf("new", 6, Default))
		c.wantUsable("new", 6)

		voters := c.awaitVoters(5, 6)
		dead := c.node(voters[1])
		c.powerOff(dead)
		time.Sleep(30 * time.Second)
		if now := c.awaitVoters(5, 6); !slices.Equal(now, voters) {
			t.Fatalf("a short absence changed the voters from %v to %v", voters, now)
		}
		c.eventually("the dead voter is replaced", func() bool { return !slices.Contains(c.awaitVoters(5, 6), dead.id) })
	})
}

func TestVotersSpreadOverRacks(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.awaitVoters(3, 3)
		far := c.newNode(4, c.node(2))
		far.rack = "far"
		c.start(far)
		c.eventually("the other rack has a vote", func() bool { return slices.Contains(c.awaitVoters(3, 4), 4) })
	})
}

func TestSingleNodeGrowsAfterARestartWithAPeerAddress(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *testCluster) {
		first := c.node(1)
		topic := c.create(first, topicOf("kept", 1, Default))
		c.wantNextOffset(topic, 0)
		first.peerAddress = "node1:9192"
		c.restart(first)
		c.grow(3)
		c.awaitVoters(3, 3)
		for _, n := range c.nodes {
			n.join = ""
		}
		c.restart(c.nodes...)
		c.wantNextOffset(topic, 1)
	})
}

func TestJoiningSurvivesACrashAtEveryStep(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		first := c.node(1)
		for step := 1; ; step++ {
			n := c.newNode(int32(step+1), first)
			n.fs = crashfs.New(crashfs.Plan{CrashAt: step, Seed: uint64(step)})
			_ = c.tryStart(n)
			joined := n.peers != nil
			c.powerOff(n)
			// Only a node that the cluster has never heard of needs to be told again.
			if replication.FindPeer(first.Image().roster(), n.id) != nil {
				n.join = ""
			}
			c.start(n)
			if n.ID() != first.ID() {
				t.Fatalf("after a crash at step %d the node is in cluster %s, not %s", step, n.ID(), first.ID())
			}
			if joined {
				break
			}
		}
		if got := len(first.Image().roster().Peers); got != len(c.nodes) || got < 5 {
			t.Fatalf("the roster has %d of %d nodes", got, len(c.nodes))
		}
	})
}

func TestTakenIDIsRefused(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.awaitVoters(3, 3)
		third := c.node(3)
		twin := c.newNode(3, c.node(1))
		twin.machineName, twin.peerAddress = "twin", "twin:9192"
		c.wantRefused(twin, "taken by the node that runs at "+third.peerAddress)
		c.powerOff(third)
		c.wantRefused(twin, "which is down")
		twin.id = 4
		c.start(twin)

		c.wipe(third)
		c.start(third)
		c.awaitAllBrokers()
		c.awaitVoters(3, 4)
	})
}

func TestClusterOfItsOwnCannotJoin(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		loner := c.newNode(2, nil)
		c.start(loner)
		c.powerOff(loner)
		loner.join = c.node(1).peerAddress
		c.wantRefused(loner, "holds a cluster of its own")
	})
}

func TestFirstNodeWithAnEmptyDiskFoundsNoSecondCluster(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.awaitVoters(3, 3)
		topic := c.create(c.node(1), topicOf("kept", 1, 3))
		c.wantNextOffset(topic, 0)
		c.wipe(c.node(1))
		c.start(c.node(1))
		if c.node(1).ID() != c.node(2).ID() || c.node(1).Image().Topic("kept") == nil {
			t.Fatal("it founded another cluster")
		}
		c.wantNextOffset(topic, 1)
	})
}

func TestFirstNodeThatIsItsOnlyPeerFoundsNoSecondCluster(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(3)
		c.awaitVoters(3, 3)
		first := c.node(1)
		c.wipe(first)
		time.Sleep(10 * time.Second)
		first.ownPeer = true
		if c.start(first); first.ID() != c.node(2).ID() {
			t.Fatal("it founded another cluster")
		}
	})
}

func TestEmptiedFoundersReturnToTheNodeThatSurvived(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		survivor := c.newNode(4, nil)
		survivor.join = c.node(1).peers.Address()
		c.start(survivor)
		c.powerOff(c.nodes...)
		survey, err := TakeSurvey(survivor.fs, "data")
		must(t, err)
		must(t, errors.Join(survey.Salvage(), survey.Close()))
		c.start(survivor)
		for _, n := range c.nodes[:3] {
			c.wipe(n)
			if c.start(n); n.ID() != survivor.ID() {
				t.Fatalf("node %d is in another cluster", n.id)
			}
		}
		c.awaitVoters(3, 4)
	})
}

func TestNodeIsFoundAtANewAddress(t *testing.T) {
	withCluster(t, 3, nil, func(t *testing.T, c *testCluster) {
		moved, asleep := c.node(2), c.node(3)
		c.powerOff(asleep)
		moved.peerAddress = "node2:7000"
		c.restart(moved)
		c.create(moved, topicOf("after", 1, 1))
		// These two still give the old address in their peers.
		c.wipe(asleep)
		c.start(asleep)
		c.awaitAllBrokers()
		c.awaitVoters(3, 3)
		c.restart(c.nodes...)
		c.awaitAllBrokers()
	})
}

func TestGrownClusterIsRecoveredFromANodeThatJoined(t *testing.T) {
	withGrowth(t, func(t *testing.T, c *testCluster) {
		c.grow(4)
		c.awaitVoters(3, 4)
		survivor := c.node(4)
		topic := c.create(survivor, assigned("kept", []int32{4, 1, 2}))
		c.wantNextOffset(topic, 0)
		c.powerOff(c.nodes...)
		survey, err := TakeSurvey(survivor.fs, "data")
		must(t, err)
		if !slices.Equal(survey.Peers(), []int32{1, 2, 3}) {
			t.Errorf("the survey names the peers %v", survey.Peers())
		}
		must(t, errors.Join(survey.Salvage(), survey.Close()))
		c.start(survivor)
		c.wantRefused(c.node(2), "recovered without this node")
		for _, n := range c.nodes[:2] {
			c.wipe(n)
			n.join = survivor.peerAddress
			c.start(n)
		}
		c.awaitVoters(3, 3)
		c.wantNextOffset(topic, 1)
		c.decommission(3)
	})
}
