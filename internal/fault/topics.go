package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These make a segment hold a few dozen records.
const (
	segmentBytes      = 8 << 10
	bulkySegmentBytes = 256 << 10
)

func anyNode(random *rand.Rand) int32 { return oneOf(random, Nodes...) }

func (t *Trial) anyInReach(random *rand.Rand) int32 { return oneOf(random, t.reach...) }

// Each lists the topic's partitions.
func (t *Topic) Each() []Partition {
	partitions := make([]Partition, t.Partitions)
	for i := range partitions {
		partitions[i] = Partition{t, int32(i)}
	}
	return partitions
}

func (t *Topic) configs() (configs []kmsg.CreateTopicsRequestTopicConfig) {
	set := func(name, value string) {
		configs = append(configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	if t.Bulky {
		set("internal.segment.bytes", strconv.Itoa(bulkySegmentBytes))
	} else {
		set("internal.segment.bytes", strconv.Itoa(segmentBytes))
	}
	if t.Retention > 0 {
		set("retention.ms", fmt.Sprint(t.Retention.Milliseconds()))
	}
	if t.isCompacted() {
		set("cleanup.policy", "compact")
		set("min.cleanable.dirty.ratio", "0.1")
		set("delete.retention.ms", fmt.Sprint(t.TombstoneRetention.Milliseconds()))
	}
	return configs
}

// Name makes a topic's or group's name differ from those of earlier trials.
func (t *Trial) Name(base string) string { return fmt.Sprintf("%s.%d", base, t.Seed) }

// CreateTopic persists until the topic exists, and fills in its ID.
func (t *Trial) CreateTopic(ctx context.Context, client *Client, topic *Topic) error {
	request, random := kmsg.NewPtrCreateTopicsRequest(), t.random(topic.Name)
	request.TimeoutMillis = int32(requestTimeout.Milliseconds())
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: -1, Configs: topic.configs(),
	}}
	err := Retry(ctx, func() error {
		node := t.anyInReach(random)
		response, err := request.RequestWith(ctx, client.Node(node))
		if err != nil {
			return err
		}
		topic.ID, err = response.Topics[0].TopicID, kerr.ErrorForCode(response.Topics[0].ErrorCode)
		if errors.Is(err, kerr.TopicAlreadyExists) { // from an attempt that seemed to fail
			topic.ID, err = client.topicID(ctx, node, topic.Name)
		}
		if err == nil && t.isDeleted(topic.ID) {
			return errors.New("the deleted topic of that name is still there")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("creating topic %s: %w", topic.Name, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topics[topic.ID] = topic
	return nil
}

// DeleteTopic goes by id, so that an attempt that arrives late cannot hit a later topic.
func (t *Trial) DeleteTopic(ctx context.Context, client *Client, id [16]byte) error {
	request, random := kmsg.NewPtrDeleteTopicsRequest(), t.random(string(id[:]))
	request.TimeoutMillis = int32(requestTimeout.Milliseconds())
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: id}}
	err := Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, client.Node(t.anyInReach(random)))
		if err != nil || response.Topics[0].ErrorCode == kerr.UnknownTopicID.Code {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
	if err != nil {
		return fmt.Errorf("deleting topic %x: %w", id, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.topics, id)
	t.deleted[id] = true
	return nil
}

func (t *Trial) isDeleted(id [16]byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.deleted[id]
}

func (t *Trial) deleteLeftovers(ctx context.Context) error {
	topics, err := t.listTopics(ctx)
	for _, topic := range topics {
		if err == nil && !topic.IsInternal {
			err = t.DeleteTopic(ctx, t.admin, topic.TopicID)
		}
	}
	return err
}

// listTopics is for a cluster that is whole.
func (t *Trial) listTopics(ctx context.Context) (topics []kmsg.MetadataResponseTopic, err error) {
	err = Retry(ctx, func() error {
		topics, err = t.admin.topics(ctx, Nodes[0], len(Nodes))
		return err
	})
	return topics, err
}

// topics also fails if the node lists fewer brokers than that.
func (c *Client) topics(ctx context.Context, node int32, brokers int) ([]kmsg.MetadataResponseTopic, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.Node(node))
	if err != nil {
		return nil, fmt.Errorf("node %d: %w", node, err)
	}
	if len(response.Brokers) < brokers {
		err = fmt.Errorf("node %d lists %d brokers", node, len(response.Brokers))
	}
	return response.Topics, err
}

func (c *Client) topicID(ctx context.Context, node int32, name string) ([16]byte, error) {
	topics, _ := c.topics(ctx, node, 0)
	if at := slices.IndexFunc(topics, func(t kmsg.MetadataResponseTopic) bool { return *t.Topic == name }); at >= 0 {
		return topics[at].TopicID, nil
	}
	return [16]byte{}, fmt.Errorf("node %d does not list the topic", node)
}
