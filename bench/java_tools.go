package bench

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"splav/bench/launch"
)

var (
	// The last line of ProducerPerformance, which alone has percentiles.
	producerSummary = regexp.MustCompile(`(\d+) records sent, ([\d.]+) records/sec.* (\d+) ms 99th`)
	// Of ConsumerPerformance: records, their rate, the time to join, and the time spent fetching.
	consumerSummary = regexp.MustCompile(`(?m), (\d+), [\d.]+, -?\d+, (\d+), [\d.]+, [\d.]+$`)
)

// JavaTools has Kafka's own performance tools as the client, with their defaults. It
// needs a JDK and Maven, and so is not among Workloads.
func JavaTools() Workload {
	return Workload{
		Name: "java", Summary: "Kafka's ProducerPerformance, then its ConsumerPerformance, with 500 MB of 1 KiB records",
		run: javaTools, defaults: Options{LogMB: 500},
	}
}

func javaTools(ctx context.Context, t *trial) error {
	topic, err := t.newTopic(ctx, t.Partitions)
	if err != nil {
		return err
	}
	records := t.recordsIn(t.LogMB)
	count, recordMB := fmt.Sprint(records), float64(t.RecordBytes)/megabyte
	common := []string{"--bootstrap-server", strings.Join(t.target.Brokers, ","), "--topic", topic, "--num-records", count}

	var produced []float64
	spent, err := t.measure(func() (err error) {
		produced, err = runJavaTool(ctx, "ProducerPerformance", producerSummary, append(common,
			"--record-size", fmt.Sprint(t.RecordBytes), "--throughput", "-1", "--command-property", "compression.type="+t.Codec))
		return err
	})
	if err != nil {
		return err
	}
	t.groups = append(t.groups, topic)
	consumed, err := runJavaTool(ctx, "ConsumerPerformance", consumerSummary, append(common, "--group", topic))
	if err != nil {
		return err
	}
	if int64(produced[0]) != records || int64(consumed[0]) != records {
		return fmt.Errorf("of %d records, %.0f were produced and %.0f consumed", records, produced[0], consumed[0])
	}
	t.report("throughput", produced[1]*recordMB, "MB/s", Higher)
	t.report("acknowledged p99", produced[2], "ms", Lower)
	t.report("consumer's throughput", consumed[0]*recordMB/(consumed[1]/1000), "MB/s", Higher)
	if t.target.Cluster != nil {
		t.report("broker CPU", spent.brokers.CPU.Seconds()/(float64(records)*recordMB/1000), "s/GB", Lower)
	}
	return nil
}

// runJavaTool returns the numbers that summary finds in the tool's output.
func runJavaTool(ctx context.Context, class string, summary *regexp.Regexp, args []string) (numbers []float64, err error) {
	cmd, err := launch.KafkaLoadTool(ctx, "org.apache.kafka.tools."+class, args...)
	if err != nil {
		return nil, err
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", class, err, output)
	}
	found := summary.FindSubmatch(output)
	if found == nil {
		return nil, fmt.Errorf("%s printed no summary:\n%s", class, output)
	}
	for _, text := range found[1:] {
		number, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}
