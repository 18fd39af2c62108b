// Compare runs the benchmark's workloads against splav and Apache Kafka in
// turn, and prints how they compare. It needs a JDK and Maven.
//
//	go run ./bench/compare [workload...]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"splav/bench"
)

type config struct {
	workloads []bench.Workload
	options   bench.Options
	runs      int
	nodes     int
	maxWarmUp time.Duration
	dir       string
	binary    string
	settings  map[string]string
	splavOnly bool
	withFsync bool
	secure    bool
	json      bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var c config
	cmd := &cobra.Command{
		Use:          "compare [workload...]",
		Long:         "Start splav and Apache Kafka, run workloads against each in turn, and print the medians.\n\n" + bench.Catalog(),
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if c.workloads, err = bench.Select(names); err != nil {
				return err
			}
			if c.runs < 1 || c.nodes < 1 {
				return errors.New("--runs and --nodes must be at least 1")
			}
			if err := c.options.Validate(); err != nil {
				return err
			}
			// What was measured before a failure is still worth printing.
			var figures report
			err = compare(cmd.Context(), c, &figures)
			switch {
			case len(figures.Rows) == 0:
			case c.json:
				err = errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(figures))
			default:
				fmt.Fprint(cmd.OutOrStdout(), figures.markdown())
			}
			return err
		},
	}
	flags := cmd.Flags()
	c.options.AddFlags(flags)
	flags.IntVar(&c.runs, "runs", 3, "runs of each workload on each system")
	flags.IntVar(&c.nodes, "nodes", 3, "nodes in each cluster")
	flags.DurationVar(&c.maxWarmUp, "warm-up", 3*time.Minute, "longest wait for the JVM's compiler to go quiet; 0 warms nothing")
	flags.StringVar(&c.dir, "dir", "", "where to keep data during the run (default: the user's cache directory)")
	flags.StringVar(&c.binary, "binary", "", "a splav executable (default: build this checkout)")
	flags.StringToStringVar(&c.settings, "set", nil, "a broker property for splav, as name=value")
	flags.BoolVar(&c.splavOnly, "splav-only", false, "leave Kafka out")
	flags.BoolVar(&c.withFsync, "kafka-fsync", false, "also measure Kafka with log.flush.interval.messages=1")
	flags.BoolVar(&c.secure, "secure", false, "run both under TLS, SASL and ACLs, with TLS between nodes too")
	flags.BoolVar(&c.json, "json", false, "print every run's figures as JSON")
	cmd.MarkFlagsMutuallyExclusive("splav-only", "kafka-fsync")
	return cmd
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
