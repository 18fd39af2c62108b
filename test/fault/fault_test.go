// Package fault runs the trials of splav/internal/fault on three real processes.
//
//	go test ./fault                                # about a minute
//	go test ./fault -v -duration 20m -timeout 30m  # a soak
package fault

import (
	"flag"
	"os"
	"testing"
	"time"

	"splav/internal/fault"
)

// longestTrial bounds memory and disk: each trial has its own history, and deletes
// the topics of the one before.
const longestTrial = 20 * time.Second

var (
	duration  = flag.Duration("duration", 50*time.Second, "start new trials for this long")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first trial")
)

func TestNothingIsLostUnderFaults(t *testing.T) {
	cluster, total := startProcesses(t), fault.Tally{}
	deadline := time.Now().Add(*duration)
	for seed := *firstSeed; seed == *firstSeed || time.Now().Before(deadline); seed++ {
		began := time.Now()
		result := fault.Run(t.Context(), cluster, fault.Options{
			Seed: seed, Duration: min(longestTrial, max(time.Until(deadline), time.Second)), Pace: 50 * time.Millisecond, Patience: 2 * time.Minute,
		})
		logs := cluster.takeLogs(t)
		if result.Err != nil {
			t.Fatalf("seed %d, begun at %s:\n%v\n\nschedule:\n%s\n%s", seed, began.Format(time.RFC3339Nano), result.Err, result.Schedule, logs)
		}
		t.Logf("seed %d: %d faults in %v", seed, result.Tally["faults"], time.Since(began).Round(time.Second))
		total.Add(result.Tally)
	}
	t.Logf("exercised:\n%v", total)
}

// takeLogs empties the log files of the stopped nodes.
func (p *processes) takeLogs(t *testing.T) (logs string) {
	for _, n := range p.launched.Nodes() {
		text, err := os.ReadFile(n.LogFile())
		if err == nil {
			err = os.Truncate(n.LogFile(), 0)
		}
		if err != nil {
			t.Error(err)
		}
		logs += string(text) + "\n"
	}
	return logs
}
