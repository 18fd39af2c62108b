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
	workloads []variant
	syncDelay time.Duration
	peerDelay time.Duration
	chart     string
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
		Use: "compare [workload...]",
		Long: "Start splav and Apache Kafka, run workloads against each in turn, and print the medians.\n\n" + bench.Catalog() +
			fmt.Sprintf("\n  %-10s %s", bench.JavaTools().Name, bench.JavaTools().Summary) +
			"\n\nA workload may have flags of its own, as in bulk:codec=lz4,record-bytes=100,runs=1.",
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if c.workloads, err = parseVariants(names, c.options); err != nil {
				return err
			}
			if c.runs < 1 || c.nodes < 1 {
				return errors.New("--runs and --nodes must be at least 1")
			}
			// What was measured before a failure is still worth printing.
			var figures report
			err = compare(cmd.Context(), c, &figures)
			if c.chart != "" && len(figures.Rows) > 0 {
				err = errors.Join(err, os.WriteFile(c.chart, []byte(figures.chart()), 0o644))
			}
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
	flags.StringVar(&c.chart, "chart", "", "also draw the ratios in this SVG `file`")
	flags.DurationVar(&c.syncDelay, "sync-delay", 0, "add this to every fsync of both; needs strace")
	flags.DurationVar(&c.peerDelay, "peer-delay", 0, "add this, each way, between the nodes of both")
	cmd.MarkFlagsMutuallyExclusive("secure", "peer-delay")
	cmd.MarkFlagsMutuallyExclusive("splav-only", "kafka-fsync")
	return cmd
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
