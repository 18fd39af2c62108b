package settings

import (
	"errors"
	"fmt"
	"time"
)

// ConsumerGroups is the settings of groups under the consumer protocol (KIP-848).
type ConsumerGroups struct {
	SessionTimeout     Bounded
	HeartbeatInterval  Bounded
	AssignmentInterval Bounded
	MaxSize            int
	Assignors          []string // the first is the default
	Migration          bool
}

// Bounded is a node's default, and the range within which a group may choose its own.
type Bounded struct{ Default, Min, Max time.Duration }

func (c *ConsumerGroups) check() error {
	for _, each := range []struct {
		name string
		Bounded
	}{
		{"session.timeout.ms", c.SessionTimeout},
		{"heartbeat.interval.ms", c.HeartbeatInterval},
		{"assignment.interval.ms", c.AssignmentInterval},
	} {
		if each.Default < each.Min || each.Default > each.Max {
			return fmt.Errorf("group.consumer.%[1]s must be between group.consumer.min.%[1]s (%[2]d) and group.consumer.max.%[1]s (%[3]d)",
				each.name, each.Min.Milliseconds(), each.Max.Milliseconds())
		}
	}
	if c.HeartbeatInterval.Default >= c.SessionTimeout.Default {
		return errors.New("group.consumer.heartbeat.interval.ms must be less than group.consumer.session.timeout.ms")
	}
	if len(c.Assignors) == 0 {
		return errors.New("group.consumer.assignors is empty")
	}
	return nil
}

var consumerGroupTable = []row[Broker]{
	{"group.consumer.session.timeout.ms", "45000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.SessionTimeout.Default = millis(n) }),
		"Under the consumer protocol, a member that is silent for this long is removed."},
	{"group.consumer.min.session.timeout.ms", "45000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.SessionTimeout.Min = millis(n) }),
		"The shortest consumer.session.timeout.ms that a group may have."},
	{"group.consumer.max.session.timeout.ms", "60000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.SessionTimeout.Max = millis(n) }),
		"The longest consumer.session.timeout.ms that a group may have."},
	{"group.consumer.heartbeat.interval.ms", "5000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.HeartbeatInterval.Default = millis(n) }),
		"How often such members are told to send a heartbeat. One that waits for partitions is told 500 ms at most."},
	{"group.consumer.min.heartbeat.interval.ms", "5000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.HeartbeatInterval.Min = millis(n) }),
		"The shortest consumer.heartbeat.interval.ms that a group may have."},
	{"group.consumer.max.heartbeat.interval.ms", "15000", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.HeartbeatInterval.Max = millis(n) }),
		"The longest consumer.heartbeat.interval.ms that a group may have."},
	{"group.consumer.assignment.interval.ms", "1000", integer(0, func(b *Broker, n int64) { b.ConsumerGroups.AssignmentInterval.Default = millis(n) }),
		"The least time between two assignments of one group."},
	{"group.consumer.min.assignment.interval.ms", "0", integer(0, func(b *Broker, n int64) { b.ConsumerGroups.AssignmentInterval.Min = millis(n) }),
		"The shortest consumer.assignment.interval.ms that a group may have."},
	{"group.consumer.max.assignment.interval.ms", "15000", integer(0, func(b *Broker, n int64) { b.ConsumerGroups.AssignmentInterval.Max = millis(n) }),
		"The longest consumer.assignment.interval.ms that a group may have."},
	{"group.consumer.max.size", "2147483647", integer(1, func(b *Broker, n int64) { b.ConsumerGroups.MaxSize = int(n) }),
		"The most members in one group under the consumer protocol."},
	{"group.consumer.assignors", "uniform,range", list("a list of uniform, range", func(name string) bool { return name == "uniform" || name == "range" },
		func(b *Broker, names []string) { b.ConsumerGroups.Assignors = names }),
		"The assignors that members may ask for with group.remote.assignor. The first is the default."},
	{"group.consumer.migration.policy", "upgrade", oneOf([]string{"upgrade", "bidirectional", "disabled"},
		func(b *Broker, policy string) { b.ConsumerGroups.Migration = policy != "disabled" }),
		"Whether a classic group with members may become a consumer group. A group turns classic again only when empty, so Kafka's default, bidirectional, acts as upgrade."},
	{"group.consumer.assignor.offload.enable", "true", boolean[Broker](nil), "Assignors run within the heartbeat."},
	{"group.consumer.regex.refresh.interval.ms", "600000", integer[Broker](10000, nil), "Regular expressions follow topics at the next heartbeat."},
}
