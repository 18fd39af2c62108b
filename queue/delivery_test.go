package queue

import (
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/queue/ledger"
	"splav/settings"
)

func TestFortyWorkersAreBusyOnOnePartition(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		var workers sync.WaitGroup
		began := time.Now()
		for range 40 {
			workers.Go(func() {
				jobs := b.receive(1, time.Second)
				time.Sleep(5 * time.Second)
				b.accept(jobs...)
			})
		}
		synctest.Wait()
		b.send(slices.Repeat([]NewJob{job("work")}, 40)...)
		b.expectStats(Stats{Running: 40})
		if workers.Wait(); time.Since(began) > 5*time.Second {
			b.Errorf("forty jobs of five seconds took %v", time.Since(began))
		}
		b.expectStats(Stats{})
	})
}

func TestAJobThatOutlastsItsLockRunsOnce(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{Timeout: time.Second})
		b.send(job("report"))
		held := b.expect("report")
		for range 20 {
			if others := b.receive(1, 700*time.Millisecond); len(others) > 0 {
				b.Fatal("a second worker got the job")
			}
			b.settle(Ack{Outcome: Renew}, held...)
		}
		b.accept(held...)
		time.Sleep(5 * time.Second)
		b.expect("")
	})
}

func TestALockEnds(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{Timeout: 3 * time.Second})
		b.send(job("slow"))
		first, began := b.expect("slow"), time.Now()
		second := b.receive(1, 10*time.Second)
		if took := time.Since(began); len(second) != 1 || second[0].Attempts != 2 || took < 3*time.Second || took > 3050*time.Millisecond {
			b.Fatalf("after %v: %+v", took, second)
		}
		b.refused(b.door().Settle(b.Context(), "q", []string{first[0].Receipt}, Ack{Outcome: Accept})[0], kerr.InvalidRecordState, "lock has ended")
		b.refused(b.door().Settle(b.Context(), "q", []string{"0-0"}, Ack{Outcome: Accept})[0], kerr.InvalidRequest, "not a receipt")
		b.accept(second...)
	})
}

func TestAcknowledgementsAreTakenWhollyOrNotAtAll(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		b.configure(cluster.GroupResource("q"), map[string]string{"share.partition.max.record.locks": "4"})
		b.produce(2, job("a"), job("b"), job("c"))
		d := b.dispatcher("q")
		acquire := func(member string, whole bool, want ...Range) {
			b.Helper()
			delivery, err := d.Acquire(b.Context(), Want{Member: member, MaxRecords: 2, MaxBytes: 1 << 20, WholeBatches: whole})
			if b.must(err); !slices.Equal(delivery.Ranges, want) {
				b.Fatalf("%s got %v, want %v", member, delivery.Ranges, want)
			}
		}
		acquire("one", true, Range{0, 2, 1})
		acquire("two", false, Range{3, 3, 1})
		acquire("two", false)
		for want, acks := range map[string][]Ack{
			"offset 3": {{First: 0, Last: math.MaxInt64, Outcome: Accept}},
			"overlap":  {{First: 0, Last: 1, Outcome: Accept}, {First: 1, Last: 2, Outcome: Accept}},
			"kind":     {{First: 0, Last: 0, Outcome: Accept}, {First: 1, Last: 1, Outcome: 9}},
		} {
			code := kerr.InvalidRequest
			if want == "offset 3" {
				code = kerr.InvalidRecordState
			}
			_, err := d.Acknowledge("one", acks)
			b.refused(err, code, want)
		}
		d.ReleaseAll("one", false)
		synctest.Wait()
		acquire("two", false, Range{0, 1, 2})
	})
}

func TestAnUrgentJobOvertakesBulkOnes(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		b.produce(50, slices.Repeat([]NewJob{job("bulk")}, 1000)...)
		b.accept(b.receive(10, 0)...)
		b.send(job("soon", ledger.PriorityHeader, "7"), job("urgent", ledger.PriorityHeader, "255"), job("bulk"))
		b.expect("urgent")
		b.expect("soon")
		if next := b.receive(1, 0); next[0].ID.Offset != 10 {
			b.Errorf("bulk went on at %v", next[0].ID)
		}
	})
}

func (b *testbed) delayedJobsRead() (read int) {
	d := b.dispatcher("q")
	b.must(d.do(func() error {
		for _, p := range d.index.pages {
			read += p.parked.Count()
		}
		return nil
	}))
	return read
}

func TestANewLeaderSkipsPagesWhoseDueJobsAreSettled(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		page := slices.Repeat([]NewJob{job("later", ledger.DelayHeader, "20s")}, ledger.PageSize)
		page[7] = job("soon", ledger.DelayHeader, "1s")
		b.produce(3, page...)
		time.Sleep(2 * time.Second)
		b.accept(b.expect("soon soon soon")...)
		b.send(job("before"), job("after"))
		b.accept(b.receive(1, 0)...)
		b.failOver()
		b.accept(b.expect("after")...)
		if read := b.delayedJobsRead(); read > 0 {
			b.Errorf("%d delayed jobs were read", read)
		}
		if jobs := b.receive(1, 20*time.Second); len(jobs) != 1 || jobs[0].ID.Offset != 0 {
			b.Errorf("received %+v", jobs)
		}
	})
}

func TestAReadyJobPassesAMillionDelayedOnes(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		b.produce(delayedJobs/1000, slices.Repeat([]NewJob{job("", ledger.DelayHeader, "1h")}, 1000)...)
		for _, name := range []string{"before", "after"} {
			b.send(job(name))
			if name == "after" {
				b.failOver()
			}
			b.accept(b.expect(name)...)
			if read := b.delayedJobsRead(); read > ledger.PageSize {
				b.Errorf("%d delayed jobs were read %s the failover", read, name)
			}
		}
		b.expectStats(Stats{Delayed: delayedJobs})
		_, p := b.leader("q")
		if saved, err := p.Jobs().Save(); err != nil || len(saved) > delayedJobs/20 {
			b.Errorf("a checkpoint has %d bytes of jobs: %v", len(saved), err)
		}
	})
}

// The producer's timestamps are in 1970, so only the ledger knows when the jobs arrived.
func TestDelaysCountFromTheAppendAndSurviveAPowerCut(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.createTopic(map[string]string{"retention.ms": "-1"})
		b.configure(cluster.GroupResource("g"), map[string]string{settings.OffsetResetConfig: "earliest"})
		began := time.Now()
		b.produce(1, job("first", ledger.DelayHeader, "30s"), job("fixed", ledger.DeliverAtHeader, began.Add(31*time.Second).Format(time.RFC3339Nano)))
		time.Sleep(12 * time.Second) // past a checkpoint
		b.produce(1, job("second", ledger.DelayHeader, "20s"))
		b.cutAll()
		b.startAll()
		for i, name := range []string{"first", "fixed", "second"} {
			time.Sleep(time.Until(began.Add(time.Duration(30+i)*time.Second - time.Millisecond)))
			b.drain("g", "")
			time.Sleep(3 * time.Millisecond)
			b.drain("g", name)
		}
	})
}

func TestATimerWakesAWaitingWorker(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{Partitions: 3})
		for _, delay := range []time.Duration{time.Millisecond, 1234 * time.Millisecond, 11 * time.Second} {
			began := time.Now()
			b.send(job("due", ledger.DelayHeader, delay.String()))
			jobs := b.receive(1, 20*time.Second)
			if late := time.Since(began) - delay; len(jobs) != 1 || late < 0 || late > 2*time.Millisecond {
				b.Fatalf("a delay of %v gave %d jobs, %v late", delay, len(jobs), late)
			}
			b.accept(jobs...)
		}
	})
}

func TestKeyOrderOutranksPriorityAndDelay(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{OrderByKey: true, Retry: []time.Duration{10 * time.Second}})
		b.send(job("a=a1"), job("b=b1", ledger.DelayHeader, "5s"), job("a=a2", ledger.PriorityHeader, "9"), job("b=b2"), job("free"), job("c=c1"), job("c=c2"))
		first := b.expect("a1 free c1")
		b.expect("")
		b.settle(Ack{Outcome: Release}, first[0])
		b.accept(first[1:]...)
		b.accept(b.expect("c2")...)
		b.failOver()
		for _, want := range []string{"b1", "b2", "a1", "a2"} {
			jobs := b.receive(10, 20*time.Second)
			if valuesOf(jobs) != want {
				b.Fatalf("received %q, want %q", valuesOf(jobs), want)
			}
			b.accept(jobs...)
		}
	})
}

func TestAFilterChangesLive(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.createTopic(nil)
		filter := func(group, patterns string) {
			b.configure(cluster.GroupResource(group), map[string]string{settings.OffsetResetConfig: "earliest", settings.FilterConfig: patterns})
		}
		filter("orders", "order.*")
		filter("audit", "order.#, header:region=eu.*")
		b.produce(1, job("order.paid=1"), job("order.eu.paid=2"), job("user.new=3", "region", "eu.west"), job("4"), job("user.gone=5", ledger.DelayHeader, "1s"))
		b.drain("orders", "1")
		b.drain("audit", "1 2 3")
		filter("orders", "user.*")
		b.produce(1, job("order.paid=6"), job("user.new=7"))
		time.Sleep(2 * time.Second)
		b.drain("orders", "5 7")
		b.drain("audit", "6")
		b.expectLag("orders", 0)
		b.expectLag("audit", 0)
	})
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern []string
		yes, no []string
	}{
		{[]string{"a", "*"}, []string{"a.b", "a."}, []string{"a", "a.b.c", "b.a", ""}},
		{[]string{"a", "#"}, []string{"a", "a.b", "a.b.c"}, []string{"ab", "b.a"}},
		{[]string{"#", "z", "#", "z"}, []string{"z.z", "a.z.b.z.z"}, []string{"z", "z.z.a"}},
		{[]string{"#"}, []string{"", "a.b"}, nil},
	} {
		for i, text := range slices.Concat(c.yes, c.no) {
			if got := matchesWords(c.pattern, []byte(text)); got != (i < len(c.yes)) {
				t.Errorf("%v on %q: %v", c.pattern, text, got)
			}
		}
	}
}

func TestAGroupStartsWhereItsConfigSays(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.createTopic(map[string]string{"message.timestamp.type": "LogAppendTime"})
		b.produce(1, job("old"))
		time.Sleep(5 * time.Second)
		b.produce(1, job("new"))
		b.expectLag("latest", -1)
		for group, want := range map[string]string{"earliest": "old new", "by_duration:PT2S": "new", "latest": ""} {
			b.configure(cluster.GroupResource(group), map[string]string{settings.OffsetResetConfig: group})
			b.drain(group, want)
		}
		e := b.door()
		topic := e.cluster.Image().Topic("q")
		b.must(e.ResetOffset(b.Context(), "latest", topic, 0, 1))
		b.expectLag("latest", 1)
		b.drain("latest", "new")
		b.must(e.DeleteOffset(b.Context(), "earliest", topic, 0))
		b.expectLag("earliest", -1)
		b.drain("earliest", "old new")
	})
}

func TestADeposedLeaderDeliversNothing(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		b.send(job("once"))
		old := b.dispatcher("q")
		for id := range int32(3) {
			if self := old.engine.cluster.Self(); id != self {
				b.network.Block(hostOf(id), hostOf(self))
				b.network.Block(hostOf(self), hostOf(id))
			}
		}
		if delivery, err := old.Acquire(b.Context(), Want{Member: "m", MaxRecords: 1}); err == nil {
			b.Fatalf("a leader without a majority delivered %v", delivery.Ranges)
		}
		b.network.Heal()
		b.accept(b.receive(1, 10*time.Second)[0])
	})
}
