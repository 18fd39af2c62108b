package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func TestProduceChecksJobs(t *testing.T) {
	withHeader := func(name, value string) []byte {
		headers := protocol.EncodeHeaders([]kmsg.Header{{Key: name, Value: []byte(value)}})
		return protocol.NewBatch([]protocol.Record{{Timestamp: time.Now().UnixMilli(), Value: []byte(value), Headers: headers}})
	}
	withCluster(t, 1, func(t *testing.T, c *testCluster) {
		c.createTopic("events")
		c.createTopic("jobs",
			kmsg.CreateTopicsRequestTopicConfig{Name: "splav.queue", Value: new("true")},
			kmsg.CreateTopicsRequestTopicConfig{Name: "splav.queue.max.length", Value: new("1")})
		client := c.dial(1)
		for _, each := range []struct {
			topic, header, value string
			code                 *kerr.Error
			mention              string
		}{
			{"events", "splav-priority", "high", kerr.InvalidRecord, "splav-priority"},
			{"events", "splav-delay", "30d", kerr.InvalidRecord, "retention.ms"},
			{"events", "splav-delay", "1h", nil, ""},
			{"jobs", "splav-delay", "30d", nil, ""},
			{"jobs", "trace", "1", kerr.PolicyViolation, "is full"},
		} {
			answer := client.produce(each.topic, withHeader(each.header, each.value))[0]
			expect(t, each.value, answer.ErrorCode, each.code)
			if each.code != nil && !strings.Contains(*answer.ErrorMessage, each.mention) {
				t.Errorf("%q does not mention %s", *answer.ErrorMessage, each.mention)
			}
		}
		client.expectValues("events", "1h") // a consumer sees the delayed record at once
	})
}
