// Rabbitmq runs the benchmark's jobs workload against a quorum queue of RabbitMQ,
// for comparison with `go run ./bench/compare jobs`. It lives in this module so
// that splav does not depend on an AMQP client.
//
//	micromamba create -n rabbitmq -c conda-forge rabbitmq-server
//	micromamba run -n rabbitmq go run ./rabbitmq
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"splav/bench"
	"splav/bench/launch"
)

func main() {
	var options bench.Options
	options.AddFlags(pflag.CommandLine)
	runs := pflag.Int("runs", 3, "measured runs, after one that warms up")
	nodes := pflag.Int("nodes", 3, "nodes in the cluster")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, options, *nodes, *runs)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, options bench.Options, nodes, runs int) error {
	cache, err := os.UserCacheDir() // the temporary directory is often not on a disk
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(cache, "splav"), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Join(cache, "splav"), "rabbitmq-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err := launch.RabbitMQ(ctx, launch.Options{Dir: dir, Nodes: nodes})
	if err != nil {
		return err
	}
	defer cluster.Close()

	for i := range runs + 1 {
		queue, err := declare(cluster.Brokers(), fmt.Sprint("jobs-", i))
		if err != nil {
			return err
		}
		result, err := bench.MeasureJobs(ctx, queue, cluster.Cluster, options)
		if err := errors.Join(err, queue.delete()); err != nil {
			return err
		}
		if i == 0 {
			continue
		}
		fmt.Printf("jobs, RabbitMQ %s, run %d:", queue.sender.Properties["version"], i)
		for _, metric := range result.Metrics {
			fmt.Printf(" %s %s %s;", metric.Name, bench.FormatValue(metric.Value), metric.Unit)
		}
		for _, note := range result.Notes {
			fmt.Printf(" %s;", note)
		}
		fmt.Println()
	}
	return nil
}
