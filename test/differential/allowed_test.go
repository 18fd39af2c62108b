package differential

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// allowance is a known difference. Its patterns must match in full.
type allowance struct {
	// row is the first cell of the row in docs/compatibility.md that gives the reason.
	row                          string
	request, field, splav, kafka string
	// only, if set, must be found somewhere in Kafka's reply.
	only string
	// parts says that the servers hold different state afterwards, which ends the comparison.
	parts bool
}

const (
	anything  = `.*`
	errorCode = `.*ErrorCode`
	refused   = `ErrorCode=[^N]|ErrorCode=NO[^N]`
	fenced    = `PRODUCER_FENCED|INVALID_PRODUCER_EPOCH`
)

var allowances = []allowance{
	{row: "The reply to a repeated batch", request: `Produce .*`, field: `.*\.LogAppendTime`, splav: `-1`, kafka: `\d+`},
	{row: "The log start in a Produce reply", request: `Produce .*`, field: `.*\.LogStartOffset`, splav: `-1`, kafka: `\d+`, only: refused},
	{row: "A batch with several bad records", request: `Produce .*`, field: `.*\.ErrorRecords\[[1-9]\]`, splav: absent, kafka: present},
	{
		row: "A producer's first batch is refused", request: `Produce v([3-9]|10|11) in order, after a gap`,
		field: errorCode, splav: `NONE`, kafka: `OUT_OF_ORDER_SEQUENCE_NUMBER`, parts: true,
	},
	{row: "A producer's last timestamp", request: `DescribeProducers .*`, field: `.*\.LastTimestamp`, splav: `now`, kafka: `\d+`},

	{row: "A Fetch reply's last batch", request: `Fetch .*`, field: `.*\.Partial`, splav: `false`, kafka: `true`},
	{row: "The aborted transactions in a Fetch reply", request: `Fetch .*`, field: `AbortedAfterTheRecords`, splav: `false`, kafka: `true`},
	{row: "An abort marker", request: `Fetch .*`, field: `.*\.Records\[0\]\.Headers`, splav: `\[\{.*\}\]`, kafka: `\[\]`, only: `Attributes=48`},
	{
		row: "The offset of the largest timestamp", request: `ListOffsets .* at -3, after DeleteRecords`,
		field: `.*\.(Offset|Timestamp|LeaderEpoch)`, splav: anything, kafka: anything,
	},

	{
		row: "InitProducerId from a fenced instance", request: `InitProducerID .* in (a later|an earlier) epoch`,
		field: errorCode, splav: fenced, kafka: `CONCURRENT_TRANSACTIONS`, parts: true,
	},
	{
		row: "InitProducerId with the epoch before the present one", request: `InitProducerID .* in an earlier epoch`,
		field: errorCode, splav: fenced, kafka: `NONE`, parts: true,
	},

	{row: "DescribeGroups during a rebalance", request: `DescribeGroups .*`, field: `.*\.MemberAssignment`, splav: `""`, kafka: anything, only: `State=\w+Rebalance`},
	{row: "A member that waits for partitions", request: `ConsumerGroupHeartbeat .*`, field: `HeartbeatIntervalMillis`, splav: `500`, kafka: `5000`},
	{
		row: "A heartbeat at the member's previous epoch", request: `ConsumerGroupHeartbeat .* epoch behind`,
		field: errorCode, splav: `NONE`, kafka: `FENCED_MEMBER_EPOCH`, parts: true,
	},
	{row: "A heartbeat at the member's previous epoch", request: `ConsumerGroupHeartbeat .* epoch behind`, field: `Assignment`, splav: absent, kafka: `null`},
	{
		row: "A new subscription from a member that is giving up partitions", request: `ConsumerGroupHeartbeat .* resubscribing`,
		field: `Assignment`, splav: `null`, kafka: absent, parts: true,
	},

	{
		row: "The source of `min.insync.replicas`", request: `(DescribeConfigs|CreateTopics) .*`,
		field: `.*Configs\[min.insync.replicas\]\.(Source|ConfigSynonyms.*)`, splav: anything, kafka: anything,
	},
	{
		row: "Config synonyms", request: `DescribeConfigs .* TOPIC`,
		field: `.*Configs\[(retention|flush|segment|segment.jitter).ms\]\.ConfigSynonyms\[\d\]`, splav: present, kafka: absent,
	},
	{
		row: "Group configs", request: `DescribeConfigs .* GROUP_CONFIG`,
		field: `.*Configs\[(streams\..*|consumer.assignor.offload.enable)\]`, splav: absent, kafka: present,
	},
	{
		row: "Records in flight", request: `DescribeConfigs .*`,
		field: `.*Configs\[(group\.)?share.partition.max.record.locks\]\.(ConfigSynonyms\[\d\]\.)?Value`, splav: `"?10000"?`, kafka: `"?2000"?`,
	},
	{
		row: "Configs that Kafka lacks", request: `(DescribeConfigs|CreateTopics) .*`,
		field: `.*Configs\[(splav\..*|confluent\.(key|value)\.schema\.validation)\]`, splav: present, kafka: absent,
	},
	{
		row: "`errors.deadletterqueue.copy.record.enable`", request: `DescribeConfigs .* GROUP_CONFIG`,
		field: `.*Configs\[errors.deadletterqueue.copy.record.enable\]\.(ConfigSynonyms\[\d\]\.)?Value`, splav: `"?true"?`, kafka: `"?false"?`,
	},
	{row: "Deleting the topic with an empty name", request: `DeleteTopics .*`, field: `Topics\[\]\.ErrorCode`, splav: `INVALID_REQUEST`, kafka: `UNKNOWN_TOPIC_OR_PARTITION`},
	{row: "Deleting a topic by both name and id", request: `DeleteTopics .* by name and id`, field: `Topics\[[^\]]*\]`, splav: anything, kafka: anything},

	{row: "A request with two faults", request: `Produce .*`, field: errorCode, splav: `UNKNOWN_TOPIC_\w+`, kafka: `CORRUPT_MESSAGE`},
	{row: "A request with two faults", request: `OffsetCommit .*`, field: errorCode, splav: `STALE_MEMBER_EPOCH`, kafka: `OFFSET_METADATA_TOO_LARGE`},
	{row: "A request with two faults", request: `CreateTopics .*`, field: errorCode, splav: `INVALID_\w+`, kafka: `INVALID_TOPIC_EXCEPTION`},
}

func allowanceFor(d difference, kafkaReply fields) *allowance {
	matches := func(pattern, text string) bool { return regexp.MustCompile(`^(?s:` + pattern + `)$`).MatchString(text) }
	for i, a := range allowances {
		if matches(a.request, d.request) && matches(a.field, d.field) && matches(a.splav, d.splav) && matches(a.kafka, d.kafka) &&
			regexp.MustCompile(a.only).MatchString(kafkaReply.String()) {
			return &allowances[i]
		}
	}
	return nil
}

func TestEveryAllowanceIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range allowances {
		if !strings.Contains(string(page), "\n| "+a.row+" |") {
			t.Errorf("docs/compatibility.md has no row %q", a.row)
		}
	}
}
