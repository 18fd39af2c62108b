package settings

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Any client chooses these, so a value is either taken or refused with Kafka's error.
func FuzzTopicConfig(f *testing.F) {
	for _, name := range []string{"retention.ms", "cleanup.policy", "min.cleanable.dirty.ratio", "segment.bytes", "retension"} {
		f.Add(name, " 1e9,compact")
	}
	broker, err := NewBroker(nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		if _, err := broker.Topic(map[string]string{name: value}); err != nil && !errors.Is(err, kerr.InvalidConfig) {
			t.Error(err)
		}
	})
}
