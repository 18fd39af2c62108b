package limits

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/bench/launch"
)

const (
	// These only turn a hang into a failure.
	testTimeout = 5 * time.Minute
	waitTimeout = time.Minute

	pollInterval = 50 * time.Millisecond
)

// cluster is one test's nodes. Its methods fail that test.
type cluster struct {
	*launch.Cluster
	t      *testing.T
	ctx    context.Context
	cancel context.CancelFunc
	client *kgo.Client
	admin  *kadm.Client
}

func newCluster(t *testing.T, options launch.Options) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	options.Binary, options.Dir = cmp.Or(options.Binary, splavBinary), cmp.Or(options.Dir, t.TempDir())
	launched, err := launch.Splav(ctx, options)
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{Cluster: launched, t: t, ctx: ctx, cancel: cancel}
	t.Cleanup(func() {
		c.Close()
		for _, node := range c.Nodes() {
			if log := c.logOf(node.ID()); t.Failed() || strings.Contains(log, "\ngoroutine ") {
				t.Errorf("the log of node %d:\n%.20000s", node.ID(), log)
			}
		}
	})
	c.client = c.newClient()
	c.admin = kadm.NewClient(c.client)
	return c
}

func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers()...), kgo.WithContext(c.ctx), kgo.MetadataMinAge(pollInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return 2 * pollInterval }),
		kgo.RequestRetries(int(waitTimeout / (2 * pollInterval))), kgo.AlwaysRetryEOF(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
	}, options...)...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// await repeats check until it returns nil.
func (c *cluster) await(what string, check func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || c.ctx.Err() != nil {
			c.t.Fatalf("waiting until %s: %v", what, err)
		}
	}
}

func (c *cluster) logOf(node int32) string {
	text, err := os.ReadFile(c.Node(node).LogFile())
	c.must(err)
	return string(text)
}

func (c *cluster) awaitLog(node int32, text string) {
	c.t.Helper()
	c.await(fmt.Sprintf("node %d logs %q", node, text), func() error {
		if !strings.Contains(c.logOf(node), text) {
			return os.ErrNotExist
		}
		return nil
	})
}

func (c *cluster) start(node int32) {
	c.t.Helper()
	c.must(c.Node(node).Start(c.ctx))
	c.must(c.Node(node).WaitReady(c.ctx))
}

func (c *cluster) createTopic(name string, partitions int32, replicas int16, configs map[string]*string) {
	c.t.Helper()
	_, err := c.admin.CreateTopic(c.ctx, partitions, replicas, configs, name)
	c.must(err)
}

// awaitInSync waits until every replica of the topic is in sync and the preferred ones lead.
func (c *cluster) awaitInSync(topic string) (details kadm.TopicDetail) {
	c.t.Helper()
	c.await("all replicas are in sync", func() error {
		topics, err := c.admin.ListTopics(c.ctx, topic)
		if details = topics[topic]; err != nil || details.Err != nil {
			return cmp.Or(err, details.Err)
		}
		for _, p := range details.Partitions {
			if len(p.ISR) < len(p.Replicas) || p.Leader != p.Replicas[0] {
				return fmt.Errorf("%+v", p)
			}
		}
		return nil
	})
	return details
}

func valueAt(offset int64) []byte { return fmt.Appendf(nil, "<record %06d>", offset) }

// write stores the records from first up to end, each in a batch and a write of its own.
func (c *cluster) write(topic string, partition int32, first, end int64) {
	c.t.Helper()
	producer := c.newClient()
	defer producer.Close()
	for offset := first; offset < end; offset++ {
		record, err := producer.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: valueAt(offset)}).First()
		if c.must(err); record.Offset != offset {
			c.t.Fatalf("record %d of %s was stored at offset %d", offset, topic, record.Offset)
		}
	}
}

// read checks that the records from first up to end are as write stored them.
func (c *cluster) read(topic string, partition int32, first, end int64) {
	c.t.Helper()
	consumer := c.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(first)}}))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	for next := first; next < end; {
		fetches := consumer.PollRecords(ctx, int(end-next))
		if ctx.Err() != nil {
			c.t.Fatalf("reading offset %d of %s: %v", next, topic, fetches.Err())
		}
		for _, record := range fetches.Records() {
			if record.Offset != next || !bytes.Equal(record.Value, valueAt(next)) {
				c.t.Fatalf("wanted offset %d of %s, and read %q at %d", next, topic, record.Value, record.Offset)
			}
			next++
		}
	}
}

// fetchError is what a node answers to a single Fetch, which no client retries.
func (c *cluster) fetchError(node int32, topic kadm.TopicDetail, offset int64) error {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.FetchOffset, wanted.PartitionMaxBytes = offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(c.ctx, c.client.SeedBrokers()[node-1])
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// run runs a command on a node's directory, and checks its exit status and that it prints each text.
func (c *cluster) run(node int32, command string, status int, texts ...string) (stdout string) {
	c.t.Helper()
	cmd := exec.CommandContext(c.ctx, splavBinary, append(strings.Fields(command), "--data-dir", c.Node(node).DataDir())...)
	var out, notes strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &notes
	err := cmd.Run()
	printed := strings.Join(strings.Fields(out.String()+notes.String()), " ")
	for _, text := range append(texts, "") {
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(printed, text) {
			c.t.Fatalf("splav %s: want status %d and %q, got %v:\n%s%s", command, status, text, err, &out, &notes)
		}
	}
	return out.String()
}
