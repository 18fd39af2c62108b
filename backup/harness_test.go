package backup_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"splav"
	"splav/console"
	"splav/disk/crashfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testCluster runs on loopback, with its disks in memory.
type testCluster struct {
	t     *testing.T
	ctx   context.Context
	nodes []*splav.Node
	disks []*crashfs.FS
	admin *kadm.Client
}

func startCluster(t *testing.T, size int32) *testCluster {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	c, peers := &testCluster{t: t, ctx: ctx, nodes: make([]*splav.Node, size)}, map[int32]string{}
	var configs []splav.Config
	for id := range size {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		peers[id+1] = listener.Addr().String()
		c.disks = append(c.disks, crashfs.New(crashfs.Plan{}))
		configs = append(configs, splav.Config{
			NodeID: id + 1, DataDir: "data", FS: c.disks[id], Logger: slog.New(slog.DiscardHandler),
			Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Peers: peers, PeerListener: listener,
			Settings: map[string]string{
				"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "3", "auto.create.topics.enable": "false",
				"splav.checkpoint.bytes": "1048576", "splav.checkpoint.ms": "50", "log.cleaner.backoff.ms": "20", "log.retention.check.interval.ms": "20",
			},
		})
	}
	var starts errgroup.Group
	for i, config := range configs {
		starts.Go(func() (err error) {
			if c.nodes[i], err = splav.Start(ctx, config); err == nil {
				t.Cleanup(func() { check(t, c.nodes[i].Close()) })
			}
			return err
		})
	}
	check(t, starts.Wait())
	c.admin = kadm.NewClient(c.client())
	return c
}

func (c *testCluster) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.nodes[0].Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	check(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *testCluster) create(topic string, partitions int32, configs map[string]*string) {
	_, err := c.admin.CreateTopic(c.ctx, partitions, -1, configs, topic)
	check(c.t, err)
}

func (c *testCluster) post(path string, body []byte) *http.Response {
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, c.nodes[0].HTTPURL()+path, bytes.NewReader(body))
	check(c.t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	check(c.t, err)
	c.t.Cleanup(func() { response.Body.Close() })
	return response
}

func readAll(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

func (c *testCluster) backup() []byte {
	c.t.Helper()
	taken, err := readAll(c.post(console.BackupPath, nil))
	check(c.t, err)
	return taken
}

func (c *testCluster) restore(taken []byte) error {
	_, err := readAll(c.post(console.RestorePath, taken))
	return err
}

// committed reads every partition of a topic to its end, which no open transaction may hide.
func (c *testCluster) committed(topic string) (records []*kgo.Record) {
	c.t.Helper()
	ends, err := c.admin.ListEndOffsets(c.ctx, topic)
	check(c.t, err)
	check(c.t, ends.Error())
	left := map[int32]int64{}
	for index, end := range ends[topic] {
		if end.Offset > 0 {
			left[index] = end.Offset
		}
	}
	reader := c.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer reader.Close()
	for len(left) > 0 {
		fetches := reader.PollFetches(c.ctx)
		check(c.t, fetches.Err())
		for _, record := range fetches.Records() {
			if record.Offset+1 == left[record.Partition] {
				delete(left, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}
