package bench

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"splav"
)

// brief makes every workload a matter of moments.
var brief = Options{Duration: 50 * time.Millisecond, Partitions: 3, Clients: 2, Rate: 500, BatchBytes: 100_000, LogMB: 2, MaxMB: 2, Keys: 500}

func startNode(t *testing.T) Target {
	node, err := splav.Start(t.Context(), splav.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
		Settings: map[string]string{
			"group.consumer.heartbeat.interval.ms": "50", "group.consumer.min.heartbeat.interval.ms": "50", "group.consumer.assignment.interval.ms": "0",
			"group.initial.rebalance.delay.ms": "0", "log.cleaner.backoff.ms": "50", "splav.checkpoint.ms": "200",
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return Target{Brokers: []string{node.Address()}}
}

func startTrial(t *testing.T, target Target) *trial {
	trial, err := newTrial(Workload{Name: "test"}, target, brief.or(commonDefaults))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := trial.close(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return trial
}

func expectNothingLeft(t *testing.T, target Target) {
	t.Helper()
	admin := startTrial(t, target).admin
	topics, topicsErr := admin.ListTopics(t.Context())
	groups, groupsErr := admin.ListGroups(t.Context())
	if err := errors.Join(topicsErr, groupsErr); err != nil || len(topics)+len(groups) > 0 {
		t.Errorf("topics %v and groups %v are left (%v)", topics.Names(), groups.Groups(), err)
	}
}

func TestEveryWorkloadMeasuresAndCleansUp(t *testing.T) {
	target := startNode(t)
	for _, workload := range Workloads() {
		result, err := workload.Run(t.Context(), target, brief)
		if err != nil || len(result.Metrics) == 0 {
			t.Fatalf("%s: got %+v, %v", workload.Name, result, err)
		}
		for _, metric := range result.Metrics {
			if !(metric.Value > 0) || math.IsInf(metric.Value, 0) || strings.Contains(metric.Name, "broker") {
				t.Errorf("%s reports %+v of a cluster that it did not start", workload.Name, metric)
			}
		}
		if workload.Name == "backlog" && !strings.Contains(strings.Join(result.Notes, ""), "page cache") {
			t.Errorf("backlog does not say that its log was not cold: %q", result.Notes)
		}
	}
	expectNothingLeft(t, target)
}

func TestInterruptedWorkloadCleansUp(t *testing.T) {
	target := startNode(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	interrupted := Workload{Name: "interrupted", run: func(ctx context.Context, trial *trial) error {
		if _, err := trial.newOpenLoop(ctx); err != nil {
			return err
		}
		interrupt()
		return bulk(ctx, trial)
	}}
	if _, err := interrupted.Run(ctx, target, brief); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v; want the interrupt", err)
	}
	expectNothingLeft(t, target)
}

func TestVerifyingFindsMissingAndChangedRecords(t *testing.T) {
	trial := startTrial(t, startNode(t))
	log, err := trial.fillLog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	missing, changed := log.sent, log.sent
	missing.add(0)
	changed.checksums++
	for written, wantOK := range map[tally]bool{log.sent: true, missing: false, changed: false} {
		if err := trial.verify(t.Context(), written, log.topic); (err == nil) != wantOK {
			t.Errorf("verifying %+v against %+v: %v", written, log.sent, err)
		}
	}
	if err := trial.scan(t.Context(), log.topic, missing.records); err == nil {
		t.Error("a scan did not miss a record")
	}
}
