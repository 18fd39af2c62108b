package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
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
	err = retry(ctx, func() error {
		if topic, err = s.topic(ctx, name); errors.Is(err, errNoTopic) {
			return topic.Err
		}
		return err
	})
	return topic, err
}

// batchLimit is the size of the largest batch to send to a topic.
func (s *session) batchLimit(ctx context.Context, name string) (int, error) {
	configs, err := s.topicConfigs(ctx, name)
	if err != nil {
		return 0, err
	}
	for _, c := range configs {
		if c.Key == "max.message.bytes" {
			limit, err := strconv.Atoi(c.MaybeValue())
			return min(max(limit, minBatchBytes), maxBatchBytes), err
		}
	}
	return 0, fmt.Errorf("the cluster reports no max.message.bytes for topic %q", name)
}
