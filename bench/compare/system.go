package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench"
	"splav/bench/launch"
)

// system is splav or Kafka.
type system struct {
	name    string
	launch  func(context.Context, launch.Options) (*launch.Cluster, error)
	options launch.Options
	cluster *launch.Cluster // nil while stopped
}

// start makes a new cluster and measures how soon it takes a write.
func (s *system) start(ctx context.Context) (result bench.Result, err error) {
	if s.cluster, err = s.launch(ctx, s.options); err != nil {
		return result, err
	}
	acknowledged, err := bench.FirstWrite(ctx, s.target())
	if err != nil {
		return result, err
	}
	usage, err := s.cluster.Usage()
	return bench.Result{Workload: "start", Metrics: []bench.Metric{
		{Name: "time to the first acknowledged write", Value: acknowledged.Sub(s.cluster.Started()).Seconds(), Unit: "s", Better: bench.Lower},
		{Name: "broker memory", Value: float64(usage.ResidentBytes) / 1e6, Unit: "MB", Better: bench.Lower},
	}}, err
}

func (s *system) stop() {
	if s.cluster != nil {
		s.cluster.Close()
		s.cluster = nil
	}
	if err := os.RemoveAll(s.options.Dir); err != nil {
		progress("%v", err)
	}
}

func (s *system) target() bench.Target {
	return bench.Target{Brokers: s.cluster.Brokers(), Access: s.cluster.Access(), Cluster: s.cluster}
}

// printLogs shows what the nodes said last, since their files are about to go.
func (s *system) printLogs() {
	for _, node := range s.cluster.Nodes() {
		progress("the log of %s node %d ends:\n%s", s.name, node.ID(), node.LogTail())
	}
}

// setKafkaFsync changes the setting on the running cluster, so that both of
// Kafka's columns come from the same warm JVMs.
func setKafkaFsync(ctx context.Context, cluster *launch.Cluster, fsync bool) error {
	client, err := kgo.NewClient(append(cluster.Access().Options(), kgo.SeedBrokers(cluster.Brokers()...))...)
	if err != nil {
		return err
	}
	defer client.Close()
	messages := int64(math.MaxInt64) // Kafka's default
	if fsync {
		messages = 1
	}
	responses, err := kadm.NewClient(client).AlterBrokerConfigs(ctx, []kadm.AlterConfig{
		{Name: "log.flush.interval.messages", Value: new(fmt.Sprint(messages))},
	})
	for _, response := range responses {
		err = errors.Join(err, response.Err)
	}
	if err != nil {
		return fmt.Errorf("set log.flush.interval.messages: %w", err)
	}
	return nil
}
