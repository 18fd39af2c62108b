package clients

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const shareGroupsTool = "org.apache.kafka.tools.consumer.group.ShareGroupCommand"

func javaWorker(mode string) program {
	return func(ctx context.Context, args ...string) (*exec.Cmd, error) {
		cmd, err := kafkaClass(ctx, filepath.Join("testdata", "JavaWorker.java"), args...)
		if err == nil {
			cmd.Env = append(os.Environ(), "ACQUIRE_MODE="+mode)
		}
		return cmd, err
	}
}

// fillWithJobs makes a share group with jobs in every partition, and returns the deliveries that a worker should see.
func (f *fixture) fillWithJobs(count int) (deliveries []string) {
	f.t.Helper()
	var starts kadm.Offsets
	for partition := range int32(partitions) {
		starts.AddOffset(f.topic, partition, 0, -1)
	}
	f.settled(func() error {
		altered, err := f.admin.AlterShareGroupOffsets(f.ctx, f.group, starts)
		return cmp.Or(err, altered.Error())
	})
	producer, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	check(f.t, err)
	defer producer.Close()
	var jobs []*kgo.Record
	for i := range count {
		kind := []string{"plain", "flaky", "poison", "slow", "plain"}[i%5]
		value := fmt.Sprint(kind, "-", i, strings.Repeat(".", 50)) // worth compressing
		jobs, deliveries = append(jobs, &kgo.Record{Topic: f.topic, Value: []byte(value)}), append(deliveries, value+"#1")
		if kind == "flaky" {
			deliveries = append(deliveries, value+"#2")
		}
	}
	check(f.t, producer.ProduceSync(f.ctx, jobs...).FirstErr())
	return deliveries
}

// A worker releases a flaky job once, rejects a poison one, renews a slow one if it can, and accepts the rest.
func TestShareConsumers(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, worker := range map[string]program{
		"Java": javaWorker("batch_optimized"), "Java with a record limit": javaWorker("record_limit"), "librdkafka": python("confluent_worker.py"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const jobs = 120
			f := newFixture(t, shared.Brokers(t))
			want := f.fillWithJobs(jobs)
			cmd, err := worker(f.ctx, f.bootstrap(), f.topic, f.group, fmt.Sprint(jobs))
			check(t, err)
			printed, err := output(cmd, "")
			check(t, err)
			wantEqual(t, "deliveries", slices.Sorted(slices.Values(strings.Fields(printed))), slices.Sorted(slices.Values(want)))

			described, err := f.admin.DescribeShareGroupOffsets(f.ctx, f.group)
			check(t, err)
			wantEqual(t, "partitions with offsets", len(described[f.group].Offsets[f.topic]), partitions)
			for _, offset := range described[f.group].Offsets[f.topic] {
				wantEqual(t, "lag", offset.Lag, 0)
			}
		})
	}
}

func TestKafkaShareGroupsTool(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	f := newFixture(t, shared.Brokers(t))
	f.fillWithJobs(10 * partitions)
	tool := func(args ...string) string { return f.mustTool(shareGroupsTool, append(args, "--group", f.group)...) }
	wantMatches(t, tool("--describe"), partitions, `^%s %s \d+ 0 10\b`, f.group, f.topic)

	member, err := kgo.NewClient(kgo.SeedBrokers(f.brokers...), kgo.ShareGroup(f.group), kgo.ConsumeTopics(f.topic), kgo.ClientID("worker"))
	check(t, err)
	defer member.Close()
	check(t, member.PollFetches(f.ctx).Err())
	wantMatches(t, f.mustTool(shareGroupsTool, "--list", "--state"), 1, `^%s Stable`, f.group)
	wantMatches(t, tool("--describe", "--members"), 1, `^%s \S+ /127\.0\.0\.1 worker %d %s:0,1`, f.group, partitions, f.topic)
	member.Close()

	wantMatches(t, tool("--reset-offsets", "--topic", f.topic, "--to-latest", "--execute"), partitions, `^%s %s \d+ 10\b`, f.group, f.topic)
	wantMatches(t, tool("--describe"), partitions, `^%s %s \d+ 10 0\b`, f.group, f.topic)
	wantMatches(t, tool("--delete-offsets", "--topic", f.topic), 1, `^%s Successful`, f.topic)
	wantMatches(t, tool("--delete"), 1, `Deletion of requested share groups .* was successful`)
}
