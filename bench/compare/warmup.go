package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"splav/bench"
	"splav/bench/launch"
)

const (
	warmUpRunDuration = 3 * time.Second
	warmUpLogMB       = 200
	// quietCompilerShare is the part of a round that a quiet JVM spends compiling.
	quietCompilerShare = 0.05
)

// warmUp runs rounds of the workloads on Kafka until its compilers are quiet,
// and then one on splav, which has none.
func (c *comparison) warmUp(ctx context.Context) error {
	if c.maxWarmUp <= 0 {
		c.report.note("Nothing was warmed up, which is unfair to a JVM.")
		return nil
	}
	if c.kafka != nil {
		if err := c.warmUpKafka(ctx); err != nil {
			return err
		}
	}
	progress("warming splav")
	return c.warmUpRound(ctx, c.splav)
}

func (c *comparison) warmUpKafka(ctx context.Context) error {
	began := time.Now()
	for rounds := 1; ; rounds++ {
		before, err := compilerSeconds(ctx, c.kafka.cluster)
		if err != nil {
			return err
		}
		roundBegan := time.Now()
		if err := c.warmUpRound(ctx, c.kafka); err != nil {
			return err
		}
		elapsed := time.Since(roundBegan)
		after, err := compilerSeconds(ctx, c.kafka.cluster)
		if err != nil {
			return err
		}
		share := (after - before) / elapsed.Seconds()
		progress("warming Kafka: its JVMs compiled for %.0f%% of round %d", 100*share, rounds)
		if share < quietCompilerShare || time.Since(began) >= c.maxWarmUp {
			c.report.note(fmt.Sprintf("Kafka had %d warm-up rounds, in %s; its JVMs compiled for %.0f%% of the last (under %.0f%% counts as quiet).",
				rounds, time.Since(began).Round(time.Second), 100*share, 100*quietCompilerShare))
			return nil
		}
	}
}

func (c *comparison) warmUpRound(ctx context.Context, s *system) error {
	workloads := slices.DeleteFunc(slices.Clone(c.workloads), func(w variant) bool { return w.Lengthy || w.runs > 0 })
	if len(workloads) == 0 {
		// These exercise what the lengthy workloads do, in far less time.
		workloads, _ = parseVariants([]string{"latency", "replay"}, bench.Options{})
	}
	for _, workload := range workloads {
		options := workload.options
		options.Duration, options.LogMB = warmUpRunDuration, warmUpLogMB
		if _, err := workload.Run(ctx, s.target(), options); err != nil {
			s.printLogs()
			return fmt.Errorf("warm up %s: %w", s.name, err)
		}
	}
	return nil
}

// compilerSeconds is how long the cluster's average JVM has spent compiling.
func compilerSeconds(ctx context.Context, cluster *launch.Cluster) (float64, error) {
	var total float64
	for _, node := range cluster.Nodes() {
		// A locale could change the decimal point.
		output, err := exec.CommandContext(ctx, "jstat", "-J-Duser.language=en", "-J-Duser.country=US", "-compiler", strconv.Itoa(node.PID())).Output()
		if err != nil {
			return 0, fmt.Errorf("ask the JDK's jstat about the compiler: %w", err)
		}
		_, values, _ := strings.Cut(string(output), "\n")
		var compiled, failed, invalid, seconds float64
		if _, err := fmt.Sscan(values, &compiled, &failed, &invalid, &seconds); err != nil {
			return 0, fmt.Errorf("read %q from jstat: %w", output, err)
		}
		total += seconds
	}
	return total / float64(len(cluster.Nodes())), nil
}
