// Package bench holds workloads that run unchanged against any cluster that
// speaks the Kafka protocol. Each makes its own topics, with the cluster's
// default replication, writes idempotently with acks=all, checks what it wrote
// and deletes the topics again.
package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"splav/bench/launch"
	"splav/internal/dial"
)

// Target is the cluster to measure.
type Target struct {
	Brokers []string
	Access  dial.Access
	// Cluster is nil for a cluster that someone else runs, whose CPU, memory
	// and page cache are then out of reach.
	Cluster *launch.Cluster
}

// Workload is one kind of traffic.
type Workload struct {
	Name    string
	Summary string
	// Lengthy workloads take far longer than Options.Duration.
	Lengthy bool

	defaults Options
	payload  payloadKind
	run      func(context.Context, *trial) error
}

// Workloads lists every workload.
func Workloads() []Workload {
	return []Workload{{
		Name: "bulk", Summary: "1 KiB incompressible records, 12 partitions, large batches", run: bulk,
	}, {
		Name: "chatty", Summary: "64 producers, one 200 B record per request", run: chatty,
		defaults: Options{RecordBytes: 200, Clients: 64},
	}, {
		Name: "wide", Summary: "keyed 1 KiB records over 1,000 partitions", run: wide,
		defaults: Options{Partitions: 1000},
	}, {
		Name: "small", Summary: "100 B JSON records, zstd", run: small,
		defaults: Options{RecordBytes: 100, Codec: "zstd"}, payload: jsonEvents,
	}, {
		Name: "latency", Summary: "produce to consume, 1 KiB records at a fixed 5,000 a second", run: latency,
	}, {
		Name: "replay", Summary: "read a cached 1 GB log from offset 0", run: replay,
		defaults: Options{LogMB: 1000},
	}, {
		Name: "backlog", Summary: "drain a 2 GB log from cold disk during latency", run: backlog,
		defaults: Options{LogMB: 2000}, Lengthy: true,
	}, {
		Name: "commits", Summary: "synchronous offset commits from 16 groups", run: commits,
		defaults: Options{Clients: 16, Partitions: 1},
	}, {
		Name: "rebalance", Summary: "a group of 200 members and 1,000 partitions, under both protocols", run: rebalance,
		defaults: Options{Clients: 200, Partitions: 1000}, Lengthy: true,
	}, {
		Name: "txns", Summary: "8 producers, transactions of ten 200 B records over 2 partitions", run: transactions,
		defaults: Options{RecordBytes: 200, Clients: 8},
	}, {
		Name: "jobs", Summary: "200 B jobs through one partition to 8 workers of a share group", run: jobs,
		defaults: jobDefaults,
	}, {
		Name: "due", Summary: "how late delayed jobs reach 8 workers, at a fixed 5,000 a second", run: due,
		defaults: jobDefaults,
	}, {
		Name: "delayed", Summary: "hold 10 million delayed jobs in one partition", run: delayed,
		defaults: Options{RecordBytes: 16, Partitions: 1}, Lengthy: true,
	}, {
		Name: "compaction", Summary: "compact a partition with 10 million keys, each written twice", run: compaction,
		defaults: Options{RecordBytes: 16, Partitions: 1}, Lengthy: true,
	}, {
		Name: "footprint", Summary: "make 3,000 partitions, then idle with them", run: footprint,
		defaults: Options{Partitions: 3000}, Lengthy: true,
	}}
}

// Select returns the named workloads, or all of them for no names.
func Select(names []string) ([]Workload, error) {
	all := Workloads()
	if len(names) == 0 {
		return all, nil
	}
	var selected []Workload
	for _, name := range names {
		i := slices.IndexFunc(all, func(w Workload) bool { return strings.EqualFold(w.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("no workload is named %q; there are:\n%s", name, Catalog())
		}
		selected = append(selected, all[i])
	}
	return selected, nil
}

// Catalog describes the workloads, a line each, for a command's help.
func Catalog() string {
	var lines []string
	for _, w := range Workloads() {
		lines = append(lines, fmt.Sprintf("  %-10s %s", w.Name, w.Summary))
	}
	return strings.Join(lines, "\n")
}

// Run measures the workload once. It fails if the cluster does not give back
// what it acknowledged.
func (w Workload) Run(ctx context.Context, target Target, options Options) (Result, error) {
	if err := options.Validate(); err != nil {
		return Result{}, err
	}
	t, err := newTrial(w, target, options.or(w.defaults).or(commonDefaults))
	if err != nil {
		return Result{}, err
	}
	if err := errors.Join(w.run(ctx, t), t.close(ctx)); err != nil {
		return Result{}, fmt.Errorf("%s: %w", w.Name, err)
	}
	return t.result, nil
}
