package fault

import (
	"cmp"
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const defaultSeeds = 30

var (
	firstSeed = flag.Uint64("seed", 0, "run only this seed or, with -seeds, start from it")
	seedCount = flag.Uint64("seeds", 0, fmt.Sprintf("how many seeds to run (default %d)", defaultSeeds))
)

// mechanisms must each come into play, in any run of defaultSeeds or more.
var mechanisms = []string{
	"single writes unknown", "commits unknown", "topics deleted", "replicas compacted", "logs shortened by retention",
	"records deleted on request", "configs changed", "partitions moved",
	"logged: caught up", "logged: handing over", "logged: giving up leadership",
	"logged: replica stopped, and will recover from its checkpoint",
	"logged: replica is damaged, and will be rebuilt from the others",
	"logged: repaired a damaged log from another replica",
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the heap is small, and a fifth of the time went to collecting it
	m.Run()
}

func seedRange(defaultCount uint64) (first, count uint64) {
	if *firstSeed > 0 {
		defaultCount = 1
	}
	return max(*firstSeed, 1), cmp.Or(*seedCount, defaultCount)
}

func TestNothingIsLostUnderFaults(t *testing.T) {
	first, count := seedRange(defaultSeeds)
	var mu sync.Mutex
	total, ran := Tally{}, 0
	t.Cleanup(func() {
		t.Logf("%d seeds exercised:\n%v", ran, total)
		for _, mechanism := range mechanisms {
			if ran >= defaultSeeds && total[mechanism] == 0 {
				t.Errorf("no seed had %q", mechanism)
			}
		}
	})
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				tally := trySeed(t, seed)
				mu.Lock()
				defer mu.Unlock()
				ran++
				total.Add(tally)
			})
		})
	}
}

func trySeed(t *testing.T, seed uint64) Tally {
	s := newSimulation(seed)
	defer s.close()
	result := Run(t.Context(), s, Options{Seed: seed, Duration: 5 * time.Second, Pace: 120 * time.Millisecond, Patience: 30 * time.Second, Light: true})
	if result.Err != nil {
		t.Errorf("go test ./internal/fault -run Faults -seed %d\n%v\n\nschedule:\n%s\nlogs:\n%s", seed, result.Err, result.Schedule, s.journal)
	}
	s.journal.tally(result.Tally)
	return result.Tally
}

func TestATrialThatExercisesNothingFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(1)
		defer s.close()
		result := Run(t.Context(), s, Options{Pace: time.Hour, Patience: 30 * time.Second, Light: true})
		for _, want := range []string{"no faults", "no writes by first", "no offsets listed"} {
			if result.Err == nil || !strings.Contains(result.Err.Error(), want) {
				t.Errorf("got %v, want an error with %q", result.Err, want)
			}
		}
	})
}
