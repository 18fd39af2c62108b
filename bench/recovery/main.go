// Recovery measures, with real processes, how long producers wait after a node
// fails, whether a busy cluster holds elections, and how long a restart takes.
//
//	go run ./bench/recovery [failover] [busy] [restart]
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"splav/bench/launch"
)

const (
	fewPartitions = 6
	openFiles     = 1024
)

// suite is the measurements' options, and where their rows go.
type suite struct {
	partitions int32
	storedMB   int64
	busyFor    time.Duration
	runs       int
	dir        string
	binary     string
	out        io.Writer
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
	var s suite
	cmd := &cobra.Command{
		Use:          "recovery [failover] [busy] [restart]",
		Long:         "Measure failover, elections under load and restart, with every node under ulimit -n 1024.",
		ValidArgs:    []string{"failover", "busy", "restart"},
		Args:         cobra.OnlyValidArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, names []string) error {
			if s.partitions < 1 || s.storedMB < 1 || s.runs < 1 {
				return fmt.Errorf("--partitions, --stored-mb and --runs must be at least 1")
			}
			s.out = cmd.OutOrStdout()
			return s.run(cmd.Context(), func(name string) bool { return len(names) == 0 || slices.Contains(names, name) })
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&s.partitions, "partitions", 10_000, "partitions in the measurements with many")
	flags.Int64Var(&s.storedMB, "stored-mb", 10_000, "megabytes stored before the large restart")
	flags.DurationVar(&s.busyFor, "busy", time.Minute, "how long to keep every core saturated")
	flags.IntVar(&s.runs, "runs", 3, "times that each node is failed or restarted")
	flags.StringVar(&s.dir, "dir", "", "where to keep data during the run (default: the user's cache directory)")
	flags.StringVar(&s.binary, "binary", "", "a splav executable (default: build this checkout)")
	return cmd
}

func (s *suite) run(ctx context.Context, wanted func(string) bool) (err error) {
	if s.dir == "" { // the temporary directory may be in memory
		if s.dir, err = os.UserCacheDir(); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(s.dir, "splav-recovery-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	if s.binary == "" {
		if s.binary, err = launch.BuildSplav(ctx, s.dir); err != nil {
			return err
		}
	}
	if s.binary, err = launch.Limited(s.binary, s.dir, 'n', openFiles); err != nil {
		return err
	}

	fmt.Fprint(s.out, "| Measurement | Median | Worst | Samples |\n|---|--:|--:|--:|\n")
	for _, m := range []struct {
		name       string
		nodes      int
		partitions int32
		measure    func(*testbed) error
	}{
		{"failover", 3, fewPartitions, s.failover},
		{"failover", 3, s.partitions, s.failover},
		{"busy", 3, fewPartitions, s.busy},
		{"restart", 1, fewPartitions, s.restartLarge},
		{"restart", 1, s.partitions, s.restartWide},
	} {
		if wanted(m.name) {
			if err := s.withTestbed(ctx, m.nodes, m.partitions, m.measure); err != nil {
				return fmt.Errorf("%s with %d partitions: %w", m.name, m.partitions, err)
			}
		}
	}
	return nil
}

func (s *suite) row(name string, samples []time.Duration) {
	slices.Sort(samples)
	median := (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
	fmt.Fprintf(s.out, "| %s | %d ms | %d ms | %d |\n", name, median.Milliseconds(), slices.Max(samples).Milliseconds(), len(samples))
}
