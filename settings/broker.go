package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Broker is one node's settings. It never changes; With makes another.
type Broker struct {
	NumPartitions            int32
	DefaultReplicationFactor int16 // zero: unset. See ReplicationFactor
	AutoCreateTopics         bool
	DeleteTopics             bool

	SocketRequestMaxBytes int
	QueuedMaxRequestBytes int64 // at least SocketRequestMaxBytes
	FetchMaxBytes         int
	FetchSessionSlots     int
	MaxConnections        int
	ConnectionsMaxIdle    time.Duration
	Security              Security
	Access                Access

	Moves             Moves
	ReplicaLagTimeMax time.Duration
	CheckpointBytes   int64
	CheckpointAge     time.Duration
	DoctorWindow      time.Duration
	WriteOnceBytes    int
	DiskReserveBytes  int64 // negative: by the size of the volume

	RetentionCheckInterval            time.Duration
	CleanerBackoff                    time.Duration
	CleanerBytesPerSecond             float64
	ProducerIDExpiration              time.Duration
	ProducerIDExpirationCheckInterval time.Duration

	OffsetsTopicPartitions        int32
	OffsetsTopicReplicationFactor int16 // zero: unset, by cluster size
	OffsetsTopicSegmentBytes      int64
	OffsetsRetention              time.Duration
	OffsetsRetentionCheckInterval time.Duration
	OffsetsCommitTimeout          time.Duration
	OffsetMetadataMaxBytes        int

	TransactionMaxTimeout              time.Duration
	TransactionalIDExpiration          time.Duration
	TransactionsTopicPartitions        int32
	TransactionsTopicReplicationFactor int16 // zero: unset, by cluster size
	TransactionsTopicSegmentBytes      int64

	GroupInitialRebalanceDelay time.Duration
	GroupMinSessionTimeout     time.Duration
	GroupMaxSessionTimeout     time.Duration
	GroupMaxSize               int
	ConsumerGroups             ConsumerGroups
	ShareGroups                ShareGroups

	// What the operator set at the start, and since for all nodes and for this one.
	static, clusterWide, own map[string]string

	given        map[string]string // what comes of those, as Kafka would print it
	topicConfigs map[string]string // the topic defaults that those settings change
	topic        Topic
}

// NewBroker checks the given settings and lays them over the defaults.
func NewBroker(given map[string]string) (*Broker, error) {
	b := defaults(brokerTable)
	b.given = make(map[string]string, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		r, known := find(brokerTable, name)
		if strings.HasPrefix(name, listenerPrefix) {
			b.given[name] = given[name] // checked by resolve
			continue
		}
		if !known {
			return nil, unknownSetting(name)
		}
		canonical, err := r.apply(&b, given[name])
		if err != nil {
			return nil, err
		}
		b.given[name] = canonical
	}

	b.static = b.given

	err := b.Security.resolve(b.given)
	if err != nil {
		return nil, err
	}
	if b.topicConfigs, err = inherited(b.given); err != nil {
		return nil, err
	}
	b.topic = defaults(topicTable)
	if err := b.topic.override(b.topicConfigs); err != nil {
		return nil, err
	}

	if b.QueuedMaxRequestBytes <= 0 {
		b.QueuedMaxRequestBytes = max(defaultQueuedRequestBytes, int64(b.SocketRequestMaxBytes))
	}
	if b.QueuedMaxRequestBytes < int64(b.SocketRequestMaxBytes) {
		return nil, fmt.Errorf("queued.max.request.bytes must be at least socket.request.max.bytes (%d)", b.SocketRequestMaxBytes)
	}
	if b.GroupMinSessionTimeout > b.GroupMaxSessionTimeout {
		return nil, errors.New("group.min.session.timeout.ms is greater than group.max.session.timeout.ms")
	}
	if err := errors.Join(b.ConsumerGroups.check(), b.ShareGroups.check()); err != nil {
		return nil, err
	}
	return &b, nil
}

// ReplicationFactor is the default for new topics in a cluster of this many nodes.
func (b *Broker) ReplicationFactor(nodes int) int16 {
	if b.DefaultReplicationFactor != 0 {
		return b.DefaultReplicationFactor
	}
	return int16(min(nodes, 3))
}

// flags names what replaces the Kafka settings that say where a node runs.
var flags = map[string]string{
	"node.id":                             "--node-id",
	"broker.id":                           "--node-id",
	"log.dir":                             "--data-dir",
	"log.dirs":                            "--data-dir",
	"controller.quorum.voters":            "--peers",
	"controller.quorum.bootstrap.servers": "--peers",
}

func unknownSetting(name string) error {
	if err := refuseJavaSecurity(name); err != nil {
		return err
	}
	if flag, replaced := flags[name]; replaced {
		return fmt.Errorf("%s is not a setting here; use %s", name, flag)
	}
	if names := synonyms[name]; len(names) > 0 {
		return fmt.Errorf("%s is a topic config; the broker setting for its default is %s", name, names[0].name)
	}
	return unknownName("broker setting", name, brokerTable)
}

const (
	defaultQueuedRequestBytes = 256 << 20

	noThreadPools = "There are no thread pools to size."
	kernelBuffers = "The kernel sizes socket buffers."
	noFetchers    = "Replicas receive records through Raft."
)

var brokerTable = slices.Concat(nodeTable, securityTable, accessTable, moveTable, doctorTable, consumerGroupTable, shareGroupTable, transactionTable, synonymRows())

var nodeTable = []row[Broker]{
	{"num.partitions", "1", integer(1, func(b *Broker, n int64) { b.NumPartitions = int32(n) }),
		"Partitions of a topic created without a count."},
	{"default.replication.factor", "", whole(kmsg.ConfigTypeInt, 1, math.MaxInt16, func(b *Broker, n int64) { b.DefaultReplicationFactor = int16(n) }),
		"Replicas of a topic created without a factor. Unset, this is 3, or every node of a smaller cluster."},
	{"auto.create.topics.enable", "true", boolean(func(b *Broker, on bool) { b.AutoCreateTopics = on }),
		"Whether a client that asks for a missing topic may create it."},
	{"delete.topic.enable", "true", boolean(func(b *Broker, on bool) { b.DeleteTopics = on }),
		"Whether topics can be deleted."},

	{"socket.request.max.bytes", "104857600", integer(1, func(b *Broker, n int64) { b.SocketRequestMaxBytes = int(n) }),
		"The largest request. A larger one closes its connection."},
	{"queued.max.request.bytes", "-1", long(-1, func(b *Broker, n int64) { b.QueuedMaxRequestBytes = n }),
		"Memory for requests in flight, beyond which reading waits. -1 is 256 MiB, or socket.request.max.bytes if that is more."},
	{"fetch.max.bytes", "57671680", integer(1024, func(b *Broker, n int64) { b.FetchMaxBytes = int(n) }),
		"The most record bytes in one fetch reply. Its first batch is always sent whole."},
	{"max.incremental.fetch.session.cache.slots", "1000", integer(0, func(b *Broker, n int64) { b.FetchSessionSlots = int(n) }),
		"Room for fetch sessions. A session takes a slot, of 128 KiB, for about every 250 partitions."},
	{"max.connections", "20000", integer(1, func(b *Broker, n int64) { b.MaxConnections = int(n) }),
		"The most client connections to this node. Kafka has no limit by default."},
	{"connections.max.idle.ms", "600000", long(-1, func(b *Broker, n int64) {
		if b.ConnectionsMaxIdle = millis(n); n <= 0 {
			b.ConnectionsMaxIdle = Forever
		}
	}), "A connection that is silent for this long is closed. -1 and 0 are no limit."},

	{"replica.lag.time.max.ms", "30000", long(1, func(b *Broker, n int64) { b.ReplicaLagTimeMax = millis(n) }),
		"A replica that has not caught up for this long is no longer in sync."},
	{"splav.checkpoint.bytes", "134217728", long(1, func(b *Broker, n int64) { b.CheckpointBytes = n }),
		"A shard takes a checkpoint after this much write-ahead log, or up to four times as much while the log saturates the disk. Less means a quicker restart and more syncing."},
	{"splav.checkpoint.ms", "10000", long(1, func(b *Broker, n int64) { b.CheckpointAge = millis(n) }),
		"A shard with new writes takes a checkpoint this often, unless its log saturates the disk. Compaction works only below the checkpoint."},
	{"splav.write.once.bytes", "262144", integer(8192, func(b *Broker, n int64) { b.WriteOnceBytes = int(n) }),
		"A batch of this size or more is synced straight into its segment. A smaller one goes through the write-ahead log, which takes fewer syncs but writes it twice."},
	{"splav.disk.reserve.bytes", "-1", long(-1, func(b *Broker, n int64) { b.DiskReserveBytes = n }),
		"With less disk space free, produce requests get a retriable error. Reads, commits and deletes go on. -1 is 1 GiB, or a tenth of the volume if that is less."},

	{"log.retention.check.interval.ms", "300000", long(1, func(b *Broker, n int64) { b.RetentionCheckInterval = millis(n) }),
		"How often retention looks for segments to delete."},
	{"log.cleaner.backoff.ms", "15000", long(0, func(b *Broker, n int64) { b.CleanerBackoff = millis(max(n, 1)) }),
		"How often compaction looks for work."},
	{"log.cleaner.io.max.bytes.per.second", unlimitedRate, rate(func(b *Broker, f float64) { b.CleanerBytesPerSecond = f }),
		"The most that compaction reads in a second. Whatever this is, it rests three quarters of the time while the node stores records."},
	{"log.cleaner.enable", "true", always[Broker](true, "committed offsets need compaction"),
		"Committed offsets need compaction."},
	{"producer.id.expiration.ms", "86400000", integer(1, func(b *Broker, n int64) { b.ProducerIDExpiration = millis(n) }),
		"A partition forgets an idempotent producer that has been silent for this long."},
	{"producer.id.expiration.check.interval.ms", "600000", integer(1, func(b *Broker, n int64) { b.ProducerIDExpirationCheckInterval = millis(n) }),
		"How often silent producers are looked for."},

	{"offsets.topic.num.partitions", "50", integer(1, func(b *Broker, n int64) { b.OffsetsTopicPartitions = int32(n) }),
		"Partitions of the offsets topic, when it is created."},
	{"offsets.topic.replication.factor", "", whole(kmsg.ConfigTypeShort, 1, math.MaxInt16, func(b *Broker, n int64) { b.OffsetsTopicReplicationFactor = int16(n) }),
		"Replicas of the offsets topic, when it is created. Unset, this is 3, or every node of a smaller cluster."},
	{"offsets.topic.segment.bytes", "4194304", integer(minSegmentBytes, func(b *Broker, n int64) { b.OffsetsTopicSegmentBytes = n }),
		"Segment size of the offsets topic, when it is created. Kafka's is 100 MiB; less keeps the topic small and failover quick."},
	{"offsets.retention.minutes", "10080", integer(1, func(b *Broker, n int64) { b.OffsetsRetention = millis(n * minute) }),
		"How long committed offsets outlive a group's last member."},
	{"offsets.retention.check.interval.ms", "600000", long(1, func(b *Broker, n int64) { b.OffsetsRetentionCheckInterval = millis(n) }),
		"How often expired offsets are looked for."},
	{"offsets.commit.timeout.ms", "5000", integer(1, func(b *Broker, n int64) { b.OffsetsCommitTimeout = millis(n) }),
		"How long a coordinator waits for its write to be replicated."},
	{"offset.metadata.max.bytes", "4096", integer(0, func(b *Broker, n int64) { b.OffsetMetadataMaxBytes = int(n) }),
		"The longest metadata string in an offset commit."},

	{"group.initial.rebalance.delay.ms", "3000", integer(0, func(b *Broker, n int64) { b.GroupInitialRebalanceDelay = millis(n) }),
		"How long an empty group waits for more members before its first assignment."},
	{"group.min.session.timeout.ms", "6000", integer(0, func(b *Broker, n int64) { b.GroupMinSessionTimeout = millis(n) }),
		"The shortest session time-out that a member may ask for."},
	{"group.max.session.timeout.ms", "1800000", integer(1, func(b *Broker, n int64) { b.GroupMaxSessionTimeout = millis(n) }),
		"The longest session time-out that a member may ask for."},
	{"group.max.size", "2147483647", integer(1, func(b *Broker, n int64) { b.GroupMaxSize = int(n) }),
		"The most members in one group."},

	{"num.network.threads", "3", integer[Broker](1, nil), noThreadPools},
	{"num.io.threads", "8", integer[Broker](1, nil), noThreadPools},
	{"num.recovery.threads.per.data.dir", "2", integer[Broker](1, nil), noThreadPools},
	{"background.threads", "10", integer[Broker](1, nil), noThreadPools},
	{"log.cleaner.threads", "1", integer[Broker](0, nil), noThreadPools},
	{"log.cleaner.dedupe.buffer.size", "134217728", long[Broker](1, nil), "Compaction has a fixed bound on its memory."},
	{"queued.max.requests", "500", integer[Broker](1, nil), "Requests in flight are bounded by queued.max.request.bytes."},
	{"socket.send.buffer.bytes", "102400", integer[Broker](-1, nil), kernelBuffers},
	{"socket.receive.buffer.bytes", "102400", integer[Broker](-1, nil), kernelBuffers},
	{"num.replica.fetchers", "1", integer[Broker](1, nil), noFetchers},
	{"replica.fetch.max.bytes", "1048576", integer[Broker](0, nil), noFetchers},
}
