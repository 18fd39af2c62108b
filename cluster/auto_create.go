package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// OffsetsTopic holds the state and committed offsets of groups.
	OffsetsTopic = "__consumer_offsets"
	// TransactionsTopic holds the state of transactional ids.
	TransactionsTopic = "__transaction_state"
	// SchemasTopic holds the schema registry.
	SchemasTopic = "_schemas"
)

// AutoCreate creates those of the topics that are missing, with the defaults.
// Where its result is nil, the Image has the topic.
func (c *Cluster) AutoCreate(ctx context.Context, names []string) []error {
	var missing []NewTopic
	position := map[string]int{}
	for _, name := range names {
		if _, listed := position[name]; !listed && c.Image().Topic(name) == nil {
			position[name] = len(missing)
			missing = append(missing, c.defaultTopic(name))
		}
	}
	created := c.CreateTopics(ctx, missing, false)
	errs := make([]error, len(names))
	for i, name := range names {
		if c.Image().Topic(name) != nil {
			continue
		}
		if at, listed := position[name]; listed {
			errs[i] = created[at].Err
		}
		if errs[i] == nil || errors.Is(errs[i], kerr.TopicAlreadyExists) {
			errs[i] = unknownTopic(name) // deleted in the meantime
		}
	}
	return errs
}

// EnsureOffsetsTopic returns the offsets topic, and creates it on first use.
func (c *Cluster) EnsureOffsetsTopic(ctx context.Context) (*Topic, error) {
	return c.EnsureInternalTopic(ctx, OffsetsTopic)
}

// EnsureInternalTopic is EnsureOffsetsTopic for any internal topic.
func (c *Cluster) EnsureInternalTopic(ctx context.Context, name string) (*Topic, error) {
	if topic := c.Image().Topic(name); topic != nil {
		return topic, nil
	}
	if err := c.AutoCreate(ctx, []string{name})[0]; err != nil {
		return nil, fmt.Errorf("creating %s: %w", name, err)
	}
	return c.Image().Topic(name), nil
}

func (c *Cluster) defaultTopic(name string) NewTopic {
	switch s := c.settings; name {
	case OffsetsTopic:
		return c.internalTopic(name, s.OffsetsTopicPartitions, s.OffsetsTopicReplicationFactor, s.OffsetsTopicSegmentBytes)
	case SchemasTopic:
		return c.internalTopic(name, 1, 0, 16<<20)
	case TransactionsTopic:
		return c.internalTopic(name, s.TransactionsTopicPartitions, s.TransactionsTopicReplicationFactor, s.TransactionsTopicSegmentBytes)
	}
	return NewTopic{Name: name, Partitions: Default, ReplicationFactor: Default}
}

func (c *Cluster) internalTopic(name string, partitions int32, factor int16, segmentBytes int64) NewTopic {
	if factor == 0 {
		factor = int16(min(c.Size(), 3))
	}
	return NewTopic{
		Name:              name,
		Partitions:        partitions,
		ReplicationFactor: factor,
		Configs: map[string]string{
			"cleanup.policy":   "compact",
			"compression.type": "producer",
			"segment.bytes":    strconv.FormatInt(segmentBytes, 10),
			// Coordinators go on with a majority, whatever the brokers' default asks of producers.
			"min.insync.replicas": strconv.Itoa(int(factor)/2 + 1),
		},
		internal: true,
	}
}
