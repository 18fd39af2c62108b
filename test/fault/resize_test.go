package fault

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"splav/bench/launch"
	"splav/bench/proxy"
	"splav/internal/fault"
)

// TestNothingIsLostWhileResizing drives the cluster with the commands of the runbook.
func TestNothingIsLostWhileResizing(t *testing.T) {
	cluster := layOutProcesses(t)
	result := fault.Resize(t.Context(), cluster, fault.Options{Seed: *firstSeed, Pace: 50 * time.Millisecond, Patience: 3 * time.Minute})
	if logs := cluster.takeLogs(t); result.Err != nil {
		t.Fatalf("%v\n\nschedule:\n%s\n%s", result.Err, result.Schedule, logs)
	}
	t.Logf("schedule:\n%s\nexercised:\n%v", result.Schedule, result.Tally)
	for _, pause := range result.Pauses {
		if pause.Stage != fault.StageWithoutMetadata {
			t.Logf("longest producer pause, %s: %v", pause.Stage, pause.Longest.Round(time.Millisecond))
		}
	}
}

// elasticProcesses reach each other directly, since the trial blocks no link.
type elasticProcesses struct {
	*processes
	t      *testing.T
	binary string
}

func layOutProcesses(t *testing.T) *elasticProcesses {
	p := &processes{Network: proxy.New(), proxies: map[string]string{}, isDown: map[int32]bool{}}
	t.Cleanup(p.Close)
	binary, err := launch.BuildSplav(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p.launched, err = launch.Unjoined(launch.Options{Binary: binary, Dir: t.TempDir(), Nodes: len(fault.ElasticNodes), Settings: fault.Settings(checkpointBytes)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.launched.Close)
	for _, n := range p.launched.Nodes() {
		p.proxies[n.Address()], p.isDown[n.ID()] = n.Address(), true
	}
	return &elasticProcesses{p, t, binary}
}

func (e *elasticProcesses) Join(node, through int32) {
	e.launched.Node(node).Join(e.launched.Node(through))
}

func (e *elasticProcesses) Operate(ctx context.Context, through int32, leaving ...int32) error {
	args := []string{"cluster", "rebalance"}
	for _, node := range leaving {
		args = append(args, fmt.Sprint(node))
		args[1] = "decommission"
		e.expect(e.launched.Node(node), true)
	}
	args = append(args, "--execute", "--brokers", e.launched.Node(through).Address())
	output, err := exec.CommandContext(ctx, e.binary, args...).CombinedOutput()
	e.t.Logf("splav %s\n%s", strings.Join(args, " "), output)
	if err != nil {
		// With no faults, the command has no excuse.
		e.report(e.launched.Node(through), fmt.Errorf("%w: %s", err, output))
	}
	return err
}
