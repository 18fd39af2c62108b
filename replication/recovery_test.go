package replication

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk"
	"splav/disk/crashfs"
)

var faultSeeds = flag.Uint64("seeds", 20, "how many seeds TestRandomFaults tries")

func TestFollowerBehindTheLogCatchesUp(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		away := c.nodes[2]
		c.powerOff(away)
		c.write(50, 20_000)
		c.start(away)
		c.settle()
		if away.ledger.catchUps != 1 {
			t.Fatalf("%d catch-ups", away.ledger.catchUps)
		}
	})
}

func TestACatchUpCountsAsAppliedOnlyOnceItIsRecovered(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		away, resume := c.nodes[2], make(chan struct{})
		c.isolate(away)
		time.Sleep(2 * silenceLimit)
		index, err := c.leader().group.Barrier(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		c.write(50, 20_000)
		synctest.Wait()
		away.ledger.beforeRecover = func() { <-resume }
		c.network.Heal()
		time.Sleep(5 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := away.group.WaitApplied(ctx, index+1); err == nil {
			t.Errorf("it passes for current with %d lines", len(away.ledger.read()))
		}
		close(resume)
		c.settle()
	})
}

func TestQuietGroupCheckpointsAndErasesItsLog(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.write(3, 0)
		time.Sleep(2*purgeInterval + defaultCheckpointAge)
		for _, n := range c.nodes {
			if in := n.instance(); in.checkpoints.hasNews() || in.log.Base() != in.log.Last() {
				t.Fatalf("%s still has the entries after %v", n.name(), in.log.Base())
			}
		}
		c.settle()
	})
}

func TestCheckpointsGiveWayToABurstWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCluster(t, 1, 0)
		c.checkpointBytes = 1 << 20
		c.start(c.nodes...)
		n := c.leader()
		n.fs.Inject(func(op crashfs.Op) error {
			if op.Kind == crashfs.Sync && filepath.Base(filepath.Dir(op.Name)) == walDir {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		})
		checkpoints := n.instance().checkpoints
		var longest int64
		for range 300 {
			c.write(1, 30_000)
			longest = max(longest, checkpoints.backlogBytes())
		}
		if longest < 3*c.checkpointBytes || longest > (burstFactor+1)*c.checkpointBytes {
			t.Fatalf("the log grew to %d bytes", longest)
		}
		c.within(defaultCheckpointAge+2*tick, "a checkpoint after the burst", func() bool { return !checkpoints.hasNews() })
	})
}

func TestFailedApplyIsReplayedFromTheCheckpoint(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.write(3, 0)
		leader := c.leader()
		leader.ledger.failure = syscall.ENOSPC
		if err := c.tryWrite(leader.group, 0); !errors.Is(err, ErrUnknownOutcome) {
			t.Fatalf("got %v", err)
		}
		c.leaderWithin(500*time.Millisecond, c.nodes)
		c.settle()
	})
}

func TestHalfAppliedStateIsNeverCheckpointed(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.write(3, 0)
		n := c.nodes[0]
		n.ledger.afterApply = func() error {
			n.ledger.afterApply = nil
			time.Sleep(2 * defaultCheckpointAge) // so that a checkpoint is waiting its turn
			return syscall.ENOSPC
		}
		if err := c.tryWrite(n.group, 0); !errors.Is(err, ErrUnknownOutcome) {
			t.Fatalf("got %v", err)
		}
		time.Sleep(2 * defaultCheckpointAge)
		c.settle()
	})
}

func TestDamagedReplicaRejoinsAsANewOne(t *testing.T) {
	dir := replicaDir(dataDir, testGroup)
	for name, offset := range map[string]int64{
		filepath.Join(dir, checkpointFile):                 20,
		filepath.Join(dir, walDir, "0000000000000001.wal"): disk.BlockBytes + 20,
	} {
		withCluster(t, 3, func(t *testing.T, c *testCluster) {
			c.write(3, 0)
			n := c.nodes[1]
			old := n.instance().id
			c.powerOff(n)
			if err := n.fs.FlipBit(name, offset); err != nil {
				t.Fatal(err)
			}
			c.start(n)
			kept := func() bool {
				names, _ := n.fs.List(filepath.Dir(dir))
				return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, damagedInfix) })
			}
			if n.instance().id == old || !kept() {
				t.Fatalf("with %s damaged it is %s, and the old data is kept: %v", name, n.instance().id, kept())
			}
			c.settle()
			c.within(time.Minute, "the damaged copy is freed", func() bool { return !kept() })
		})
	}
}

func TestReplicaThatStaysUnreadableRejoinsAsANewOne(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		n := c.nodes[1]
		old := n.instance().id
		var setAside atomic.Bool
		n.fs.Inject(func(op crashfs.Op) error {
			if op.Kind == crashfs.Rename && !strings.Contains(op.Name, checkpointFile) {
				setAside.Store(true)
			}
			if op.Kind == crashfs.Read && strings.HasSuffix(op.Name, ".wal") && !setAside.Load() {
				return syscall.EIO
			}
			return nil
		})
		n.instance().stop(syscall.EIO)
		if time.Sleep(maxRestartDelay); setAside.Load() {
			t.Fatal("it gave up on the disk at once")
		}
		c.within(5*time.Minute, "a new replica", func() bool { return n.instance() != nil && n.instance().id != old })
		c.settle()
	})
}

func TestStuckFollowerDoesNotKeepTheLogForEver(t *testing.T) {
	withCluster(t, 3, func(t *testing.T, c *testCluster) {
		c.settle()
		c.nodes[2].fs.Inject(func(crashfs.Op) error { return syscall.ENOSPC })
		c.write(3, 0)
		time.Sleep((maxPinnedPurges + 2) * purgeInterval)
		if log := c.leader().instance().log; log.Base() != log.Last() {
			t.Fatalf("the leader still has the entries after %v", log.Base())
		}
		c.nodes[2].fs.Inject(nil)
		c.settle()
	})
}

func TestOnlyCopyIsNotDiscardedWhenDamaged(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.write(3, 0)
		n := c.nodes[0]
		c.powerOff(n)
		name := filepath.Join(replicaDir(dataDir, testGroup), walDir, "0000000000000001.wal")
		if err := n.fs.FlipBit(name, disk.BlockBytes+20); err != nil {
			t.Fatal(err)
		}
		wantError(t, c.tryStart(n), name)
	})
}

// everyStep makes each disk operation of one node fail in turn, during founding,
// votes, appends, checkpoints, recycling and a catch-up.
func everyStep(t *testing.T, victim int, arm func(fs *crashfs.FS, step int) (struck func() bool), all bool) {
	for step, reached := 1, true; reached; step++ {
		synctest.Test(t, func(t *testing.T) {
			c := newTestCluster(t, 3, uint64(step))
			n := c.nodes[victim]
			struck := arm(n.fs, step)
			var starts sync.WaitGroup
			for _, node := range c.nodes {
				starts.Go(func() { _ = c.tryStart(node) })
			}
			starts.Wait()
			for round := 0; round < 16 && !struck(); round++ {
				switch round {
				case 4:
					c.isolate(n)
				case 13:
					c.network.Heal()
				}
				time.Sleep(400 * time.Millisecond)
				if leader, _ := leaderAmong(c.nodes); leader != nil {
					_ = c.tryWrite(leader.group, 60_000)
				}
			}
			reached = struck()
			c.network.Heal()
			var down []*testNode
			for _, node := range c.nodes {
				if all || node.fs.Crashed() || node.host == nil || node.group == nil {
					c.powerOff(node)
					down = append(down, node)
				}
			}
			n.fs.Inject(nil)
			n.fs.CrashAfter(0)
			c.start(down...)
			c.settle()
			if !reached && !all && n.ledger.catchUps == 0 {
				t.Fatal("the script never made the node catch up")
			}
		})
		if t.Failed() {
			t.Fatalf("at step %d", step)
		}
	}
}

func TestAcknowledgedCommandsSurviveEveryCrash(t *testing.T) {
	crash := func(fs *crashfs.FS, step int) func() bool {
		fs.CrashAfter(step)
		return fs.Crashed
	}
	t.Run("leader", func(t *testing.T) { everyStep(t, 0, crash, false) })
	t.Run("follower", func(t *testing.T) { everyStep(t, 2, crash, false) })
	t.Run("all nodes", func(t *testing.T) { everyStep(t, 0, crash, true) })
}

func TestAcknowledgedCommandsSurviveEveryDiskError(t *testing.T) {
	everyStep(t, 0, func(fs *crashfs.FS, step int) func() bool {
		var count atomic.Int64
		fs.Inject(func(op crashfs.Op) error {
			if op.Mutates() && count.Add(1) == int64(step) {
				return []error{syscall.EIO, syscall.ENOSPC}[step%2]
			}
			return nil
		})
		return func() bool { return count.Load() >= int64(step) }
	}, false)
}

func TestRandomFaults(t *testing.T) {
	for seed := range *faultSeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runRandomFaults(t, seed) })
		})
	}
}

func runRandomFaults(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	c := newTestCluster(t, 3+2*int(seed%4/3), seed)
	c.start(c.nodes...)
	var writers sync.WaitGroup
	for range 40 {
		n, other := c.nodes[random.IntN(len(c.nodes))], c.nodes[random.IntN(len(c.nodes))]
		switch random.IntN(10) {
		case 0, 1:
			c.powerOff(n)
		case 2:
			c.isolate(n)
		case 3:
			c.network.Block(n.name(), other.name())
		case 4:
			c.network.Delay(n.name(), other.name(), time.Duration(random.IntN(300))*time.Millisecond)
		case 5:
			c.network.Cut(n.name(), other.name())
		case 6:
			pause := time.Duration(random.IntN(30)) * time.Millisecond
			n.fs.Inject(func(crashfs.Op) error { time.Sleep(pause); return nil })
		default:
			c.heal()
		}
		for _, node := range c.nodes {
			if group, padding := node.group, random.IntN(30_000); node.host != nil {
				writers.Go(func() {
					for range 4 {
						_ = c.tryWrite(group, padding)
						time.Sleep(30 * time.Millisecond)
					}
				})
			}
		}
		time.Sleep(time.Duration(random.IntN(1<<random.IntN(13))) * time.Millisecond)
	}
	writers.Wait()
	c.heal()
	c.settle()
}

func (c *testCluster) heal() {
	c.network.Heal()
	c.start(slices.DeleteFunc(slices.Clone(c.nodes), func(n *testNode) bool { return n.host != nil })...)
}
