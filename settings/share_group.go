package settings

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ShareGroup is the configuration in force for one share group or queue.
type ShareGroup struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration

	LockDuration            time.Duration
	DeliveryLimit, MaxLocks int
	Renew                   bool
	ReadCommitted           bool
	// StartBack is how far back a new group starts: zero at the end, Forever at the start.
	StartBack time.Duration

	DeadLetterTopic string // empty: jobs that are given up are dropped
	CopyDeadLetters bool
	DeadLetterNamer string

	Backoff    []time.Duration
	Filter     []Pattern
	OrderByKey bool
}

// Group configs that other packages set.
const (
	LockDurationConfig    = "share.record.lock.duration.ms"
	DeliveryLimitConfig   = "share.delivery.count.limit"
	OffsetResetConfig     = "share.auto.offset.reset"
	IsolationConfig       = "share.isolation.level"
	DeadLetterTopicConfig = "errors.deadletterqueue.topic.name"
	DeadLetterNamerConfig = "splav.deadletter.named.by"
	BackoffConfig         = "splav.retry.backoff"
	FilterConfig          = "splav.filter"
	OrderingConfig        = "splav.ordering"
)

func setStartBack(g *groupConfigs, text string) error {
	strategy, duration, _ := strings.Cut(text, ":")
	back, valid := parseISODuration(duration)
	switch {
	case text == "earliest":
		g.share.StartBack = Forever
	case text == "latest":
		g.share.StartBack = 0
	case strategy == "by_duration" && valid:
		g.share.StartBack = back
	default:
		return errors.New("want earliest, latest, or by_duration: and a duration such as P1DT12H")
	}
	return nil
}

func setDeadLetterTopic(g *groupConfigs, name string) error {
	if strings.HasPrefix(name, "__") {
		return errors.New("a dead-letter topic's name must not start with __")
	}
	g.share.DeadLetterTopic = name
	return nil
}

func setBackoff(g *groupConfigs, items []string) error {
	for _, item := range items {
		wait, err := ParseWait(item)
		if err != nil {
			return err
		}
		g.share.Backoff = append(g.share.Backoff, wait)
	}
	return nil
}

// parsedList is a list whose items store may refuse, with a reason.
func parsedList[T any](allowed string, store func(*T, []string) error) value[T] {
	v := list[T](allowed, nil, nil)
	v.inert, v.set = false, func(into *T, text string) (string, error) {
		items := splitList(text)
		return strings.Join(items, ","), store(into, items)
	}
	return v
}

var shareConfigTable = []row[groupConfigs]{
	{"share.session.timeout.ms", "45000", integer(1, func(g *groupConfigs, n int64) { g.share.SessionTimeout = millis(n) }),
		"A member of a share group that is silent for this long is removed."},
	{"share.heartbeat.interval.ms", "5000", integer(1, func(g *groupConfigs, n int64) { g.share.HeartbeatInterval = millis(n) }),
		"How often such members are told to send a heartbeat."},
	{"share.assignment.interval.ms", "1000", integer(0, func(g *groupConfigs, n int64) { g.share.AssignmentInterval = millis(n) }),
		"The least time between two assignments of a share group."},
	{LockDurationConfig, "30000", integer(1, func(g *groupConfigs, n int64) { g.share.LockDuration = millis(n) }),
		"How long a worker has a job to itself, unless it renews the lock."},
	{DeliveryLimitConfig, "5", deliveries(func(g *groupConfigs, n int64) { g.share.DeliveryLimit = int(n) }),
		"How often a job is delivered before it is given up. Unset beside splav.retry.backoff, it is one more than the back-offs."},
	{"share.partition.max.record.locks", "10000", integer(1, func(g *groupConfigs, n int64) { g.share.MaxLocks = int(n) }),
		"How many jobs of one partition the workers may hold at once."},
	{OffsetResetConfig, "latest", text("earliest, latest, by_duration:PnDTnHnMnS", setStartBack),
		"Where the group starts in a partition that it has not read. A queue's own group starts at the earliest."},
	{IsolationConfig, "read_uncommitted", oneOf([]string{"read_uncommitted", "read_committed"},
		func(g *groupConfigs, level string) { g.share.ReadCommitted = level == "read_committed" }),
		"Under read_committed, a transaction's records become jobs when it commits."},
	{"share.renew.acknowledge.enable", "true", boolean(func(g *groupConfigs, on bool) { g.share.Renew = on }),
		"Whether workers may renew their locks."},
	{DeadLetterTopicConfig, "", text("a topic's name", setDeadLetterTopic),
		"Where jobs go that are rejected, expired or out of attempts. Unset, they are dropped."},
	{"errors.deadletterqueue.copy.record.enable", "true", boolean(func(g *groupConfigs, on bool) { g.share.CopyDeadLetters = on }),
		"Whether a dead letter keeps the job's key, value and headers. Kafka's default is false."},
	{DeadLetterNamerConfig, "", text("a host and a principal", func(g *groupConfigs, namer string) error { g.share.DeadLetterNamer = namer; return nil }),
		"Set by the node. A job is copied only from a topic that this caller may read."},
	{BackoffConfig, "", parsedList("a list of durations, such as 1m,5m,15m", setBackoff),
		"How long a job waits after its first failure, its second and so on. The last one repeats."},
	{FilterConfig, "", parsedList("a list of PATTERN or header:NAME=PATTERN", func(g *groupConfigs, items []string) (err error) {
		g.share.Filter, err = parseFilter(items)
		return err
	}), "The group gets only the records whose key or header matches a pattern. Between dots, * is one word and # any number."},
	{OrderingConfig, "none", oneOf([]string{"none", "key"}, func(g *groupConfigs, by string) { g.share.OrderByKey = by == "key" }),
		"With key, a job waits until the earlier ones with its key are settled."},
}

// ShareGroup is Group for a share group.
func (b *Broker) ShareGroup(overrides map[string]string) (ShareGroup, error) {
	configs, err := b.groupConfigs(overrides)
	return configs.share, err
}

// settleShare works out what depends on more than one config.
func (b *Broker) settleShare(g *ShareGroup, overrides map[string]string) error {
	if _, set := overrides[DeliveryLimitConfig]; !set && len(g.Backoff) > 0 {
		g.DeliveryLimit = len(g.Backoff) + 1
	}
	err := b.ShareGroups.confine(g)
	if prefix := b.ShareGroups.DeadLetterPrefix; g.DeadLetterTopic != "" && !strings.HasPrefix(g.DeadLetterTopic, prefix) {
		err = fmt.Errorf("%s must begin with %q, the node's errors.deadletterqueue.topic.name.prefix", DeadLetterTopicConfig, prefix)
	}
	return err
}
