package replication

import (
	"testing"
	"testing/synctest"
	"time"

	"splav/replication/wal"
)

func TestTheNextBundleWaitsBrieflyForClientsThatWereJustAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		submitted, index := make(chan struct{}, 1), uint64(0)
		q := newQueue(func() { submitted <- struct{}{} })
		propose := func() { q.barrier() }
		commit := func(meanwhile func()) (waited time.Duration, proposals int) {
			began := time.Now()
			<-submitted
			waited, index = time.Since(began), index+1
			q.fill(&wal.Draft{Position: wal.Position{Index: index}})
			meanwhile()
			time.Sleep(time.Millisecond)
			return waited, len(q.take(index).proposals)
		}
		for _, step := range []struct {
			name      string
			meanwhile func()
			waited    time.Duration
			proposals int
		}{
			{"a lone client", func() {}, 0, 1},
			{"it again, and a second during the commit", propose, 0, 1},
			{"the first returns", func() {}, 0, 2},
			{"only one of the two returns", func() {}, 2 * time.Millisecond, 1},
			{"it is alone again", func() {}, 0, 1},
		} {
			propose()
			if waited, proposals := commit(step.meanwhile); waited != step.waited || proposals != step.proposals {
				t.Errorf("%s: %d proposals after %v", step.name, proposals, waited)
			}
		}
	})
}
