package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

// autoCreate asks for a topic as producers do, and reports whether the cluster creates it.
func (s *session) autoCreate(ctx context.Context, name string) bool {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	request.AllowAutoTopicCreation = true
	response, err := request.RequestWith(ctx, s.raw)
	if err != nil || len(response.Topics) != 1 {
		return false
	}
	err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	return err == nil || errors.Is(err, kerr.LeaderNotAvailable)
}

// awaitTopic waits for a topic that is being created.
func (s *session) awaitTopic(ctx context.Context, name string) (topic kadm.TopicDetail, err error) {
	err = admin.Retry(ctx, func() error {
		if topic, err = s.Topic(ctx, name); errors.Is(err, admin.ErrNoTopic) {
			return topic.Err
		}
		return err
	})
	return topic, err
}

func (s *session) numericConfig(ctx context.Context, topic, name string) (int, error) {
	configs, err := s.topicConfigs(ctx, topic)
	if err != nil {
		return 0, err
	}
	for _, c := range configs {
		if c.Key == name {
			return strconv.Atoi(c.MaybeValue())
		}
	}
	return 0, fmt.Errorf("the cluster reports no %s for topic %q", name, topic)
}

// usualBatchLimit is the default of max.message.bytes.
const usualBatchLimit = 1<<20 + 12

// batchLimit does without DescribeConfigs, which a producer need not have.
func (s *session) batchLimit(ctx context.Context, topic string) (int, error) {
	limit, err := s.numericConfig(ctx, topic, "max.message.bytes")
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return usualBatchLimit, nil
	}
	return limit, err
}

// diagnose says why a topic takes no writes. The client retries without telling.
func (p *producer) diagnose(ctx context.Context, name string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s := newSession(p.client)
	required, err := s.numericConfig(ctx, name, "min.insync.replicas")
	if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return "the cluster does not answer"
	}
	topic, _ := s.Topic(ctx, name)
	for _, partition := range topic.Partitions.Sorted() {
		if partition.Leader < 0 {
			return fmt.Sprintf("partition %d has no leader; see `splav cluster status`", partition.Partition)
		}
		if len(partition.ISR) < min(required, len(partition.Replicas)) {
			return fmt.Sprintf("partition %d has %s in sync, and min.insync.replicas is %d",
				partition.Partition, count(len(partition.ISR), "replica"), required)
		}
	}
	return "a disk may be full; see the nodes' logs"
}
