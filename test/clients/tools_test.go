package clients

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	topicsTool = "org.apache.kafka.tools.TopicCommand"
	groupsTool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
)

// tool runs one of Kafka's command-line tools against the cluster.
func (f *fixture) tool(class string, args ...string) (string, error) {
	cmd, err := kafkaClass(f.ctx, class, append([]string{"--bootstrap-server", f.bootstrap()}, args...)...)
	if err != nil {
		return "", err
	}
	return output(cmd, "")
}

func (f *fixture) mustTool(class string, args ...string) string {
	f.t.Helper()
	printed, err := f.tool(class, args...)
	check(f.t, err)
	return printed
}

// wantMatches counts the matches of a pattern, in which a space stands for any
// run of blanks.
func wantMatches(t *testing.T, printed string, want int, format string, args ...any) {
	t.Helper()
	pattern := "(?m)" + strings.ReplaceAll(fmt.Sprintf(format, args...), " ", `[ \t]+`)
	if got := len(regexp.MustCompile(pattern).FindAllString(printed, -1)); got != want {
		t.Fatalf("got %d matches of %s, want %d, in:\n%.4000s", got, pattern, want, printed)
	}
}

func TestKafkaTopicsTool(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f := connect(t, shared.Brokers(t))
	f.mustTool(topicsTool, "--create", "--topic", f.topic, "--partitions", "2", "--config", "retention.ms=123456")
	wantMatches(t, f.mustTool(topicsTool, "--list"), 1, `^%s$`, f.topic)

	_, err := f.tool(topicsTool, "--create", "--topic", f.topic)
	wantMatches(t, fmt.Sprint(err), 1, `^Error while executing topic command.*already exists`)

	f.mustTool(topicsTool, "--alter", "--topic", f.topic, "--partitions", "5")
	described := f.mustTool(topicsTool, "--describe", "--topic", f.topic)
	wantMatches(t, described, 1, `PartitionCount: 5 ReplicationFactor: %d Configs: \S*retention.ms=123456`, len(f.brokers))
	everyNode := fmt.Sprintf(`\d+(,\d+){%d}`, len(f.brokers)-1)
	wantMatches(t, described, 5, `Partition: \d Leader: \d+ Replicas: %s Isr: %s\s`, everyNode, everyNode)

	f.mustTool(topicsTool, "--delete", "--topic", f.topic)
	wantMatches(t, f.mustTool(topicsTool, "--list"), 0, `^%s$`, f.topic)
}

func TestKafkaConsumerGroupsTool(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f := newFixture(t, shared.Brokers(t))
	stored := f.fill(allCodecs[:1], 200)
	f.wantConsumed(franz{}, "a new group", stored)
	ends := f.committed()
	wantEqual(t, "partitions with records", len(ends), partitions)
	groups := func(args ...string) string {
		t.Helper()
		return f.mustTool(groupsTool, append(args, "--group", f.group)...)
	}
	wantMatches(t, f.mustTool(groupsTool, "--list", "--state"), 1, `^%s Empty\b`, f.group)

	groups("--reset-offsets", "--topic", f.topic, "--to-earliest", "--dry-run")
	wantEqual(t, "commits after a dry run", f.committed(), ends)

	groups("--reset-offsets", "--topic", f.topic, "--shift-by", "-3", "--execute")
	described := groups("--describe")
	for partition, end := range ends {
		wantMatches(t, described, 1, `^%s %s %d %d %d 3 `, f.group, f.topic, partition, end-3, end)
	}
	lastThree := slices.DeleteFunc(slices.Clone(stored), func(r record) bool { return r.Offset < ends[r.Partition]-3 })
	f.wantConsumed(franz{}, "replaying after a shift", lastThree)

	groups("--reset-offsets", "--all-topics", "--to-datetime", "2020-01-01T00:00:00.000", "--execute")
	f.wantConsumed(franz{}, "replaying from a time", stored)

	live := f.join(franz{})
	live.next("assigned", partitions)
	wantMatches(t, groups("--describe", "--members"), 1, `^%s \S+ /127.0.0.1 kgo %d\b`, f.group, partitions)
	close(live.leave)
	live.next("revoked", partitions)
	<-live.ended

	wantMatches(t, groups("--delete"), 1, `was successful`)
	listed, err := f.admin.ListGroups(f.ctx)
	check(t, cmp.Or(err, live.err))
	wantEqual(t, "the group is listed", slices.Contains(listed.Groups(), f.group), false)
}
