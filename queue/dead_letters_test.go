package queue

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/queue/ledger"
	"splav/settings"
)

func TestAPoisonJobBacksOffAndDies(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		backoff := []time.Duration{5 * time.Second, 8 * time.Second, 11 * time.Second}
		b.create(Spec{Retry: backoff})
		b.send(job("before"), job("k=poison", "trace", "7"), job("after"))
		jobs := b.expect("before poison after")
		b.accept(jobs[0], jobs[2])
		poison := jobs[1]
		for i, wait := range backoff {
			failed := time.Now()
			b.settle(Ack{Outcome: Release, Reason: "exit status 1"}, poison)
			b.send(job("neighbour"))
			b.accept(b.expect("neighbour")...)
			if i == 1 {
				b.failOver()
			}
			poison = b.receive(10, 20*time.Second)[0]
			if waited := time.Since(failed); waited < wait || waited > wait+2*time.Millisecond || poison.Attempts != i+2 {
				b.Fatalf("attempt %d came after %v, want %d after %v", poison.Attempts, waited, i+2, wait)
			}
		}
		b.settle(Ack{Outcome: Release, Reason: "exit status 2"}, poison)
		letters := b.deadLetters()
		want := job("k=poison", "trace", "7", "__dlq.errors.topic", "q", "__dlq.errors.partition", "0", "__dlq.errors.offset", "1", "__dlq.errors.group", "q",
			"__dlq.errors.delivery.count", "4", "__dlq.errors.message", "Offset delivery count exceeded the threshold.", "__dlq.errors.reason", "exit status 2")
		if len(letters) != 1 {
			b.Fatalf("the dead letters are %+v", letters)
		}
		if diff := cmp.Diff(want, NewJob{Key: letters[0].Key, Value: letters[0].Value, Headers: letters[0].Headers}); diff != "" {
			b.Error(diff)
		}
		b.expectStats(Stats{Dead: 1})
	})
}

func TestAJobThatKillsWorkersCostsItsNeighboursNothing(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{Retry: []time.Duration{time.Hour}, Timeout: time.Second})
		b.send(job("before"), job("poison"), job("after"))
		b.expect("before poison after")
		time.Sleep(1100 * time.Millisecond)
		b.accept(b.expect("before")...)
		b.expect("poison")
		b.accept(b.expect("after")...)
		time.Sleep(1100 * time.Millisecond)
		if letters := b.deadLetters(); valuesOf(letters) != "poison" || letters[0].Reason != "Offset delivery count exceeded the threshold: "+lockTimedOut {
			b.Errorf("the dead letters are %+v", letters)
		}
	})
}

func TestLastAttemptsGoAlone(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{Retry: []time.Duration{0, 0}})
		b.send(job("a"), job("b"))
		b.settle(Ack{Outcome: Release}, b.expect("a b")...)
		b.settle(Ack{Outcome: Release}, b.expect("a b")...)
		b.send(job("c"))
		b.expect("a")
		b.expect("b")
		b.expect("c")
	})
}

func TestAFailoverCountsAnAttemptButNeverTheLast(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{Retry: []time.Duration{0}})
		b.send(job("hangs"))
		for _, want := range []int{1, 2, 2} {
			if jobs := b.receive(1, 10*time.Second); len(jobs) != 1 || jobs[0].Attempts != want {
				b.Fatalf("got %+v, want attempt %d", jobs, want)
			}
			time.Sleep(2 * time.Second)
			b.cutAll()
			b.startAll()
		}
	})
}

func TestExpiredJobsDieWithoutAWorker(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		b.send(job("held", ledger.TTLHeader, "1s"))
		held := b.expect("held")
		time.Sleep(2 * time.Second)
		b.expectStats(Stats{Running: 1})
		b.settle(Ack{Outcome: Release}, held...)
		b.send(job("stale", ledger.TTLHeader, "8s"), job("late", ledger.TTLHeader, "9s", ledger.DelayHeader, "1h"), job("fresh", ledger.TTLHeader, "1h"))
		b.failOver()
		time.Sleep(10 * time.Second)
		if letters := b.deadLetters(); valuesOf(letters) != "held stale late" || letters[1].Reason != causeMessage(ledger.Expired) {
			b.Errorf("the dead letters are %+v", letters)
		}
		b.expect("fresh")
	})
}

func TestAFloodOfExpiredJobsIsBuriedOnce(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		b.produce(11, slices.Repeat([]NewJob{job("", ledger.TTLHeader, "1s")}, 1000)...)
		time.Sleep(2 * time.Second)
		b.expectStats(Stats{Dead: 11_000})
		b.expectLag("q", 0)
	})
}

func TestAJobIsKeptUntilItsDeadLetterIsStoredOnce(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		takes := func(on string) {
			b.configure(topicResource("dlq.q"), map[string]string{settings.DeadLettersConfig: on})
		}
		takes("false")
		ids := b.send(job("a"), job("b"), job("c"))
		jobs := b.expect("a b c")
		b.settle(Ack{Outcome: Reject, Reason: "bad"}, jobs[2], jobs[0], jobs[1])
		b.failOver()
		time.Sleep(5 * time.Second)
		b.expect("")
		if shown, err := b.door().Show(b.Context(), "q", ids[0]); err != nil || shown.State != Dying || shown.Reason != "Offset rejected by client: bad" {
			b.Fatalf("shown as %+v: %v", shown, err)
		}

		// As if a leader had stored two of the letters, and died before it settled them.
		d := b.dispatcher("q")
		tries, config := d.jobs.Dying("q", 2), d.engine.Config("q")
		takes("true")
		for range 2 {
			_, err := d.sendLetters(tries, &config)
			b.must(err)
		}
		time.Sleep(5 * time.Second)
		b.expectStats(Stats{Dead: 3})
		if got := valuesOf(b.deadLetters()); got != "c a b" {
			b.Errorf("the dead letters are %q", got)
		}
		b.expectLag("q", 0)
	})
}

func TestRetriedDeadLettersGoToTheirGroupAlone(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{})
		b.drain("other", "")
		b.send(job("k=a", ledger.DelayHeader, "1s"), job("b", ledger.DelayHeader, "1s"), job("c", ledger.DelayHeader, "1s"))
		time.Sleep(2 * time.Second)
		b.drain("other", "a b c")
		b.settle(Ack{Outcome: Reject}, b.expect("a b c")...)
		retry := func(want int, ids ...JobID) {
			b.Helper()
			if count, err := b.door().RetryDead(b.Context(), "q", ids); err != nil || count != want {
				b.Fatalf("retried %d, want %d: %v", count, want, err)
			}
		}
		second := b.deadLetters()[1].ID
		retry(1, second)
		_, err := b.door().RetryDead(b.Context(), "q", []JobID{second})
		b.refused(err, kerr.OffsetOutOfRange, "no dead letter")
		b.expectStats(Stats{Ready: 1, Dead: 2})
		retry(2)
		retry(0)
		if jobs := b.expect("b a c"); jobs[1].Attempts != 1 || string(jobs[1].Key) != "k" {
			b.Errorf("came back as %+v", jobs[1])
		}
		b.drain("other", "")
		b.expectLag("other", 0)
	})
}

func TestAShareGroupsDeadLetterTopic(t *testing.T) {
	withNodes(t, 1, map[string]string{"errors.deadletterqueue.auto.create.topics.enable": "true"}, func(b *testbed) {
		b.createTopic(nil)
		b.configure(cluster.GroupResource("keeps"), map[string]string{settings.DeadLetterTopicConfig: "dlq.kept"})
		b.drain("keeps", "")
		b.drain("drops", "")
		b.produce(1, job("a", ledger.TTLHeader, "1s"))
		time.Sleep(3 * time.Second)
		synctest.Wait()
		b.expectLag("keeps", 0)
		b.expectLag("drops", 0)
		if _, p := b.leader("dlq.kept"); p != nil {
			if bounds, _ := p.Offsets(); bounds.End != 1 {
				b.Errorf("the dead-letter topic has %d records", bounds.End)
			}
		}
	})
}

// The testbed has no ACLs, so nobody may read anything.
func TestDeadLettersAreNoWayToReadATopic(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		const namer = "host User:mallory"
		b.create(Spec{Namer: namer})
		b.must(b.door().Create(b.Context(), Spec{Name: "other", Namer: namer}))
		b.drain("other", "")
		b.send(job("secret", ledger.TTLHeader, "1s"))
		time.Sleep(5 * time.Second)
		if got := valuesOf(b.deadLetters()); got != "secret" {
			b.Errorf("the queue's own dead letters are %q", got)
		}
		b.expectLag("other", 1)

		b.configure(topicResource("q"), map[string]string{settings.QueueConfig: "false"})
		time.Sleep(2 * time.Second)
		b.expectLag("other", 0)
		letter, err := b.door().Show(b.Context(), "dlq.other", JobID{})
		if err != nil || letter.Value != nil || header(letter.Headers, deadTopicHeader) != "q" {
			b.Errorf("the other group's dead letter is %+v: %v", letter, err)
		}
	})
}

func TestAddingPartitionsDoesNotDoubleADeadLetter(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		second := func() *Dispatcher {
			e, _ := b.leader("q")
			p, err := e.cluster.Local(e.cluster.Image().Topic("q"), 1)
			b.must(err)
			d, err := e.Open(b.Context(), p, "q")
			b.must(err)
			return d
		}
		b.create(Spec{Partitions: 2})
		b.configure(topicResource("dlq.q"), map[string]string{settings.DeadLettersConfig: "false"})
		b.send(job("a"))
		b.send(job("b"))
		b.settle(Ack{Outcome: Reject}, b.receive(2, 0)...)
		tries := second().jobs.Dying("q", 1)
		b.configure(topicResource("dlq.q"), map[string]string{settings.DeadLettersConfig: "true"})
		time.Sleep(5 * time.Second)
		b.must(b.door().cluster.CreatePartitions(b.Context(), []cluster.NewPartitions{{Topic: "dlq.q", Count: 2}}, false)[0])
		b.cutAll()
		b.startAll()
		time.Sleep(5 * time.Second)

		// As if the leader before had never heard that the letter was stored.
		config := b.door().Config("q")
		if stored, err := second().sendLetters(tries, &config); err != nil || len(stored) != 1 {
			b.Fatalf("stored %v: %v", stored, err)
		}
		b.expectStats(Stats{Dead: 2})
	})
}

func TestJobsThatWaitForADeadLetterTopicOutlastItsUnsetting(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		const expired = maxDying + 1000 // more than the ledger marks at once
		b.create(Spec{})
		b.configure(topicResource("dlq.q"), map[string]string{settings.DeadLettersConfig: "false"})
		b.send(job("rejected"))
		b.settle(Ack{Outcome: Reject}, b.expect("rejected")...)
		b.produce(expired/1000, slices.Repeat([]NewJob{job("", ledger.TTLHeader, "1s")}, 1000)...)
		time.Sleep(2 * time.Second)
		b.must(b.door().cluster.AlterConfigs(b.Context(), []cluster.Alteration{{Resource: cluster.GroupResource("q"), Replace: true}}, false)[0])
		time.Sleep(5 * time.Second)
		b.expect("")
		b.expectLag("q", 1+expired)

		b.configure(topicResource("dlq.q"), map[string]string{settings.DeadLettersConfig: "true"})
		b.configure(cluster.GroupResource("q"), map[string]string{settings.DeadLetterTopicConfig: "dlq.q"})
		time.Sleep(5 * time.Second)
		b.expectStats(Stats{Dead: 1 + expired})
		b.expectLag("q", 0)
	})
}
