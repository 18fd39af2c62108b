package partition

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/replication"
)

func TestRetentionFreesEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		brief := plain
		brief.Retention = 5 * time.Second
		c := startNodes(t, 3, neverCheckpointed, map[string]string{"log.retention.check.interval.ms": "1000"},
			definition(orders, brief), definition(scratch, plain))
		c.write(scratch, "a=1")
		c.write(orders, "a=1", "a=2", "a=3")
		time.Sleep(4 * time.Second)
		c.write(orders, "a=4")
		for _, n := range c.all {
			c.await("the first segment to go", func() bool {
				_, err := n.disk.Size(firstSegment(n.held(orders)))
				return err != nil
			})
			if got := contents(t, n.held(orders)); !slices.Equal(got, []string{"3:a=4"}) {
				t.Errorf("%s holds %v", n.name(), got)
			}
		}
		_, _, err := c.partition(orders).Read(2, 1000, true)
		wantError(t, "before the start", err, kerr.OffsetOutOfRange)
		if got := contents(t, c.partition(scratch)); len(got) != 1 {
			t.Errorf("without a limit: %v", got)
		}
	})
}

func TestAProducerReturnsAfterItsStateExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, neverCheckpointed,
			map[string]string{"producer.id.expiration.ms": "5000", "producer.id.expiration.check.interval.ms": "1000"},
			definition(orders, plain))
		p := c.partition(orders)
		must(t, produce(p, true, from(1, 0, batchOf("a=1"))).Err)
		time.Sleep(4 * time.Second)
		wantError(t, "a gap while remembered", produce(p, true, from(1, 9, batchOf("a=2"))).Err, kerr.OutOfOrderSequenceNumber)
		time.Sleep(3 * time.Second)
		must(t, produce(p, true, from(1, 9, batchOf("a=2"))).Err)
	})
}

func TestCompactionStaysBelowTheCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, replication.Options{CheckpointAge: time.Minute}, map[string]string{"log.cleaner.backoff.ms": "500"},
			definition(accounts, compacted))
		p := c.partition(accounts)
		for i := range 10 {
			c.write(accounts, fmt.Sprint("a=", i))
		}
		time.Sleep(10 * time.Second)
		if got := contents(t, p); len(got) != 10 {
			t.Fatalf("before any checkpoint: %v", got)
		}
		c.await("compaction", func() bool { return len(contents(t, p)) < 10 })

		for i := range 10 {
			c.write(accounts, fmt.Sprint("a=", 10+i))
		}
		time.Sleep(10 * time.Second)
		if got := contents(t, p); len(got) < 11 || got[len(got)-11] != "9:a=9" {
			t.Fatalf("the checkpoint's last value, or a later one, is gone: %v", got)
		}
	})
}

func TestDamageIsRepairedFromAnotherReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 3, oftenCheckpointed, nil, definition(orders, plain))
		c.write(orders, "a=1", "a=2", "a=3", "a=4")
		want := contents(t, c.partition(orders))
		time.Sleep(10 * time.Second)
		leader, follower := c.all[0], c.all[1]

		// The scrub finds what no reader would.
		must(t, follower.disk.FlipBit(firstSegment(follower.held(orders)), 65))
		follower.store.scrubAll(t.Context())
		synctest.Wait()
		if got := contents(t, follower.held(orders)); !slices.Equal(got, want) {
			t.Errorf("the follower holds %v", got)
		}

		name := firstSegment(leader.held(orders))
		c.kill(leader)
		must(t, leader.disk.FlipBit(name, 65))
		c.start(leader)
		c.awaitInSync(3)
		_, _, err := c.partition(orders).Read(0, 1000, true)
		wantError(t, "the first read", err, kerr.KafkaStorageError)
		synctest.Wait()
		if got := contents(t, leader.held(orders)); !slices.Equal(got, want) {
			t.Errorf("the leader holds %v", got)
		}
	})
}

func TestDamageWithNoOtherReplicaIsNamedAndContained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, oftenCheckpointed, nil, definition(orders, plain), definition(scratch, plain))
		c.write(orders, "a=1", "a=2", "a=3", "a=4")
		time.Sleep(5 * time.Second)
		n, name := c.all[0], firstSegment(c.partition(orders))
		c.kill(n)
		must(t, n.disk.Remove(name))
		c.start(n)

		p := c.partition(orders)
		_, _, err := p.Read(0, 1000, true)
		wantError(t, "a read of a missing file", err, kerr.KafkaStorageError)
		if !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "offsets 0 to 2") {
			t.Errorf("the error is %q", err)
		}
		records, _, err := p.Read(3, 1000, true)
		must(t, err)
		must(t, records.Close())
		c.write(scratch, "a=1")
		c.write(orders, "a=5")
	})
}

func TestAFullDiskStopsOnlyProducers(t *testing.T) {
	for name, full := range map[string]int{"the leader's": 0, "a follower's": 2} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := startNodes(t, 3, oftenCheckpointed, map[string]string{"splav.disk.reserve.bytes": "2000000"},
					definition(orders, plain), definition(accounts, compacted), definition(scratch, plain))
				c.all[full].disk.SetCapacity(4_000_000)
				ctx := t.Context()
				var err error
				c.await("a refusal", func() bool {
					err = produce(c.partition(scratch), true, batchOf("a="+strings.Repeat("x", 20_000))).Err
					return err != nil
				})
				wantError(t, "a producer", err, kerr.KafkaStorageError)
				wantError(t, "another producer", produce(c.partition(orders), true, batchOf("a=x")).Err, kerr.KafkaStorageError)
				wantEnd(t, c.partition(orders), 0)

				p := c.partition(accounts)
				epoch, err := p.LeaderEpoch()
				must(t, err)
				must(t, p.AppendFenced(ctx, epoch, batchOf("a=1")).Wait(ctx)[0].Err)
				must(t, p.Shard().Reconcile(ctx, 2, nil, [][16]byte{scratch.Topic}))
				c.await("writes to resume", func() bool { return produce(c.partition(orders), true, batchOf("a=1")).Err == nil })
				must(t, p.CheckEpoch(epoch))
			})
		})
	}
}

func TestTheDefaultReserveSuitsSmallAndCrowdedDisks(t *testing.T) {
	const gib = 1 << 30
	for _, c := range []struct {
		free, total int64
		low         bool
	}{{2 * gib, 1000 * gib, false}, {gib / 2, 1000 * gib, true}, {gib / 2, gib, false}, {gib / 20, gib, true}} {
		if low := c.free < reserveOf(-1, c.total); low != c.low {
			t.Errorf("%+v: got %v", c, low)
		}
	}
}
