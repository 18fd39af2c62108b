package settings

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var transactionTable = []row[Broker]{
	{"transaction.max.timeout.ms", "900000", integer(1, func(b *Broker, n int64) { b.TransactionMaxTimeout = millis(n) }),
		"The longest transaction time-out that a producer may ask for."},
	{"transactional.id.expiration.ms", "604800000", integer(1, func(b *Broker, n int64) { b.TransactionalIDExpiration = millis(n) }),
		"A transactional id is forgotten this long after its last transaction ended."},
	{"transaction.state.log.num.partitions", "50", integer(1, func(b *Broker, n int64) { b.TransactionsTopicPartitions = int32(n) }),
		"Partitions of the transaction topic, when it is created."},
	{"transaction.state.log.replication.factor", "", whole(kmsg.ConfigTypeShort, 1, math.MaxInt16, func(b *Broker, n int64) { b.TransactionsTopicReplicationFactor = int16(n) }),
		"Replicas of the transaction topic, when it is created. Unset, this is 3, or every node of a smaller cluster."},
	{"transaction.state.log.segment.bytes", "4194304", integer(minSegmentBytes, func(b *Broker, n int64) { b.TransactionsTopicSegmentBytes = n }),
		"Segment size of the transaction topic, when it is created. Kafka's is 100 MiB; less keeps the topic small and failover quick."},
	{"transaction.partition.verification.enable", "true", always[Broker](true, "a batch that is not verified could hang its partition"),
		"A batch opens a transaction only with its coordinator's consent."},

	{"transaction.state.log.min.isr", "2", integer[Broker](1, nil), "Internal topics need a majority."},
	{"transaction.abort.timed.out.transaction.cleanup.interval.ms", "10000", integer[Broker](1, nil), "A transaction is aborted when its time is up."},
	{"transaction.remove.expired.transaction.cleanup.interval.ms", "3600000", integer[Broker](1, nil), "A transactional id is forgotten when its time is up."},
}
