package queue

import (
	"testing"
	"time"

	"splav/cluster"
	"splav/disk/crashfs"
	"splav/queue/ledger"
)

func TestJobsKeepTheirStateWhenTheyTravel(t *testing.T) {
	journeys := map[string]func(*testbed, func()){
		"a move": func(b *testbed, use func()) {
			b.create(Spec{Replicas: 1, Retry: []time.Duration{40 * time.Second}})
			use()
			from, _ := b.leader("q")
			to := (from.cluster.Self() + 1) % 3
			b.must(from.cluster.Reassign(b.Context(), []cluster.Reassignment{{Topic: "q", Replicas: []int32{to}}}, cluster.ReassignOptions{})[0])
			b.eventually("the move", func() bool { return len(b.nodes[to].cluster.Led("q")) > 0 })
		},
		"a catch-up": func(b *testbed, use func()) {
			b.create(Spec{Retry: []time.Duration{40 * time.Second}})
			preferred, _ := b.leader("q")
			id := preferred.cluster.Self()
			b.failOver()
			use()
			time.Sleep(11 * time.Second) // past a checkpoint, so that no entry is left to replay
			b.disks[id] = crashfs.New(crashfs.Plan{})
			b.start(id)
			b.eventually("the hand-back", func() bool { return len(b.nodes[id].cluster.Led("q")) > 0 })
		},
	}
	for name, journey := range journeys {
		t.Run(name, func(t *testing.T) {
			withNodes(t, 3, nil, func(b *testbed) {
				var used time.Time
				once := NewJob{Value: []byte("done"), ID: "once"}
				journey(b, func() {
					used = time.Now()
					b.send(job("failed"), once, job("delayed", ledger.DelayHeader, "45s"), job("ready"))
					jobs := b.receive(2, 0)
					b.settle(Ack{Outcome: Release}, jobs[0])
					b.accept(jobs[1])
				})
				b.send(once)
				b.accept(b.expect("ready")...)
				for i, want := range []string{"failed", "delayed"} {
					jobs := b.receive(10, MaxReceiveWait)
					if at := time.Since(used).Truncate(time.Second); valuesOf(jobs) != want || jobs[0].Attempts != 2-i || at != time.Duration(40+5*i)*time.Second {
						b.Fatalf("after %v: %+v", at, jobs)
					}
				}
			})
		})
	}
}
