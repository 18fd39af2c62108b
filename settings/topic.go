package settings

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is the configuration in force for one topic. It can be compared with ==.
type Topic struct {
	Delete, Compact bool          // cleanup.policy; both or neither may be set
	Retention       time.Duration // negative: no limit
	RetentionBytes  int64         // negative: no limit
	SegmentBytes    int64
	SegmentAge      time.Duration

	MaxMessageBytes    int
	MinInSyncReplicas  int // zero: unset. See RequiredReplicas
	LogAppendTime      bool
	TimestampBeforeMax time.Duration
	TimestampAfterMax  time.Duration

	Compression                    string // compression.type
	GzipLevel, LZ4Level, ZstdLevel int32

	DeleteRetention        time.Duration
	MinCompactionLag       time.Duration
	MaxCompactionLag       time.Duration
	MinCleanableDirtyRatio float64

	// Queue keeps each record until it is settled, whatever the retention.
	Queue            bool
	MaxLength        int64 // zero: no limit
	IDWindow         time.Duration
	TakesDeadLetters bool
}

// Topic configs that other packages set.
const (
	QueueConfig       = "splav.queue"
	MaxLengthConfig   = "splav.queue.max.length"
	IDWindowConfig    = "splav.queue.id.window.ms"
	DeadLettersConfig = "errors.deadletterqueue.group.enable"
)

// RequiredReplicas is how many of a partition's replicas an acks=all write needs.
func (t Topic) RequiredReplicas(replicas int) int {
	return max(t.MinInSyncReplicas, replicas/2+1)
}

// Topic lays a topic's own configs over the broker's defaults. Its errors wrap
// kerr.InvalidConfig.
func (b *Broker) Topic(overrides map[string]string) (Topic, error) {
	topic := b.topic
	if err := topic.override(overrides); err != nil {
		return Topic{}, fmt.Errorf("%w: %w", kerr.InvalidConfig, err)
	}
	return topic, nil
}

func (t *Topic) override(overrides map[string]string) error {
	// In reverse, so that internal.segment.bytes wins over segment.bytes.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(overrides))) {
		r, known := find(topicTable, name)
		if !known {
			return unknownName("topic config", name, topicTable)
		}
		if _, err := r.apply(t, overrides[name]); err != nil {
			return err
		}
	}
	if t.Queue && t.Compact {
		return errors.New("a queue cannot be compacted: that would remove unsettled jobs")
	}
	if t.MinCompactionLag > t.MaxCompactionLag {
		return errors.New("min.compaction.lag.ms is greater than max.compaction.lag.ms")
	}
	return nil
}

const (
	minSegmentBytes = 1 << 20
	longest         = "9223372036854775807"

	alwaysSynced = "Every write is synced before it is acknowledged."
	noRemote     = "There is no remote storage."
	fixedIndex   = "Indexes size themselves."
	noThrottle   = "Every move is throttled by the brokers' rates, and nothing else is."
)

var throttledReplica = regexp.MustCompile(`^(\*|[0-9]+:[0-9]+|)$`)

func gzipLevel() value[Topic] {
	const allowed = "-1, or 1 to 9"
	levels := whole(kmsg.ConfigTypeInt, -1, 9, func(t *Topic, n int64) { t.GzipLevel = int32(n) })
	return value[Topic]{kind: levels.kind, allowed: allowed, set: func(t *Topic, text string) (string, error) {
		if canonical, err := levels.set(t, text); err == nil && canonical != "0" {
			return canonical, nil
		}
		return "", errors.New("want " + allowed)
	}}
}

var topicTable = []row[Topic]{
	{"cleanup.policy", "delete", list("a list of compact, delete",
		func(item string) bool { return item == "compact" || item == "delete" },
		func(t *Topic, items []string) {
			t.Compact, t.Delete = slices.Contains(items, "compact"), slices.Contains(items, "delete")
		}),
		"delete drops old segments, compact keeps the latest record of each key. An empty list keeps everything."},
	{"retention.ms", "604800000", long(-1, func(t *Topic, n int64) { t.Retention = millis(n) }),
		"A segment is deleted once its newest record is this old. -1 is no limit."},
	{"retention.bytes", "-1", long(-1, func(t *Topic, n int64) { t.RetentionBytes = n }),
		"The oldest segments are deleted while a partition keeps this much without them. -1 is no limit."},
	{"segment.bytes", "1073741824", integer(minSegmentBytes, func(t *Topic, n int64) { t.SegmentBytes = n }),
		"The size at which a new segment starts."},
	{"internal.segment.bytes", "", integer(1024, func(t *Topic, n int64) { t.SegmentBytes = n }),
		"Replaces segment.bytes, and may be smaller than 1 MiB. For tests."},
	{"segment.ms", "604800000", long(1, func(t *Topic, n int64) { t.SegmentAge = millis(n) }),
		"The age at which a new segment starts."},
	{"max.message.bytes", "1048588", integer(0, func(t *Topic, n int64) { t.MaxMessageBytes = int(n) }),
		"The largest record batch, as sent and as stored."},
	{"min.insync.replicas", "", integer(1, func(t *Topic, n int64) { t.MinInSyncReplicas = int(n) }),
		"How many replicas an acks=all write needs. Unset, or set below it, this is the majority. Set above the replication factor, it is all replicas."},
	{"message.timestamp.type", "CreateTime", oneOf([]string{"CreateTime", "LogAppendTime"},
		func(t *Topic, s string) { t.LogAppendTime = s == "LogAppendTime" }),
		"Whether records carry the producer's time or the leader's."},
	{"message.timestamp.before.max.ms", longest, long(0, func(t *Topic, n int64) { t.TimestampBeforeMax = millis(n) }),
		"Under CreateTime, a record further in the past is refused."},
	{"message.timestamp.after.max.ms", "3600000", long(0, func(t *Topic, n int64) { t.TimestampAfterMax = millis(n) }),
		"Under CreateTime, a record further in the future is refused."},
	{"delete.retention.ms", "86400000", long(0, func(t *Topic, n int64) { t.DeleteRetention = millis(n) }),
		"How long compaction keeps a tombstone."},
	{"min.compaction.lag.ms", "0", long(0, func(t *Topic, n int64) { t.MinCompactionLag = millis(n) }),
		"Records younger than this are not compacted."},
	{"max.compaction.lag.ms", longest, long(1, func(t *Topic, n int64) { t.MaxCompactionLag = millis(n) }),
		"Records older than this are compacted whatever the dirty ratio."},
	{"min.cleanable.dirty.ratio", "0.5", ratio(func(t *Topic, f float64) { t.MinCleanableDirtyRatio = f }),
		"The share of a log that must be uncompacted before it is compacted again."},
	schemaValidation(ValidateKeysConfig, "key"),
	schemaValidation(ValidateValuesConfig, "value"),
	{"compression.type", "producer", oneOf([]string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}, func(t *Topic, s string) { t.Compression = s }),
		"A batch that arrives in another codec is compressed again. producer stores every batch as sent."},
	{"compression.gzip.level", "-1", gzipLevel(), "Used when the node compresses with gzip. -1 is the codec's default."},
	{"compression.lz4.level", "9", whole(kmsg.ConfigTypeInt, 1, 17, func(t *Topic, n int64) { t.LZ4Level = int32(n) }),
		"Used when the node compresses with lz4. As in Kafka, 9 stands for the fast mode."},
	{"compression.zstd.level", "3", whole(kmsg.ConfigTypeInt, -131072, 22, func(t *Topic, n int64) { t.ZstdLevel = int32(n) }),
		"Used when the node compresses with zstd, as the nearest of four efforts."},
	{"unclean.leader.election.enable", "false", always[Topic](false, "only a replica with every acknowledged record can lead"),
		"Only a replica with every acknowledged record can lead."},
	{"remote.storage.enable", "false", always[Topic](false, "there is no remote storage"), noRemote},
	{QueueConfig, "false", boolean(func(t *Topic, on bool) { t.Queue = on }),
		"In place of retention, a record goes once the share group with the topic's name, and every other that reads it, has settled it."},
	{MaxLengthConfig, "0", long(0, func(t *Topic, n int64) { t.MaxLength = n }),
		"A queue's partition refuses records that would leave it with more unsettled jobs. 0 is no limit."},
	{IDWindowConfig, "600000", whole(kmsg.ConfigTypeLong, 1, MaxWait.Milliseconds(), func(t *Topic, n int64) { t.IDWindow = millis(n) }),
		"For this long, sending a job's id to a queue again makes no second job."},
	{DeadLettersConfig, "false", boolean(func(t *Topic, on bool) { t.TakesDeadLetters = on }),
		"Whether share groups may write their dead letters to the topic."},

	{"max.decompressed.message.bytes", "2147483639", whole[Topic](kmsg.ConfigTypeInt, 1, 2147483639, nil), "One fixed limit on decompression holds for all topics."},
	{"flush.messages", longest, long[Topic](1, nil), alwaysSynced},
	{"flush.ms", longest, long[Topic](0, nil), alwaysSynced},
	{"segment.jitter.ms", "0", long[Topic](0, nil), "Starting a segment is cheap, so it is not spread out."},
	{"segment.index.bytes", "10485760", integer[Topic](4, nil), fixedIndex},
	{"index.interval.bytes", "4096", integer[Topic](0, nil), fixedIndex},
	{"preallocate", "false", boolean[Topic](nil), "Only the write-ahead log is preallocated."},
	{"file.delete.delay.ms", "60000", long[Topic](0, nil), "A deleted segment's file goes as soon as that is safe."},
	{"leader.replication.throttled.replicas", "", list[Topic]("a list of PARTITION:NODE, or *", throttledReplica.MatchString, nil), noThrottle},
	{"follower.replication.throttled.replicas", "", list[Topic]("a list of PARTITION:NODE, or *", throttledReplica.MatchString, nil), noThrottle},
	{"local.retention.ms", "-2", long[Topic](-2, nil), noRemote},
	{"local.retention.bytes", "-2", long[Topic](-2, nil), noRemote},
	{"remote.log.copy.disable", "false", boolean[Topic](nil), noRemote},
	{"remote.log.delete.on.disable", "false", boolean[Topic](nil), noRemote},
	{"remote.copy.lag.ms", "0", long[Topic](-1, nil), noRemote},
	{"remote.copy.lag.bytes", "-1", long[Topic](-1, nil), noRemote},
}
