// Package admin is what an operator asks of a cluster through a Kafka client:
// where a time is in a topic, who is in a group, and what moving it would mean.
// The splav command and the JSON API both go through it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	retryInterval = 100 * time.Millisecond
	// briefWait is for answers that can be done without.
	briefWait = 2500 * time.Millisecond
)

// Client adds to kadm's, and works with any cluster that speaks the Kafka protocol.
type Client struct{ *kadm.Client }

// Mistake is a request that cannot be met as it stands.
type Mistake string

func (m Mistake) Error() string { return string(m) }

// Refusal prefers the cluster's own words for an error code to the generic ones.
func Refusal(err error, message string) error {
	code, ok := errors.AsType[*kerr.Error](err)
	if !ok || message == "" {
		return err
	}
	return &RefusedError{message, code}
}

// RefusedError does not wrap its Code, so Retry takes it as final.
type RefusedError struct {
	Message string
	Code    *kerr.Error
}

func (e *RefusedError) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code.Message) }

// Retry repeats attempt while it fails with one of Kafka's passing errors.
func Retry(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if failed, byNode := errors.AsType[*kadm.ShardErrors](err); byNode {
			err = failed.Errs[0].Err
		}
		if !kerr.IsRetriable(err) && !errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return err
		}
	}
}

// ErrNoTopic follows the name of a topic.
var ErrNoTopic = errors.New("does not exist; see `splav topic list`")

// Topic describes one that exists.
func (c *Client) Topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.ListTopicsWithInternal(ctx, name)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	topic := topics[name]
	switch {
	case errors.Is(topic.Err, kerr.UnknownTopicOrPartition):
		return topic, fmt.Errorf("topic %q %w", name, ErrNoTopic)
	case topic.Err != nil:
		return topic, fmt.Errorf("topic %q: %w", name, topic.Err)
	}
	return topic, nil
}
