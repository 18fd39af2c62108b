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
// and then as many on splav. Alone, splav gets one round.
func (c *comparison) warmUp(ctx context.Context) error {
	if c.maxWarmUp <= 0 {
		c.report.note("Nothing was warmed up, which is unfair to a JVM.")
		return nil
	}
	rounds := 1
	if c.kafka != nil {
		var err error
		if rounds, err = c.warmUpKafka(ctx); err != nil {
			return err
		}
	}
	for round := range rounds {
		progress("warming splav: round %d of %d", round+1, rounds)
		if err := c.warmUpRound(ctx, c.splav); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) warmUpKafka(ctx context.Context) (rounds int, err error) {
	began := time.Now()
	for {
		before, err := compilerSeconds(ctx, c.kafka.cluster)
		if err != nil {
			return 0, err
		}
		roundBegan := time.Now()
		if err := c.warmUpRound(ctx, c.kafka); err != nil {
			return 0, err
		}
		elapsed := time.Since(roundBegan)
		after, err := compilerSeconds(ctx, c.kafka.cluster)
		if err != nil {
			return 0, err
		}
		rounds++
		share := (after - before) / elapsed.Seconds()
		progress("warming Kafka: its JVMs compiled for %.0f%% of round %d", 100*share, rounds)
		if share < quietCompilerShare || time.Since(began) >= c.maxWarmUp {
			c.report.note(fmt.Sprintf("Both had %d warm-up rounds, which took Kafka %s; its JVMs compiled for %.0f%% of the last (under %.0f%% counts as quiet).",
				rounds, time.Since(began).Round(time.Second), 100*share, 100*quietCompilerShare))
			return rounds, nil
		}
	}
}

func (c *comparison) warmUpRound(ctx context.Context, s *system) error {
	workloads := slices.DeleteFunc(slices.Clone(c.workloads), func(w bench.Workload) bool { return w.Lengthy })
	options := c.options
	if len(workloads) == 0 {
		// These exercise what the lengthy workloads do, in far less time.
		workloads, _ = bench.Select([]string{"latency", "replay"})
		options.Partitions = 0
	}
	options.Duration, options.LogMB = min(options.Duration, warmUpRunDuration), warmUpLogMB
	for _, workload := range workloads {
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
