package replication

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
)

func TestPreferredNodeLeadsAtOnce(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		withCluster(t, size, func(t *testing.T, c *testCluster) {
			if leader := c.leaderWithin(200*time.Millisecond, c.nodes); leader.id != 1 {
				t.Fatalf("node %d leads", leader.id)
			}
			c.write(10, 0)
			c.settle()
		})
	}
}

func TestFailoverNeedsNoRaftTimer(t *testing.T) {
	for name, fault := range map[string]struct {
		strike func(*testCluster, *testNode)
		limit  time.Duration
	}{
		"kill":      {(*testCluster).powerOff, 100 * time.Millisecond},
		"partition": {(*testCluster).isolate, 1300 * time.Millisecond},
		"one-way partition": {func(c *testCluster, n *testNode) {
			for _, other := range c.others(n) {
				c.network.Block(other.name(), n.name())
			}
		}, 1300 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 3, func(t *testing.T, c *testCluster) {
				c.settle()
				old := c.leader()
				fault.strike(c, old)
				next := c.leaderWithin(fault.limit, c.others(old))
				if err := c.tryWrite(next.group, 0); err != nil {
					t.Fatal(err)
				}
				if inSync := next.host.Leadership(testGroup).InSync; !slices.Equal(inSync, []int32{2, 3}) {
					t.Fatalf("in sync: %v", inSync)
				}
				if c.network.Heal(); old.host == nil {
					c.start(old)
				}
				c.settle()
			})
		})
	}
}

func TestLeaderWithADeadDiskIsReplaced(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		old, revived := c.leader(), make(chan struct{})
		old.fs.Inject(func(crashfs.Op) error { <-revived; return nil })
		if err := c.tryWrite(old.group, 0); !errors.Is(err, ErrUnknownOutcome) {
			t.Errorf("got %v", err)
		}
		time.Sleep(stallLimit)
		next, _ := leaderAmong(c.others(old))
		if close(revived); next == nil {
			t.Fatal("nobody took over")
		}
		c.settle()
	})
}

func TestDeposedLeaderPassesNoBarrier(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		old := c.leader()
		term, _ := old.group.Term()
		c.isolate(old)
		if _, err := old.group.Barrier(t.Context()); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("got %v", err)
		}
		c.network.Heal()
		c.settle()
		if _, err := old.group.Propose(t.Context(), term, []byte("stale")).Wait(t.Context()); !errors.Is(err, ErrNotLeader) {
			t.Fatalf("a proposal for a past term got %v", err)
		}
	})
}

func TestNewLeaderServesOnlyWithAllThatWasAcknowledged(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.write(20, 0)
		for _, n := range c.nodes {
			c.powerOff(n)
		}
		c.network.Delay("node1", "node2", 10*time.Millisecond)
		c.network.Delay("node1", "node3", 10*time.Millisecond)
		c.start(c.nodes...)
		if lines := c.leaderWithin(time.Second, c.nodes).ledger.read(); len(lines) != 20 {
			t.Fatalf("it serves with %d lines", len(lines))
		}
	})
}

func TestHandOverLeavesNoOutcomeUnknown(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		old := c.leader()
		c.network.Delay("node1", "node2", time.Millisecond)
		c.network.Delay("node1", "node3", 2*time.Millisecond)
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				var err error
				for err == nil {
					err = c.tryWrite(old.group, 100)
				}
				if !errors.Is(err, ErrNotLeader) {
					t.Error(err)
				}
			})
		}
		time.Sleep(20 * time.Millisecond)
		began := time.Now()
		old.host.HandOver(t.Context())
		if next, _ := leaderAmong(c.others(old)); next == nil || time.Since(began) > 50*time.Millisecond {
			t.Errorf("after %v the leader is %v", time.Since(began), next)
		}
		writers.Wait()
		c.powerOff(old)
		c.start(old)
		c.settle()
	})
}

func TestHandOverToAHungPeerEndsInAnElection(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		c.isolate(c.nodes[1]) // The first choice, and not yet known to be gone.
		c.nodes[0].host.HandOver(t.Context())
		if leader := c.leaderWithin(time.Second, c.nodes); leader.id != 3 {
			t.Fatalf("node %d leads", leader.id)
		}
		c.write(1, 0)
	})
}

// Its link stays up, so only the hand-over's own limit ends the wait.
func TestHandOverToAPeerWithADeadDiskEndsInAnElection(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		synctest.Wait()
		revived := make(chan struct{})
		defer close(revived)
		c.nodes[1].fs.Inject(func(crashfs.Op) error { <-revived; return nil })
		c.nodes[0].host.HandOver(t.Context())
		if c.nodes[1].instance().log.Stalled(time.Now()) == 0 {
			t.Fatal("node 2 was not asked to take over, so nothing was tested")
		}
		c.leaderWithin(time.Second, c.nodes[2:])
		c.write(1, 0)
	})
}

func TestFollowersComingAndGoingDisturbNothing(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		_, term := leaderAmong(c.nodes)
		c.isolate(c.nodes[1])
		time.Sleep(time.Minute)
		c.network.Heal()
		c.settle()
		c.network.Block("node1", "node3")
		time.Sleep(time.Minute)
		c.network.Heal()
		c.settle()
		c.powerOff(c.nodes[2])
		c.write(5, 0)
		c.start(c.nodes[2])
		c.network.Cut("node1", "node2")
		c.settle()
		if _, now := leaderAmong(c.nodes); now != term {
			t.Fatalf("the term went from %d to %d", term, now)
		}
	})
}

func TestReturningFollowerIsFedAtOnce(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		away := c.nodes[2]
		c.powerOff(away)
		for range 20 {
			c.write(1, 0)
			time.Sleep(3 * time.Second)
		}
		c.start(away)
		c.within(100*time.Millisecond, "back in sync", func() bool { return len(away.host.Leadership(testGroup).InSync) == 3 })
	})
}

func TestWaitReplicatedCountsReplicasInSync(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		group := c.leader().group
		replicate := func() error {
			index, err := group.Barrier(t.Context())
			return errors.Join(err, group.WaitReplicated(t.Context(), index, 3))
		}
		c.network.Delay("node1", "node3", 100*time.Millisecond)
		if began := time.Now(); replicate() != nil || time.Since(began) < 100*time.Millisecond {
			t.Fatalf("it failed, or returned after %v", time.Since(began))
		}
		c.isolate(c.nodes[2])
		if err := replicate(); !errors.Is(err, ErrNotEnoughReplicas) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestFollowerWithADeadDiskLeavesTheISR(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		revived := make(chan struct{})
		c.nodes[2].fs.Inject(func(crashfs.Op) error { <-revived; return nil })
		c.write(1, 0)
		time.Sleep(defaultMaxLag + 2*tick)
		inSync := c.nodes[0].host.Leadership(testGroup).InSync
		if close(revived); !slices.Equal(inSync, []int32{1, 2}) {
			t.Fatalf("in sync: %v", inSync)
		}
		c.settle()
	})
}

func TestProposalsShareASyncAndKeepTheirOrder(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		n := c.leader()
		n.fs.Inject(func(crashfs.Op) error { time.Sleep(time.Millisecond); return nil })
		term, _ := n.group.Term()
		var proposals []*Proposal[int]
		for range 1000 {
			proposals = append(proposals, n.group.Propose(t.Context(), term, []byte("x")))
			n.group.Propose(t.Context(), term)
		}
		for want, p := range proposals {
			if place, err := p.Wait(t.Context()); place != want || err != nil {
				t.Fatalf("proposal %d: place %d, %v", want, place, err)
			}
		}
		if entries := proposals[999].Index() - proposals[0].Index(); entries > 2 {
			t.Fatalf("they took %d entries", entries)
		}
	})
}

func TestCloseResolvesEveryProposal(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		leader := c.leader()
		term, _ := leader.group.Term()
		c.isolate(leader)
		p := leader.group.Propose(t.Context(), term, []byte("x"))
		synctest.Wait()
		c.powerOff(leader)
		if _, err := p.Wait(context.Background()); !errors.Is(err, ErrUnknownOutcome) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestCallsReachOtherNodes(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		c.nodes[1].host.Handle("shout", func(_ context.Context, request []byte) ([]byte, error) {
			return []byte(strings.ToUpper(string(request))), nil
		})
		request := strings.Repeat("a", 1<<20)
		for _, n := range c.nodes {
			if reply, err := n.host.Call(t.Context(), 2, "shout", []byte(request)); string(reply) != strings.ToUpper(request) {
				t.Fatalf("from %s: %v", n.name(), err)
			}
		}
		if _, err := c.nodes[0].host.Call(t.Context(), 3, "shout", nil); err == nil {
			t.Fatal("a node without the method answered")
		}
	})
}
