package main

import (
	"context"

	"github.com/spf13/cobra"

	"splav/bench"
)

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bench [WORKLOAD...]", Short: "Measure any Kafka-protocol cluster",
		Long: `Measure any Kafka-protocol cluster, with these workloads or all of them:

` + bench.Catalog() + `

Each loads the cluster fully, on topics of its own that it checks and then deletes.
With --json, each prints one line.`,
		Example: `  splav bench bulk latency
  splav bench small --codec lz4 --duration 30s --json`,
	}
	for _, workload := range bench.Workloads() {
		cmd.ValidArgs = append(cmd.ValidArgs, cobra.CompletionWithDesc(workload.Name, workload.Summary))
	}
	flags := addClientFlags(cmd)
	var options bench.Options
	options.AddFlags(cmd.Flags())
	cmd.Flags().Lookup("duration").Value = durationFlag(&options.Duration)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		workloads, err := bench.Select(names)
		if err != nil {
			return err
		}
		if err := options.Validate(); err != nil {
			return err
		}
		target, err := benchTarget(cmd.Context(), flags)
		if err != nil {
			return err
		}
		for _, workload := range workloads {
			result, err := workload.Run(cmd.Context(), target, options)
			if err != nil {
				return orInterrupted(cmd.Context(), err)
			}
			if err := printReport(cmd.OutOrStdout(), benchReport(result), flags.json); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// benchTarget fails at once on a wrong address, which a workload would keep retrying.
func benchTarget(ctx context.Context, flags *clientFlags) (bench.Target, error) {
	s, err := flags.connect(ctx)
	if err != nil {
		return bench.Target{}, err
	}
	s.Close()
	return bench.Target{Brokers: flags.addresses(), Access: flags.resolved.access()}, nil
}

type benchReport bench.Result

func (r benchReport) print(p *page) {
	p.line(r.Workload)
	for _, metric := range r.Metrics {
		p.row("  "+metric.Name, bench.FormatValue(metric.Value)+" "+metric.Unit)
	}
	for _, note := range r.Notes {
		p.line("  note: " + note)
	}
}
