// Package doctor_test stages incidents with real clients, and uses the JSON API and MCP as their callers do.
package doctor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"splav"
	"splav/console"
	"splav/disk"
	"splav/disk/crashfs"
)

const (
	window   = 2 * time.Second
	patience = 90 * time.Second
	volume   = 100 << 30
)

// stagedDisk is in memory, so that the machine's own disk causes no finding.
type stagedDisk struct {
	disk.FS
	used atomic.Int64
	slow atomic.Bool
}

func (d *stagedDisk) Space(string) (disk.Space, error) {
	return disk.Space{TotalBytes: volume, FreeBytes: volume - d.used.Load()}, nil
}

func (d *stagedDisk) Open(name string, mode disk.Mode) (disk.File, error) {
	file, err := d.FS.Open(name, mode)
	if err != nil {
		return nil, err
	}
	return stagedFile{file, d}, nil
}

type stagedFile struct {
	disk.File
	disk *stagedDisk
}

func (f stagedFile) Sync() error {
	if f.disk.slow.Load() {
		time.Sleep(150 * time.Millisecond)
	}
	return f.File.Sync()
}

// cluster is asked through its first node, the only one with HTTP.
type cluster struct {
	nodes []*splav.Node
	disks []*stagedDisk
	// user has the password "secret".
	user string
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, size int, settings map[string]string) *cluster {
	c, peers := &cluster{nodes: make([]*splav.Node, size)}, map[int32]string{}
	values := map[string]string{
		"splav.doctor.window.ms": fmt.Sprint(window.Milliseconds()), "group.initial.rebalance.delay.ms": "0", "group.min.session.timeout.ms": "100",
		"offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "1",
	}
	maps.Copy(values, settings)
	var configs []splav.Config
	for i := range size {
		c.disks = append(c.disks, &stagedDisk{FS: crashfs.New(crashfs.Plan{})})
		config := splav.Config{NodeID: int32(i + 1), DataDir: "/data", FS: c.disks[i], Settings: values, Logger: slog.New(slog.DiscardHandler)}
		if values["listeners"] == "" {
			config.Listen = "127.0.0.1:0"
		} else {
			config.AdminPassword, c.user = "secret", "admin"
		}
		if size > 1 {
			config.Peers, config.PeerListener = peers, must(net.Listen("tcp", "127.0.0.1:0"))(t)
			peers[config.NodeID] = config.PeerListener.Addr().String()
		}
		configs = append(configs, config)
	}
	configs[0].HTTPListen = "127.0.0.1:0"
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var starting errgroup.Group
	for i, config := range configs {
		starting.Go(func() (err error) {
			if c.nodes[i], err = splav.Start(ctx, config); err == nil {
				t.Cleanup(func() { c.nodes[i].Close() })
			}
			return err
		})
	}
	check(t, starting.Wait())
	eventually(t, func() error {
		if nodes := get[console.ClusterStatus](t, c, "cluster").Nodes; len(nodes) != size || !nodes[size-1].Up {
			return fmt.Errorf("the nodes are %+v", nodes)
		}
		return nil
	})
	return c
}

func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	tick := time.Tick(200 * time.Millisecond)
	for deadline := time.Now().Add(patience); ; <-tick {
		if err := attempt(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (c *cluster) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.nodes[0].Address()), kgo.MetadataMinAge(100 * time.Millisecond), kgo.ProducerLinger(0),
		kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond),
	}, options...)...))(t)
	t.Cleanup(client.CloseAllowingRebalance)
	return client
}

func (c *cluster) admin(t *testing.T) *kadm.Client { return kadm.NewClient(c.client(t)) }

func (c *cluster) producer(t *testing.T, options ...kgo.Opt) *kgo.Client {
	return c.client(t, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

// topic has the name of the test's group too.
func (c *cluster) topic(t *testing.T, topic console.NewTopic) string {
	ask[console.TopicSummary](t, c, http.MethodPost, "topics", topic, http.StatusCreated)
	return topic.Name
}

// fill gives partition 0 records of this age.
func (c *cluster) fill(t *testing.T, topic string, records int, age time.Duration) {
	batch := make([]*kgo.Record, records)
	for i := range batch {
		batch[i] = &kgo.Record{Topic: topic, Value: []byte("v"), Timestamp: time.Now().Add(-age)}
	}
	check(t, c.producer(t).ProduceSync(t.Context(), batch...).FirstErr())
}

func (c *cluster) commit(t *testing.T, group, topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	admin := c.admin(t)
	eventually(t, func() error { return admin.CommitAllOffsets(t.Context(), group, offsets) })
}

func (c *cluster) member(t *testing.T, name string, options ...kgo.Opt) *kgo.Client {
	return c.client(t, append([]kgo.Opt{kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.ClientID(name + "-app"), kgo.DisableAutoCommit()}, options...)...)
}

func poll(t *testing.T, client *kgo.Client) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		if records := client.PollFetches(ctx).Records(); len(records) > 0 {
			return records
		}
		check(t, ctx.Err())
		client.AllowRebalance()
	}
}

func (c *cluster) as(user string) *cluster { return &cluster{nodes: c.nodes, user: user} }

func (c *cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	if request = request.Clone(request.Context()); c.user != "" {
		request.SetBasicAuth(c.user, "secret")
	}
	return http.DefaultTransport.RoundTrip(request)
}

// ask fails unless the reply has this status. A path that starts with a slash is outside the API's prefix.
func ask[Reply, Request any](t *testing.T, c *cluster, method, path string, request Request, status int) (reply Reply) {
	t.Helper()
	if path[0] != '/' {
		path = console.APIPrefix + path
	}
	outgoing := must(http.NewRequestWithContext(t.Context(), method, c.nodes[0].HTTPURL()+path, bytes.NewReader(must(json.Marshal(request))(t))))(t)
	response := must(c.RoundTrip(outgoing))(t)
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))(t)
	if response.StatusCode != status {
		t.Fatalf("%s %s: got %d %.500s, want %d", method, path, response.StatusCode, body, status)
	}
	if len(body) > 0 {
		check(t, json.Unmarshal(body, &reply))
	}
	return reply
}

type none = console.None

func get[Reply any](t *testing.T, c *cluster, path string) Reply {
	t.Helper()
	return ask[Reply](t, c, http.MethodGet, path, none{}, http.StatusOK)
}

// killJobs makes a queue with a dead letter for each reason.
func (c *cluster) killJobs(t *testing.T, queue string, reasons ...string) {
	ask[console.Queue](t, c, http.MethodPost, "queues", console.NewQueue{Name: queue}, http.StatusCreated)
	for _, reason := range reasons {
		ask[json.RawMessage](t, c, http.MethodPost, "queues/"+queue+"/jobs", "job", http.StatusCreated)
		job := ask[console.ReceivedJobs](t, c, http.MethodPost, "queues/"+queue+"/receive?wait=50s", none{}, http.StatusOK).Jobs[0]
		nack := console.Nack{Receipts: console.Receipts{Receipt: job.Receipt}, Reason: reason, Dead: true}
		ask[console.Refusals](t, c, http.MethodPost, "queues/"+queue+"/nack", nack, http.StatusOK)
	}
	eventually(t, func() error {
		if stats := get[console.QueueStats](t, c, "queues/"+queue+"/stats"); stats.Dead != int64(len(reasons)) {
			return fmt.Errorf("the queue has %+v", stats)
		}
		return nil
	})
}
