package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// newConsumer reports OFFSET_OUT_OF_RANGE, unless retention makes it normal.
func (t *Trial) newConsumer(topic *Topic, options ...kgo.Opt) *Client {
	reset := kgo.NoResetOffset().AtStart()
	if topic.shrinks() {
		reset = kgo.NewOffset().AtStart()
	}
	return t.NewClient(append(options, kgo.ConsumeTopics(topic.Name), kgo.FetchMaxWait(requestTimeout/2),
		kgo.ConsumeStartOffset(reset), kgo.ConsumeResetOffset(reset))...)
}

// tail follows a topic from its start to the last acknowledged record.
func (t *Trial) tail(name string, topic *Topic) {
	reader := Reader{Partition: Partition{Topic: topic}, Name: name}
	t.Expect("reads by " + name)
	t.GoRead(name, func(ctx context.Context, _ *rand.Rand) error {
		client := t.newConsumer(topic)
		defer client.Close()
		for t.Written.Err() == nil {
			if _, err := t.poll(t.Written, client, reader); err != nil {
				return err
			}
		}
		// Expiring records need not wait for a reader.
		for topic.Retention == 0 && !t.hasReadTopic(reader) {
			if _, err := t.poll(ctx, client, reader); err != nil || ctx.Err() != nil {
				return errors.Join(errors.New("never reached the last acknowledged record"), err)
			}
		}
		return nil
	})
}

func (t *Trial) hasReadTopic(reader Reader) bool {
	return !slices.ContainsFunc(reader.Topic.Each(), func(p Partition) bool {
		reader.Partition = p
		return !t.HasReadAll(reader)
	})
}

// poll records what it fetches, and returns the offsets that follow it. Of the
// client's errors it minds those that say that records are gone or garbled.
func (t *Trial) poll(ctx context.Context, client *Client, reader Reader) (next map[int32]int64, err error) {
	next = map[int32]int64{}
	client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
		if _, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err); truncated ||
			errors.Is(fetched.Err, kerr.OffsetOutOfRange) || isGarbled(fetched.Err) {
			err = fmt.Errorf("%s-%d: %w", fetched.Topic, fetched.Partition, fetched.Err)
		}
		if count := len(fetched.Records); count > 0 {
			reader.Index, next[fetched.Partition] = fetched.Partition, fetched.Records[count-1].Offset+1
			t.AddRecords(reader, RecordsOf(fetched.Records, t.Now())...)
			t.Count("reads by "+reader.Name, count)
		}
	})
	return next, err
}

// isGarbled goes by the text, as the client has no type for a failed checksum.
func isGarbled(err error) bool { return err != nil && strings.Contains(err.Error(), "crc") }
