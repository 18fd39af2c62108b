package settings

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestShareGroupConfigs(t *testing.T) {
	node, err := NewBroker(map[string]string{"group.share.record.lock.duration.ms": "20000"})
	if err != nil {
		t.Fatal(err)
	}
	got, err := node.ShareGroup(map[string]string{
		BackoffConfig: "1m, 1.5h,2d", FilterConfig: "order.*, header:region=eu.#", OrderingConfig: "key", OffsetResetConfig: "by_duration:P1DT0.5S",
	})
	want := node.ShareGroups.defaults()
	want.LockDuration, want.DeliveryLimit, want.OrderByKey, want.StartBack = 20*time.Second, 4, true, day+time.Second/2
	want.Backoff = []time.Duration{time.Minute, 90 * time.Minute, 2 * day}
	want.Filter = []Pattern{{Words: []string{"order", "*"}}, {Header: "region", Words: []string{"eu", "#"}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if got, _ := node.ShareGroup(map[string]string{BackoffConfig: "1m", DeliveryLimitConfig: "7"}); got.DeliveryLimit != 7 {
		t.Errorf("a delivery limit of 7 became %d", got.DeliveryLimit)
	}
	for _, config := range []string{
		BackoffConfig + "=60", BackoffConfig + "=400d", FilterConfig + "=order*", FilterConfig + "=header:type", OffsetResetConfig + "=by_duration:1h",
		LockDurationConfig + "=5", DeliveryLimitConfig + "=2000", DeadLetterTopicConfig + "=__consumer_offsets", DeadLetterTopicConfig + "=orders",
	} {
		name, value, _ := strings.Cut(config, "=")
		if _, err := node.Group(map[string]string{name: value}); !errors.Is(err, kerr.InvalidConfig) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", config, err)
		}
	}
	if _, err := node.Topic(map[string]string{QueueConfig: "true", "cleanup.policy": "compact"}); !errors.Is(err, kerr.InvalidConfig) {
		t.Errorf("a compacted queue: %v", err)
	}
}
