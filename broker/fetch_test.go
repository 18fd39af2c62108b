package broker_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func longPoll(topic string, minBytes int) *kmsg.FetchRequest {
	request := fetchRequest(topic, 0)
	request.MinBytes, request.MaxWaitMillis = int32(minBytes), 60_000
	return request
}

func TestALongPollEndsAsSoonAsItHasEnough(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		consumer, producer, request := c.dial(1), c.dial(1), longPoll("t", 2*len(plainBatch("a")))
		consumer.send(request)
		for _, value := range []string{"a", "b"} {
			<-time.After(time.Second)
			producer.produce("t", plainBatch(value))
		}
		stored := time.Now()
		values := valuesIn(t, answer[*kmsg.FetchResponse](consumer, request).Topics[0].Partitions[0])
		if values != "ab" || time.Since(stored) > 0 {
			t.Errorf("got %q, %v after the last was stored", values, time.Since(stored))
		}
	})
}

func TestALongPollReturnsWhatItHasWhenTimeIsUp(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		client := c.dial(1)
		client.produce("t", plainBatch("a"))
		began := time.Now()
		if values := valuesIn(t, client.fetch(longPoll("t", 1000))); values != "a" || time.Since(began) != time.Minute {
			t.Errorf("got %q after %v", values, time.Since(began))
		}
	})
}

// Whole batches seldom add up to exactly the limit, so the minimum may be out of reach.
func TestAConsumerWithABacklogDoesNotWaitForMinBytes(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		client, value := c.dial(1), strings.Repeat("v", 600)
		client.produce("t", plainBatch(value), plainBatch(value))
		request, began := longPoll("t", 1000), time.Now()
		request.Topics[0].Partitions[0].PartitionMaxBytes = 1000
		if values := valuesIn(t, client.fetch(request)); values != value || time.Since(began) > 0 {
			t.Errorf("got %d bytes after %v", len(values), time.Since(began))
		}
	})
}

func TestDeletingATopicEndsItsLongPolls(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("t")
		consumer, request, began := c.dial(1), longPoll("t", 1), time.Now()
		consumer.send(request)
		synctest.Wait()
		ask[*kmsg.DeleteTopicsResponse](c.dial(1), &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
		expect(t, "the poll", answer[*kmsg.FetchResponse](consumer, request).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
		if waited := time.Since(began); waited > 10*time.Second {
			t.Errorf("it ended after %v", waited)
		}
	})
}
