package settings

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ShareGroups is a node's settings for share groups (KIP-932) and queues.
type ShareGroups struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval, LockDuration Bounded

	DeliveryLimit, MaxLocks BoundedCount
	MaxSize, MaxSessions    int

	DeadLetterPrefix      string
	AutoCreateDeadLetters bool
}

// BoundedCount is Bounded for a number.
type BoundedCount struct{ Default, Min, Max int }

// maxDeliveryLimit leaves room in the protocol's 16 bits for a delivery beyond the limit.
const maxDeliveryLimit = math.MaxInt16 / 2

func (s *ShareGroups) defaults() ShareGroup {
	return ShareGroup{
		SessionTimeout: s.SessionTimeout.Default, HeartbeatInterval: s.HeartbeatInterval.Default, AssignmentInterval: s.AssignmentInterval.Default,
		LockDuration: s.LockDuration.Default, DeliveryLimit: s.DeliveryLimit.Default, MaxLocks: s.MaxLocks.Default,
		Renew: true, CopyDeadLetters: true,
	}
}

func (s *ShareGroups) check() error {
	group := s.defaults()
	if err := s.confine(&group); err != nil {
		return fmt.Errorf("%s%w", groupPrefix, err)
	}
	return nil
}

// confine brings a group within the node's bounds, and says if that changed it.
func (s *ShareGroups) confine(g *ShareGroup) (err error) {
	count := func(name string, n *int, to BoundedCount) {
		if *n < to.Min || *n > to.Max {
			err = fmt.Errorf("share.%[1]s must be between group.share.min.%[1]s (%[2]d) and group.share.max.%[1]s (%[3]d)", name, to.Min, to.Max)
			*n = min(max(*n, to.Min), to.Max)
		}
	}
	duration := func(name string, d *time.Duration, to Bounded) {
		ms := int(d.Milliseconds())
		count(name, &ms, BoundedCount{Min: int(to.Min.Milliseconds()), Max: int(to.Max.Milliseconds())})
		*d = millis(int64(ms))
	}
	duration("session.timeout.ms", &g.SessionTimeout, s.SessionTimeout)
	duration("heartbeat.interval.ms", &g.HeartbeatInterval, s.HeartbeatInterval)
	duration("assignment.interval.ms", &g.AssignmentInterval, s.AssignmentInterval)
	duration("record.lock.duration.ms", &g.LockDuration, s.LockDuration)
	count("delivery.count.limit", &g.DeliveryLimit, s.DeliveryLimit)
	count("partition.max.record.locks", &g.MaxLocks, s.MaxLocks)
	if err == nil && g.HeartbeatInterval >= g.SessionTimeout {
		err = errors.New("share.heartbeat.interval.ms must be less than the session's time-out")
	}
	return err
}

func text[T any](allowed string, store func(*T, string) error) value[T] {
	return value[T]{kind: kmsg.ConfigTypeString, allowed: allowed, set: func(into *T, text string) (string, error) {
		return text, store(into, text)
	}}
}

func deliveries[T any](store func(*T, int64)) value[T] {
	return whole(kmsg.ConfigTypeInt, 1, maxDeliveryLimit, store)
}

var shareGroupTable = []row[Broker]{
	{"group.share.session.timeout.ms", "45000", integer(1, func(b *Broker, n int64) { b.ShareGroups.SessionTimeout.Default = millis(n) }),
		"A member of a share group that is silent for this long is removed."},
	{"group.share.min.session.timeout.ms", "45000", integer(1, func(b *Broker, n int64) { b.ShareGroups.SessionTimeout.Min = millis(n) }),
		"The shortest share.session.timeout.ms that a group may have."},
	{"group.share.max.session.timeout.ms", "60000", integer(1, func(b *Broker, n int64) { b.ShareGroups.SessionTimeout.Max = millis(n) }),
		"The longest share.session.timeout.ms that a group may have."},
	{"group.share.heartbeat.interval.ms", "5000", integer(1, func(b *Broker, n int64) { b.ShareGroups.HeartbeatInterval.Default = millis(n) }),
		"How often such members are told to send a heartbeat."},
	{"group.share.min.heartbeat.interval.ms", "5000", integer(1, func(b *Broker, n int64) { b.ShareGroups.HeartbeatInterval.Min = millis(n) }),
		"The shortest share.heartbeat.interval.ms that a group may have."},
	{"group.share.max.heartbeat.interval.ms", "15000", integer(1, func(b *Broker, n int64) { b.ShareGroups.HeartbeatInterval.Max = millis(n) }),
		"The longest share.heartbeat.interval.ms that a group may have."},
	{"group.share.assignment.interval.ms", "1000", integer(0, func(b *Broker, n int64) { b.ShareGroups.AssignmentInterval.Default = millis(n) }),
		"The least time between two assignments of one share group."},
	{"group.share.min.assignment.interval.ms", "0", integer(0, func(b *Broker, n int64) { b.ShareGroups.AssignmentInterval.Min = millis(n) }),
		"The shortest share.assignment.interval.ms that a group may have."},
	{"group.share.max.assignment.interval.ms", "15000", integer(0, func(b *Broker, n int64) { b.ShareGroups.AssignmentInterval.Max = millis(n) }),
		"The longest share.assignment.interval.ms that a group may have."},
	{"group.share.record.lock.duration.ms", "30000", integer(1, func(b *Broker, n int64) { b.ShareGroups.LockDuration.Default = millis(n) }),
		"How long a worker has a job to itself, unless it renews the lock."},
	{"group.share.min.record.lock.duration.ms", "100", integer(1, func(b *Broker, n int64) { b.ShareGroups.LockDuration.Min = millis(n) }),
		"The shortest share.record.lock.duration.ms that a group may have. Kafka's default is 15000."},
	{"group.share.max.record.lock.duration.ms", "43200000", integer(1, func(b *Broker, n int64) { b.ShareGroups.LockDuration.Max = millis(n) }),
		"The longest share.record.lock.duration.ms that a group may have. Kafka's default is 60000."},
	{"group.share.delivery.count.limit", "5", deliveries(func(b *Broker, n int64) { b.ShareGroups.DeliveryLimit.Default = int(n) }),
		"How often a job is delivered before it is given up."},
	{"group.share.min.delivery.count.limit", "1", deliveries(func(b *Broker, n int64) { b.ShareGroups.DeliveryLimit.Min = int(n) }),
		"The lowest share.delivery.count.limit that a group may have. Kafka's default is 2."},
	{"group.share.max.delivery.count.limit", "1000", deliveries(func(b *Broker, n int64) { b.ShareGroups.DeliveryLimit.Max = int(n) }),
		"The highest share.delivery.count.limit that a group may have. Kafka's default is 10."},
	{"group.share.partition.max.record.locks", "10000", integer(1, func(b *Broker, n int64) { b.ShareGroups.MaxLocks.Default = int(n) }),
		"How many jobs of one partition a group's workers may hold at once. Jobs that wait do not count. Kafka's default is 2000."},
	{"group.share.min.partition.max.record.locks", "1", integer(1, func(b *Broker, n int64) { b.ShareGroups.MaxLocks.Min = int(n) }),
		"The lowest share.partition.max.record.locks that a group may have. Kafka's default is 100."},
	{"group.share.max.partition.max.record.locks", "100000", integer(1, func(b *Broker, n int64) { b.ShareGroups.MaxLocks.Max = int(n) }),
		"The highest share.partition.max.record.locks that a group may have. Kafka's default is 4000."},
	{"group.share.max.size", "200", integer(1, func(b *Broker, n int64) { b.ShareGroups.MaxSize = int(n) }),
		"The most members in one share group."},
	{"group.share.max.share.sessions", "2000", integer(1, func(b *Broker, n int64) { b.ShareGroups.MaxSessions = int(n) }),
		"The most share sessions on one node."},
	{"errors.deadletterqueue.topic.name.prefix", "dlq.", text("any text", func(b *Broker, s string) error { b.ShareGroups.DeadLetterPrefix = s; return nil }),
		"What the name of every dead-letter topic begins with."},
	{"errors.deadletterqueue.auto.create.topics.enable", "false", boolean(func(b *Broker, on bool) { b.ShareGroups.AutoCreateDeadLetters = on }),
		"Whether a group's dead-letter topic is created when it is first needed."},
	{"group.share.assignor.offload.enable", "true", boolean[Broker](nil), "Assignors run within the heartbeat."},
}
