package queue

import (
	"slices"
	"strings"
	"testing"
	"time"

	"splav/cluster"
	"splav/queue/ledger"
	"splav/settings"
)

// fillPage completes a page that has some jobs with ones that no group gets.
func (b *testbed) fillPage(has int) {
	b.produce(1, slices.Repeat([]NewJob{job("filler", ledger.GroupHeader, "nobody")}, ledger.PageSize-has)...)
}

func TestHeadersHoldForAGroupThatComesAfterTheOthers(t *testing.T) {
	for _, times := range []string{"LogAppendTime", "CreateTime"} {
		t.Run(times, func(t *testing.T) {
			withNodes(t, 1, nil, func(b *testbed) {
				b.create(Spec{})
				b.configure(topicResource("q"), map[string]string{"message.timestamp.type": times})
				b.configure(cluster.GroupResource("late"), map[string]string{settings.OffsetResetConfig: "earliest"})
				b.produce(1, job("plain"), job("stale", ledger.TTLHeader, "5s"), job("private", ledger.GroupHeader, "q"))
				b.fillPage(3)
				b.produce(1, job("fresh", ledger.TTLHeader, "1h"), job("high", ledger.PriorityHeader, "5"))
				b.fillPage(2)
				b.produce(1, job("urgent", ledger.PriorityHeader, "9"))
				b.fillPage(1)
				b.drain("q", "urgent high plain stale private fresh")
				time.Sleep(10 * time.Second)
				b.cutAll()
				b.startAll()

				e, _ := b.leader("q")
				b.must(e.ResetOffset(b.Context(), "q", e.cluster.Image().Topic("q"), 0, 0))
				b.drain("q", "urgent high plain private fresh")
				if got := valuesOf(b.deadLetters()); got != "stale" {
					b.Errorf("the dead letters are %q", got)
				}
				b.drain("late", "urgent high plain fresh")
			})
		})
	}
}

func TestADeadLettersHeadersNeverCount(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		b.produce(1, slices.Repeat([]NewJob{job("dead", ledger.TTLHeader, "1s")}, ledger.PageSize-1)...)
		time.Sleep(5 * time.Second)
		e, p := b.leader("dlq.q")
		_, err := e.Send(b.Context(), "dlq.q", []NewJob{job("sent", ledger.PriorityHeader, "1")})
		b.must(err)
		for range 2 {
			var got []Job
			for range 3 {
				jobs, err := e.Receive(b.Context(), "dlq.q", MaxReceive, 0)
				b.must(err)
				for _, j := range jobs {
					b.must(e.Settle(b.Context(), "dlq.q", []string{j.Receipt}, Ack{Outcome: Accept})[0])
				}
				got = append(got, jobs...)
			}
			if valuesOf(got) != "sent"+strings.Repeat(" dead", ledger.PageSize-1) {
				b.Fatalf("received %d jobs: %.40q", len(got), valuesOf(got))
			}
			b.must(e.ResetOffset(b.Context(), "dlq.q", e.cluster.Image().Topic(p.TopicName()), 0, 0))
		}
	})
}
