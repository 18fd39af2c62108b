// Package group coordinates consumer groups and keeps their committed offsets,
// in Kafka's record format in __consumer_offsets.
//
// A table holds the groups of one partition of that topic. It owns what every
// kind of group has: offsets, retention and limits. Membership is a state
// machine of its own per protocol, in packages classic, consumer and share.
package group

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/coordinator"
	"splav/group/classic"
	"splav/group/consumer"
	"splav/group/rebalance"
	"splav/group/share"
	"splav/settings"
)

// OffsetsTopic holds the groups and their offsets.
const OffsetsTopic = cluster.OffsetsTopic

// Options are what a Coordinator runs on.
type Options struct {
	Cluster  *cluster.Cluster
	Settings *settings.Broker
	Logger   *slog.Logger
}

// Coordinator serves the groups whose partitions this node leads. Its errors
// wrap a *kerr.Error.
type Coordinator struct {
	topic   coordinator.Topic
	config  *config
	runtime *coordinator.Runtime[*table]
}

// config is what the tables of a node share.
type config struct {
	classic          classic.Config
	consumer         consumer.Config
	share            share.Config
	maxMetadataBytes int
	writeTimeout     time.Duration
	retention        time.Duration
	// sweepInterval is the least time between two looks at one group's offsets.
	sweepInterval time.Duration
	// deleted is true only with proof: stale metadata must never cost offsets.
	deleted func(topicID [16]byte) bool
	memory  *budget
}

// NewCoordinator starts coordinating. Close it before the cluster.
func NewCoordinator(options Options) *Coordinator {
	topic := coordinator.InternalTopic(options.Cluster, OffsetsTopic)
	deleted := func(id [16]byte) bool { return options.Cluster.Image().Deleted(id) }
	config := newConfig(options.Settings, deleted)
	topics := &catalogs{cluster: options.Cluster}
	config.consumer = consumerConfig(options.Settings.ConsumerGroups, topics.current, options.Cluster.GroupConfig)
	config.consumer.Rebalances = config.classic.Rebalances
	config.share = shareConfig(options.Cluster, options.Settings)
	return newCoordinator(topic, config, options.Logger)
}

func newConfig(s *settings.Broker, deleted func([16]byte) bool) *config {
	return &config{
		classic: classic.Config{
			InitialRebalanceDelay: s.GroupInitialRebalanceDelay,
			MinSessionTimeout:     s.GroupMinSessionTimeout,
			MaxSessionTimeout:     s.GroupMaxSessionTimeout,
			MaxSize:               s.GroupMaxSize,
			UniqueID:              uuid.NewString,
			Rebalances:            new(rebalance.Counts),
		},
		maxMetadataBytes: s.OffsetMetadataMaxBytes,
		writeTimeout:     s.OffsetsCommitTimeout,
		retention:        s.OffsetsRetention,
		sweepInterval:    s.OffsetsRetentionCheckInterval,
		deleted:          deleted,
		memory:           &budget{limit: maxNodeBytes},
	}
}

func newCoordinator(topic coordinator.Topic, config *config, logger *slog.Logger) *Coordinator {
	runtime := coordinator.NewRuntime(topic, func() *table { return newTable(config) }, config.writeTimeout, logger)
	return &Coordinator{topic: topic, config: config, runtime: runtime}
}

// Close fails the waiting requests with NOT_COORDINATOR and stops all work.
func (c *Coordinator) Close() { c.runtime.Close() }

// partition places a group. Offsets may be kept under the empty id, as in Kafka.
func (c *Coordinator) partition(id string) (int32, error) {
	if len(id) > classic.MaxNameBytes {
		return 0, fmt.Errorf("%w: a group id may have at most %d bytes", kerr.InvalidGroupID, classic.MaxNameBytes)
	}
	partitions := c.topic.Partitions()
	if partitions == 0 {
		return 0, kerr.NotCoordinator
	}
	return coordinator.PartitionOf(id, partitions), nil
}

// namedPartition is partition for the requests that refuse the empty id.
func (c *Coordinator) namedPartition(id string) (int32, error) {
	if id == "" {
		return 0, fmt.Errorf("%w: the group id is empty", kerr.InvalidGroupID)
	}
	return c.partition(id)
}

// decide runs a step that has a verdict, which counts only if the step commits.
func (c *Coordinator) decide(ctx context.Context, partition int32, run func(*table, *coordinator.Step) error) error {
	var verdict error
	if err := c.runtime.Do(ctx, partition, func(t *table, step *coordinator.Step) { verdict = run(t, step) }); err != nil {
		return err
	}
	return verdict
}

// runner is Runtime.Do or Runtime.DoCurrent.
type runner func(context.Context, int32, func(*table, *coordinator.Step)) error

// decideEach is decide for many groups: one step per partition, side by side.
func (c *Coordinator) decideEach(ctx context.Context, do runner, ids []string, run func(t *table, step *coordinator.Step, i int) error) []error {
	errs := make([]error, len(ids))
	byPartition := map[int32][]int{}
	for i, id := range ids {
		var partition int32
		if partition, errs[i] = c.partition(id); errs[i] == nil {
			byPartition[partition] = append(byPartition[partition], i)
		}
	}
	var steps sync.WaitGroup
	for partition, indexes := range byPartition {
		steps.Go(func() {
			err := do(ctx, partition, func(t *table, step *coordinator.Step) {
				for _, i := range indexes {
					errs[i] = run(t, step, i)
				}
			})
			if err != nil {
				for _, i := range indexes {
					errs[i] = err
				}
			}
		})
	}
	steps.Wait()
	return errs
}
