package partition

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/disk/crashfs"
	"splav/protocol"
	"splav/replication"
)

var (
	// Under oftenCheckpointed, a few hundred kilobytes push a stopped replica off the log.
	oftenCheckpointed = replication.Options{CheckpointBytes: 64 << 10, CheckpointAge: time.Second}
	neverCheckpointed = replication.Options{CheckpointAge: 1000 * time.Hour}
)

func wantError(t *testing.T, what string, got error, want *kerr.Error) {
	t.Helper()
	if protocol.ErrorCode(got) != want.Code {
		t.Fatalf("%s: got %v, want %s", what, got, want.Message)
	}
}

func wantEnd(t *testing.T, p *Partition, end int64) {
	t.Helper()
	offsets, err := p.Offsets()
	if err != nil || offsets.End != end {
		t.Fatalf("the log ends at %d (%v), want %d", offsets.End, err, end)
	}
}

// outrun writes until the write-ahead log no longer reaches a stopped replica.
func (c *nodes) outrun() {
	for range 30 {
		c.write(scratch, "filler="+strings.Repeat("x", 32<<10))
		time.Sleep(100 * time.Millisecond)
	}
}

// rejoin starts the preferred leader, and checks that it needed a catch-up to lead again.
func (c *nodes) rejoin() {
	c.t.Helper()
	source, pulled := c.leader(), make(chan struct{}, 1)
	source.host.Handle(pullMethod, func(ctx context.Context, request []byte) ([]byte, error) {
		nudge(pulled)
		return source.store.servePull(ctx, request)
	})
	c.start(c.all[0])
	c.awaitInSync(3)
	if len(pulled) == 0 {
		c.t.Fatal("the replica pulled nothing")
	}
}

func TestTheLastFiveBatchesAreNeverStoredTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 3, oftenCheckpointed, nil, definition(orders, plain), definition(scratch, plain))
		sent := 0
		send := func(i int) Result {
			return produce(c.partition(orders), true, from(9, 2*i, batchOf("a=1", "b=2")))
		}
		sendMore := func() {
			for range 6 {
				must(t, send(sent).Err)
				sent++
			}
		}
		resend := func(after string) {
			for i := sent - 5; i < sent; i++ {
				if got := send(i); got.Err != nil || got.BaseOffset != int64(2*i) {
					t.Fatalf("batch %d after %s: %+v", i, after, got)
				}
			}
			wantError(t, "the sixth from last", send(sent-6).Err, kerr.OutOfOrderSequenceNumber)
			wantEnd(t, c.partition(orders), int64(2*sent))
		}

		sendMore()
		c.kill(c.all[0])
		c.awaitInSync(2)
		resend("a failover")

		sendMore()
		c.outrun()
		c.rejoin()
		resend("a catch-up")

		sendMore()
		c.kill(c.all...)
		c.start(c.all...)
		c.awaitInSync(3)
		resend("a restart")
	})
}

func TestAReplicaThatCaughtUpLeadsWithTheSameRecords(t *testing.T) {
	for _, wiped := range []bool{false, true} {
		t.Run(fmt.Sprint("wiped=", wiped), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := startNodes(t, 3, oftenCheckpointed, map[string]string{"log.cleaner.backoff.ms": "500"},
					definition(orders, plain), definition(accounts, compacted), definition(scratch, plain))
				c.write(orders, "a=1", "b=2")
				c.write(accounts, "closed=1", "open=1")
				c.await("a checkpoint", func() bool { return c.all[0].held(accounts).durableEnd.Load() == 2 })
				c.kill(c.all[0])
				if wiped {
					c.all[0].disk = crashfs.New(crashfs.Plan{})
				}
				c.awaitInSync(2)
				c.write(orders, "c=3")
				c.write(accounts, "closed", "open=2", "open=3", "open=4", "open=5", "open=6", "open=7")
				c.outrun()
				if kept := strings.Join(contents(t, c.partition(accounts)), " "); strings.Contains(kept, "closed") {
					t.Fatalf("the leader still has %s", kept)
				}
				c.rejoin()
				if got := contents(t, c.partition(orders)); !slices.Equal(got, []string{"0:a=1", "1:b=2", "2:c=3"}) {
					t.Errorf("orders: %v", got)
				}
				if got := latest(contents(t, c.partition(accounts))); !maps.Equal(got, map[string]string{"open": "7"}) {
					t.Errorf("accounts: %v", got)
				}
			})
		})
	}
}

func TestADeposedCoordinatorIsFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 3, neverCheckpointed, nil, definition(accounts, compacted))
		ctx, p := t.Context(), c.partition(accounts)
		loadedAt, err := p.LeaderEpoch()
		must(t, err)
		must(t, p.AppendFenced(ctx, loadedAt, batchOf("a=1"), batchOf("a=2")).Wait(ctx)[1].Err)
		watcher := NewWatcher()
		defer watcher.Close()
		watcher.Watch(p)

		for _, other := range c.all[1:] {
			c.network.Block(c.all[0].name(), other.name())
			c.network.Block(other.name(), c.all[0].name())
		}
		unsure := p.AppendFenced(ctx, loadedAt, batchOf("a=lost"))
		wantError(t, "a barrier without a majority", p.Barrier(ctx), kerr.NotLeaderForPartition)
		wantError(t, "a write without a majority", unsure.Wait(ctx)[0].Err, kerr.RequestTimedOut)
		<-watcher.Woken()
		wantError(t, "a write once deposed", p.AppendFenced(ctx, loadedAt, batchOf("a=x")).Refused(), kerr.NotLeaderForPartition)
		_, _, err = p.Read(0, 1000, true)
		wantError(t, "a read once deposed", err, kerr.NotLeaderForPartition)

		c.awaitOtherLeader()
		c.write(accounts, "a=3")
		c.network.Heal()
		c.awaitInSync(3)
		p = c.partition(accounts)
		wantError(t, "a write in the old epoch", p.AppendFenced(ctx, loadedAt, batchOf("a=x")).Wait(ctx)[0].Err, kerr.FencedLeaderEpoch)
		wantError(t, "an old epoch", p.CheckEpoch(loadedAt), kerr.FencedLeaderEpoch)
		wantError(t, "a future epoch", p.CheckEpoch(loadedAt+100), kerr.UnknownLeaderEpoch)
		if got := contents(t, p); !slices.Equal(got, []string{"0:a=1", "1:a=2", "2:a=3"}) {
			t.Errorf("the log holds %v", got)
		}
		if epoch, end, err := p.EndOfEpoch(loadedAt); epoch != loadedAt || end != 2 || err != nil {
			t.Errorf("epoch %d ends as (%d, %d, %v)", loadedAt, epoch, end, err)
		}
		if first, third, next := p.EpochAt(1), p.EpochAt(2), p.EpochAt(3); first != loadedAt || third <= first || next <= third {
			t.Errorf("offsets 1 to 3 are in epochs %d, %d and %d", first, third, next)
		}
	})
}

func (c *nodes) awaitOtherLeader() {
	c.await("a new leader with a follower", func() bool {
		leader := c.leader()
		return leader != c.all[0] && len(leader.host.Leadership(1).InSync) == 2
	})
}

func TestAHandleFromBeforeARecoveryNeverServesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, neverCheckpointed, nil, definition(orders, plain))
		c.write(orders, "a=1")
		old, files := c.partition(orders), c.all[0].disk
		files.Inject(func(op crashfs.Op) error {
			if op.Kind == crashfs.Write && op.Name == firstSegment(old) {
				return errors.New("input/output error")
			}
			return nil
		})
		wantError(t, "a write that could not be applied", produce(old, true, batchOf("a=2")).Err, kerr.RequestTimedOut)
		files.Inject(nil)
		c.await("the recovery", func() bool { return c.all[0].held(orders) != old && c.all[0].leads() })

		_, err := old.Offsets()
		wantError(t, "the old handle", err, kerr.NotLeaderForPartition)
		wantEnd(t, c.partition(orders), 2)
	})
}

func TestMinInSyncReplicasAboveTheMajority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, beyondAll := plain, plain
		all.MinInSyncReplicas, beyondAll.MinInSyncReplicas = 3, 4
		c := startNodes(t, 3, neverCheckpointed, nil, definition(orders, all), definition(accounts, beyondAll), definition(scratch, plain))
		ctx, p := t.Context(), c.partition(orders)
		c.write(accounts, "a=1")
		must(t, produce(p, true, from(1, 0, batchOf("a=1"))).Err)

		c.network.Block(c.all[0].name(), c.all[2].name())
		second := []Append{{Partition: p, Batch: from(1, 1, batchOf("a=2")), AcksAll: true}}
		first, duplicate := p.Shard().Append(ctx, second), p.Shard().Append(ctx, second)
		wantError(t, "a duplicate of a batch on two replicas", duplicate.Wait(ctx)[0].Err, kerr.NotEnoughReplicasAfterAppend)
		wantError(t, "a batch on two replicas", first.Wait(ctx)[0].Err, kerr.NotEnoughReplicasAfterAppend)
		wantEnd(t, p, 2)

		c.awaitInSync(2)
		results := p.Shard().Append(ctx, []Append{
			{Partition: p, Batch: batchOf("a=x"), AcksAll: true},
			{Partition: c.partition(scratch), Batch: batchOf("a=1"), AcksAll: true},
			{Partition: p, Batch: batchOf("a=3")},
		}).Wait(ctx)
		wantError(t, "acks=all with two in sync", results[0].Err, kerr.NotEnoughReplicas)
		if results[1].BaseOffset != 0 || results[2].BaseOffset != 2 {
			t.Fatalf("the default minimum, and acks=1: %+v", results[1:])
		}

		c.network.Heal()
		c.awaitInSync(3)
		if got := p.Shard().Append(ctx, second).Wait(ctx)[0]; got.Err != nil || got.BaseOffset != 1 {
			t.Fatalf("the retry: %+v", got)
		}
	})
}

func TestReadersSeeAppendsAndDeletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, neverCheckpointed, nil, definition(orders, plain), definition(scratch, plain))
		ctx, p, watcher := t.Context(), c.partition(orders), NewWatcher()
		defer watcher.Close()
		synctest.Wait()
		watcher.Watch(p)
		c.write(scratch, "a=1")
		if records, _, err := p.Read(0, 1000, true); records != nil || err != nil || len(watcher.Woken()) > 0 {
			t.Fatalf("before any append: %v, %v", records, err)
		}
		wantError(t, "half a batch", produce(p, true, batchOf("a=1")[:64]).Err, kerr.CorruptMessage)

		c.write(orders, "a=1")
		<-watcher.Woken()
		time.Sleep(time.Second)
		c.write(orders, "a=2")
		<-watcher.Woken()
		records, offsets, err := p.Read(1, 1, true)
		must(t, err)
		defer records.Close()
		if records.Len() != len(batchOf("a=2")) || offsets != (Offsets{Start: 0, End: 2, Stable: 2}) {
			t.Errorf("read %d bytes within %v", records.Len(), offsets)
		}
		_, _, err = p.Read(3, 1000, true)
		wantError(t, "beyond the end", err, kerr.OffsetOutOfRange)

		now := time.Now().UnixMilli()
		second := Position{Offset: 1, Timestamp: now, LeaderEpoch: p.EpochAt(1)}
		for timestamp, want := range map[int64]Position{now - 1: second, now + 1: noPosition} {
			if got, err := p.OffsetForTime(timestamp); got != want || err != nil {
				t.Errorf("at %d: got %+v, %v; want %+v", timestamp, got, err, want)
			}
		}
		if got, err := p.OffsetOfMaxTime(); got != second || err != nil {
			t.Errorf("the latest time: %+v, %v", got, err)
		}
		var scanned []int64
		must(t, p.Scan(0, func(batch protocol.Batch) error {
			scanned = append(scanned, batch.BaseOffset())
			return nil
		}))
		if !slices.Equal(scanned, []int64{0, 1}) {
			t.Errorf("scanned %v", scanned)
		}

		must(t, p.Shard().Reconcile(ctx, 2, nil, [][16]byte{orders.Topic}))
		<-watcher.Woken()
		_, err = p.Offsets()
		wantError(t, "a deleted partition", err, kerr.UnknownTopicOrPartition)
		if err := p.Shard().Reconcile(ctx, 1, []Definition{definition(orders, plain)}, nil); !errors.Is(err, ErrStaleMetadata) {
			t.Errorf("a stale creation: %v", err)
		}
		synctest.Wait()
		if names, err := c.all[0].disk.List(p.log.Dir()); err == nil {
			t.Errorf("left on disk: %v", names)
		}
	})
}

// The shard had no leader while a short retention was set and taken back.
func TestAConfigThatTheShardSkippedCannotComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 1, replication.Options{}, nil, definition(orders, plain))
		p, brief := c.partition(orders), plain
		brief.Delete, brief.Retention = true, time.Second
		must(t, p.Shard().Reconcile(t.Context(), 3, []Definition{definition(orders, plain)}, nil))
		if err := p.Shard().Reconcile(t.Context(), 2, []Definition{definition(orders, brief)}, nil); !errors.Is(err, ErrStaleMetadata) {
			t.Errorf("a stale leader got %v, and the retention is %v", err, p.Config().Retention)
		}
	})
}
