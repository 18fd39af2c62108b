package cluster

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

const maxTopicNameBytes = 249

// ValidateTopicName applies Kafka's rules for the name of a topic.
func ValidateTopicName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: a topic name cannot be empty", kerr.InvalidTopicException)
	case name == "." || name == "..":
		return fmt.Errorf("%w: a topic name cannot be %q", kerr.InvalidTopicException, name)
	case len(name) > maxTopicNameBytes:
		return fmt.Errorf("%w: a topic name has at most %d characters, and this one has %d", kerr.InvalidTopicException, maxTopicNameBytes, len(name))
	case strings.ContainsFunc(name, illegalInTopicName):
		return fmt.Errorf("%w: topic name %q may contain only ASCII letters, digits, '.', '_' and '-'", kerr.InvalidTopicException, name)
	}
	return nil
}

func illegalInTopicName(r rune) bool {
	legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
	return !legal
}

// collisionKey is the same for names that Kafka's metrics could not tell apart.
func collisionKey(name string) string { return strings.ReplaceAll(name, ".", "_") }

// reserved reports whether Kafka keeps a name for a topic of its own.
func reserved(name string) bool {
	switch collisionKey(name) {
	case OffsetsTopic, TransactionsTopic, SchemasTopic, "__share_group_state", "__cluster_metadata":
		return true
	}
	return false
}

// repeats finds the keys that a request has more than once.
func repeats[T any, Key comparable](items []T, key func(T) Key) map[Key]bool {
	repeated := make(map[Key]bool, len(items))
	for _, item := range items {
		_, seen := repeated[key(item)]
		repeated[key(item)] = seen
	}
	return repeated
}

var errRepeatedTopic = fmt.Errorf("%w: the request names this topic more than once", kerr.InvalidRequest)
