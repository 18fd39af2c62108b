package queue

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/protocol"
	"splav/queue/ledger"
)

func (b *testbed) grow(count int32) {
	b.must(b.door().cluster.CreatePartitions(b.Context(), []cluster.NewPartitions{{Topic: "q", Count: count}}, false)[0])
}

// jobsWithIDs gives every other job a key.
func jobsWithIDs(prefix string, count int) (jobs []NewJob) {
	for i := range count {
		j := NewJob{Value: []byte(prefix), ID: fmt.Sprint(prefix, i)}
		if i%2 == 0 {
			j.Key = fmt.Append(nil, "key", i)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func TestAnIDMakesOneJobWhileTheQueueGrows(t *testing.T) {
	withNodes(t, 3, nil, func(b *testbed) {
		b.create(Spec{Partitions: 2})
		var jobs []NewJob
		var first []JobID
		for _, count := range []int32{3, 4, 7} {
			fresh := jobsWithIDs(fmt.Sprint("before", count, "-"), 20)
			jobs, first = append(jobs, fresh...), append(first, b.send(fresh...)...)
			if b.grow(count); count == 4 {
				b.cutAll()
				b.startAll()
			}
			time.Sleep(5 * time.Second)
			sent, err := b.door().Send(b.Context(), "q", jobs)
			b.must(err)
			for i := range sent {
				if sent[i] != (Sent{ID: first[i], Duplicate: true}) {
					b.Fatalf("%s was sent as %v, and with %d partitions as %+v", jobs[i].ID, first[i], count, sent[i])
				}
			}
		}
		b.expectStats(Stats{Ready: 60})
	})
}

func TestANodeThatMissedTheGrowthMakesNoSecondJob(t *testing.T) {
	withNodes(t, 1, nil, func(b *testbed) {
		b.create(Spec{})
		e, jobs := b.door(), jobsWithIDs("job", 20)
		stale := e.cluster.Image().Topic("q")
		b.grow(3)
		refused := 0
		for i, id := range b.send(jobs...) {
			var sent Sent
			e.sendTo(b.Context(), stale, 0, []outgoing{{protocol.Record{Key: jobs[i].Key}, ledger.NewToken(tokenOfID, []byte(jobs[i].ID)), &sent}})
			if id.Partition != 0 {
				b.refused(sent.Err, kerr.LeaderNotAvailable, "send the job again")
				refused++
			} else if sent != (Sent{ID: id, Duplicate: true}) {
				b.Errorf("%v was sent again as %+v", id, sent)
			}
		}
		if refused == 0 {
			b.Error("no job went to a new partition")
		}
		b.expectStats(Stats{Ready: 20})
	})
}
