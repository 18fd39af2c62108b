package replication

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestNoClusterIsFoundedWithoutEveryPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 3, 0)
		failures := make(chan error)
		for _, n := range c.nodes[:2] {
			go func() { failures <- c.tryStart(n) }()
		}
		for range 2 {
			if err := <-failures; !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		}
		c.start(c.nodes...)
		c.settle()
	})
}

func TestWrongDirectoryIsRefused(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		third := c.nodes[2]
		_, err := Start(t.Context(), Options{Node: 3, Dir: dataDir, FS: third.fs})
		wantError(t, err, "in use by another process")

		c.powerOff(third)
		_, err = Start(t.Context(), Options{Node: 2, Dir: dataDir, FS: third.fs})
		wantError(t, err, "belongs to node 3")
		_, err = Start(t.Context(), Options{Node: 3, Dir: dataDir, FS: third.fs})
		wantError(t, err, "of the nodes [1 2 3]")

		other := newTestCluster(t, 3, 0)
		other.start(other.nodes...)
		other.powerOff(other.nodes[2])
		third.fs = other.nodes[2].fs
		wantError(t, c.tryStart(third), "another cluster")
		c.write(1, 0)
	})
}

func TestSecondHolderOfAnIDIsRefused(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		_, err := Start(t.Context(), Options{
			Node: 3, Dir: dataDir, FS: crashfs.New(crashfs.Plan{}), Dial: c.network.Dialer("impostor"),
			Peers: map[int32]string{1: "node1", 2: "node2", 3: "impostor"},
		})
		wantError(t, err, "in use by another running process")
		c.settle()
	})
}

func TestWipedNodeRebuildsItself(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		for _, n := range c.nodes {
			c.write(5, 0)
			c.wipe(n)
			c.start(n)
			c.settle()
			if servers := c.nodes[0].instance().servers(); len(servers) != 3 || len(c.nodes[0].instance().voters()) != 3 {
				t.Fatalf("the members are %v", servers)
			}
		}
	})
}

func TestWipedNodeHasNoVote(t *testing.T) {
	for name, lose := range map[string]func(*testCluster, *testNode){
		"disk": (*testCluster).wipe,
		"replica": func(c *testCluster, n *testNode) {
			c.powerOff(n)
			if err := n.fs.Remove(replicaDir(dataDir, testGroup)); err != nil {
				c.t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 3, func(t *testing.T, c *testCluster) {
				c.settle()
				first, second, behind := c.nodes[0], c.nodes[1], c.nodes[2]
				c.powerOff(behind)
				c.write(5, 0)
				c.powerOff(first)
				lose(c, second)
				c.start(second, behind)
				time.Sleep(time.Minute)
				if leader, _ := leaderAmong(c.nodes); leader != nil {
					t.Fatalf("%s leads without the acknowledged lines", leader.name())
				}
				c.start(first)
				c.settle()
			})
		})
	}
}

func TestSalvageBringsBackALostMajority(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.write(5, 0)
		c.settle()
		_, oldTerm := leaderAmong(c.nodes)
		survivor := c.nodes[2]
		_, err := Survey(survivor.fs, dataDir)
		wantError(t, err, "in use")
		for _, n := range c.nodes {
			c.powerOff(n)
		}
		stopped, err := Survey(survivor.fs, dataDir)
		if err != nil || len(stopped.Replicas) != 1 || stopped.Replicas[0].LogErr != nil || stopped.Replicas[0].CheckpointErr != nil {
			t.Fatalf("got %v, %v", stopped, err)
		}
		if err := errors.Join(stopped.Salvage(), stopped.Close()); err != nil {
			t.Fatal(err)
		}
		c.start(survivor)
		c.write(1, 0)
		if _, term := leaderAmong(c.nodes); term < oldTerm+salvageTermJump || survivor.host.Incarnation() != 1 {
			t.Fatalf("term %d, incarnation %d", term, survivor.host.Incarnation())
		}
		wantError(t, c.tryStart(c.nodes[0]), "recovered without this node")
		c.wipe(c.nodes[0])
		c.wipe(c.nodes[1])
		c.start(c.nodes[:2]...)
		c.settle()
	})
}
