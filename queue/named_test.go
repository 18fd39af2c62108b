package queue

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue/ledger"
	"splav/settings"
)

func TestAQueuesLife(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		e, ctx := b.door(), b.Context()
		b.refused(e.Create(ctx, Spec{Name: "q", Timeout: time.Millisecond}), kerr.InvalidConfig, settings.LockDurationConfig)
		b.refused(e.Create(ctx, Spec{Name: strings.Repeat("q", 249)}), kerr.InvalidTopicException, "dead-letter")
		if topics := e.cluster.Image().Topics(); len(topics) > 0 {
			b.Fatalf("a refused queue left %s", topics[0].Name)
		}
		spec := Spec{Name: "q", Partitions: 2, Replicas: 3, Retry: []time.Duration{time.Minute, time.Hour}, Timeout: time.Minute, MaxLength: 10}
		named := spec
		named.Namer = "host User:alice"
		b.create(named)
		b.refused(e.Create(ctx, Spec{Name: "q", Timeout: time.Second}), kerr.TopicAlreadyExists, "q")
		if diff := cmp.Diff([]Info{{spec, 3, "dlq.q"}}, e.List()); diff != "" {
			b.Error(diff)
		}
		if namer := e.Config("q").DeadLetterNamer; namer != "host User:alice" {
			b.Errorf("the dead-letter topic was named by %q", namer)
		}
		b.send(job("old"))
		b.must(e.Delete(ctx, "q"))
		_, err := e.Stats(ctx, "q")
		b.refused(err, kerr.UnknownTopicOrPartition, "no queue")
		if image := e.cluster.Image(); len(image.Topics())+len(image.Configured()) > 0 {
			b.Errorf("left: %v, %v", image.Topics(), image.Configured())
		}
		b.create(Spec{})
		b.expect("")
	})
}

func TestAnIDMakesOneJobWithinItsWindow(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{Partitions: 3})
		b.configure(topicResource("q"), map[string]string{settings.IDWindowConfig: "30000"})
		once := NewJob{Value: []byte("once"), ID: "invoice-7"}
		first := b.send(once, once)
		b.accept(b.expect("once")...)
		time.Sleep(11 * time.Second)
		b.cutAll()
		b.startAll()
		sent, err := b.door().Send(b.Context(), "q", []NewJob{once})
		if b.must(err); first[0] != first[1] || sent[0] != (Sent{ID: first[0], Duplicate: true}) {
			b.Fatalf("sent as %v, and then as %+v", first, sent)
		}
		b.expect("")
		time.Sleep(20 * time.Second)
		b.send(once)
		b.expect("once")
	})
}

func TestSendsAreRefusedOneByOne(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{MaxLength: 2})
		sent, err := b.door().Send(b.Context(), "q", []NewJob{
			job("a"), job("bad", ledger.DelayHeader, "soon"), {Value: make([]byte, 2<<20)}, job("b"), job("c"), job("forbidden"),
		})
		b.must(err)
		b.refused(sent[1].Err, kerr.InvalidRecord, ledger.DelayHeader)
		b.refused(sent[2].Err, kerr.MessageTooLarge, "max.message.bytes")
		b.refused(sent[4].Err, kerr.PolicyViolation, "is full")
		b.refused(sent[5].Err, kerr.InvalidRecord, "no schema")
		b.accept(b.expect("a b")[1])
		b.send(job("c"))
	})
}

func TestShowAndCancel(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{Retry: []time.Duration{time.Minute}})
		began, e := time.Now(), b.door()
		ids := b.send(job("done"), job("failed"), job("running"), job("ready"), job("delayed", ledger.DelayHeader, "1h"))
		jobs := b.receive(3, 0)
		b.accept(jobs[0])
		b.settle(Ack{Outcome: Release, Reason: "busy"}, jobs[1])
		for i, want := range []Job{
			{State: Settled},
			{State: Delayed, Attempts: 1, Reason: "busy", Due: began.Add(time.Minute)},
			{State: Running, Attempts: 1, Due: began.Add(30 * time.Second)},
			{State: Ready},
			{State: Delayed, Due: began.Add(time.Hour)},
		} {
			got, err := e.Show(b.Context(), "q", ids[i])
			if b.must(err); got.State != want.State || got.Attempts != want.Attempts || got.Reason != want.Reason || got.Due.Sub(want.Due).Abs() > 2*time.Millisecond {
				b.Errorf("%s is %+v, want %+v", got.Value, got, want)
			}
		}
		time.Sleep(3 * time.Second)
		if stats, err := e.Stats(b.Context(), "q"); err != nil || stats.OldestAge.Round(time.Second) != 3*time.Second {
			b.Errorf("%+v: %v", stats, err)
		}
		b.expectStats(Stats{Ready: 1, Delayed: 2, Running: 1})
		b.refused(e.Cancel(b.Context(), "q", ids[0]), kerr.InvalidRecordState, "settled")
		b.refused(e.Cancel(b.Context(), "q", ids[2]), kerr.InvalidRecordState, "running")
		b.refused(e.Cancel(b.Context(), "q", JobID{0, 5}), kerr.OffsetOutOfRange, "no job 0-5")
		for _, id := range []JobID{ids[1], ids[3], ids[4]} {
			b.must(e.Cancel(b.Context(), "q", id))
		}
		b.expectStats(Stats{Running: 1})
		b.expect("")
	})
}

func TestSettledJobsFreeTheirDiskBehindADelayedOne(t *testing.T) {
	upkeep := map[string]string{"log.retention.check.interval.ms": "1000", "log.cleaner.backoff.ms": "1000"}
	withNodes(t, 3, upkeep, func(b *testbed) {
		b.create(Spec{})
		b.configure(topicResource("q"), map[string]string{"internal.segment.bytes": "32768", "retention.ms": "1", "retention.bytes": "1"})
		away := b.door().cluster.Self()
		b.cut(away)
		due := time.Now().Add(30 * time.Second)
		b.send(job("pinned", ledger.DelayHeader, "30s"))
		for range 20 {
			b.send(slices.Repeat([]NewJob{job(strings.Repeat("x", 500))}, 100)...)
			b.accept(b.receive(100, 0)...)
		}
		stored := func(id int32) (bytes int64) {
			usage, err := b.nodes[id].cluster.Usage()
			b.must(err)
			for _, size := range usage.Sizes {
				bytes += size
			}
			return bytes
		}
		first, _ := b.leader("q")
		if bytes := stored(first.cluster.Self()); bytes < 1_000_000 {
			b.Fatalf("only %d bytes are stored", bytes)
		}
		b.eventually("the disk is freed", func() bool { return stored(first.cluster.Self()) < 80_000 })
		b.start(away)
		b.eventually("the replica has caught up", func() bool { return stored(away) > 0 && stored(away) < 80_000 })
		b.cutAll()
		b.startAll()
		jobs := b.receive(10, MaxReceiveWait)
		if valuesOf(jobs) != "pinned" || time.Now().Before(due) {
			b.Fatalf("received %q, %v before it is due", valuesOf(jobs), time.Until(due))
		}
		b.accept(jobs...)
		b.eventually("nothing is left", func() bool { return stored(0)+stored(1)+stored(2) == 0 })
	})
}
