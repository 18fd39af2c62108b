package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/settings"
)

// queueSegmentBytes is small, as settled jobs free their disk a segment at a time.
const queueSegmentBytes = 64 << 20

// Create makes a queue: a topic and a share group of its name, and a dead-letter
// topic. The topic comes last, so a Create that failed can be repeated.
func (e *Engine) Create(ctx context.Context, spec Spec) error {
	if spec.Partitions < 0 || spec.Replicas < 0 || spec.MaxLength < 0 || spec.Timeout < 0 {
		return fmt.Errorf("%w: a queue's partitions, replicas, max length and timeout cannot be negative", kerr.InvalidRequest)
	}
	// The log's own time spares the ledger the append times of delayed jobs.
	jobs := cluster.NewTopic{
		Name: spec.Name, Partitions: cmp.Or(spec.Partitions, 1), ReplicationFactor: cmp.Or(spec.Replicas, cluster.Default),
		Configs: map[string]string{
			settings.QueueConfig: "true", "cleanup.policy": "delete", "retention.ms": "-1",
			"segment.bytes": strconv.Itoa(queueSegmentBytes), "message.timestamp.type": "LogAppendTime",
		},
	}
	dead := jobs
	dead.Name, dead.Partitions, dead.Configs = e.DeadLetterTopicOf(spec.Name), 1, maps.Clone(jobs.Configs)
	dead.Configs[settings.DeadLettersConfig] = "true"
	if spec.MaxLength > 0 {
		jobs.Configs[settings.MaxLengthConfig] = strconv.FormatInt((spec.MaxLength-1)/int64(jobs.Partitions)+1, 10)
	}
	group := []cluster.Alteration{groupOf(&spec, dead.Name)}

	for _, validateOnly := range []bool{true, false} {
		if validateOnly {
			if err := e.cluster.CreateTopics(ctx, []cluster.NewTopic{jobs}, true)[0].Err; err != nil {
				return err
			}
		}
		if err := e.cluster.AlterConfigs(ctx, group, validateOnly)[0]; err != nil {
			return err
		}
		err := e.cluster.CreateTopics(ctx, []cluster.NewTopic{dead}, validateOnly)[0].Err
		if left := e.configOf(e.cluster.Image().Topic(dead.Name)); err != nil && (!errors.Is(err, kerr.TopicAlreadyExists) || !left.Queue || !left.TakesDeadLetters) {
			return fmt.Errorf("the dead-letter topic: %w", err)
		}
	}
	return e.cluster.CreateTopics(ctx, []cluster.NewTopic{jobs}, false)[0].Err
}

// DeadLetterTopicOf names the dead-letter topic that Create gives a queue.
func (e *Engine) DeadLetterTopicOf(name string) string {
	return cmp.Or(e.cluster.Settings().ShareGroups.DeadLetterPrefix, "dlq.") + name
}

func groupOf(spec *Spec, deadLetterTopic string) cluster.Alteration {
	group := cluster.Alteration{Resource: cluster.GroupResource(spec.Name)}
	set := func(name, value string) {
		group.Edits = append(group.Edits, settings.Edit{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: value})
	}
	set(settings.OffsetResetConfig, "earliest")
	set(settings.IsolationConfig, "read_committed")
	set(settings.DeadLetterTopicConfig, deadLetterTopic)
	set(settings.DeadLetterNamerConfig, spec.Namer)
	if len(spec.Retry) > 0 {
		waits := make([]string, len(spec.Retry))
		for i, wait := range spec.Retry {
			waits[i] = wait.String()
		}
		set(settings.BackoffConfig, strings.Join(waits, ","))
	}
	if spec.Timeout > 0 {
		set(settings.LockDurationConfig, strconv.FormatInt(spec.Timeout.Milliseconds(), 10))
	}
	if spec.OrderByKey {
		set(settings.OrderingConfig, "key")
	}
	return group
}

// configOf is the zero config for a nil topic.
func (e *Engine) configOf(topic *cluster.Topic) (config settings.Topic) {
	if topic != nil {
		config, _ = e.cluster.Settings().Topic(topic.Configs)
	}
	return config
}

// queue finds a queue's topic.
func (e *Engine) queue(name string) (*cluster.Topic, error) {
	topic := e.cluster.Image().Topic(name)
	switch {
	case topic == nil:
		return nil, fmt.Errorf("%w: there is no queue %.300q", kerr.UnknownTopicOrPartition, name)
	case !isQueue(topic):
		return nil, fmt.Errorf("%w: %s is a topic, but not a queue", kerr.UnknownTopicOrPartition, name)
	}
	return topic, nil
}

func isQueue(topic *cluster.Topic) bool {
	return strings.EqualFold(strings.TrimSpace(topic.Configs[settings.QueueConfig]), "true")
}

// List describes the queues by name, without their dead-letter topics.
func (e *Engine) List() (queues []Info) {
	for _, topic := range e.cluster.Image().Topics() {
		if isQueue(topic) && !e.configOf(topic).TakesDeadLetters {
			queues = append(queues, e.describe(topic))
		}
	}
	return queues
}

// Describe reports a queue's present settings.
func (e *Engine) Describe(name string) (Info, error) {
	topic, err := e.queue(name)
	if err != nil {
		return Info{}, err
	}
	return e.describe(topic), nil
}

func (e *Engine) describe(topic *cluster.Topic) Info {
	group := e.Config(topic.Name)
	return Info{
		Spec: Spec{
			Name: topic.Name, Partitions: int32(len(topic.Partitions)), Replicas: int16(len(topic.Partitions[0].Replicas)),
			Retry: group.Backoff, Timeout: group.LockDuration, OrderByKey: group.OrderByKey,
			MaxLength: e.configOf(topic).MaxLength * int64(len(topic.Partitions)),
		},
		Attempts: group.DeliveryLimit, DeadLetterTopic: group.DeadLetterTopic,
	}
}

// Delete removes what Create made, with all jobs and dead letters.
func (e *Engine) Delete(ctx context.Context, name string) error {
	topic, err := e.queue(name)
	if err != nil {
		return err
	}
	doomed := []cluster.TopicRef{{ID: topic.ID}}
	if dead := e.cluster.Image().Topic(e.DeadLetterTopicOf(name)); dead != nil && isQueue(dead) && e.configOf(dead).TakesDeadLetters {
		doomed = append(doomed, cluster.TopicRef{ID: dead.ID})
	}
	for _, deleted := range e.cluster.DeleteTopics(ctx, doomed) {
		if deleted.Err != nil {
			return deleted.Err
		}
	}
	return e.cluster.AlterConfigs(ctx, []cluster.Alteration{{Resource: cluster.GroupResource(name), Replace: true}}, false)[0]
}
