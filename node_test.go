package splav_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"splav"
	"splav/disk/crashfs"
	"splav/replication/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func single(t *testing.T) splav.Config {
	return splav.Config{NodeID: 1, DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func start(t *testing.T, config splav.Config) *splav.Node {
	t.Helper()
	node := must(splav.Start(t.Context(), config))(t)
	t.Cleanup(func() { stop(t, node) })
	return node
}

func stop(t *testing.T, node *splav.Node) {
	t.Helper()
	if err := node.Close(); err != nil {
		t.Error(err)
	}
}

func wantRefusal(t *testing.T, config splav.Config, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	node, err := splav.Start(ctx, config)
	if err == nil {
		stop(t, node)
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestRecordsSurviveARestart(t *testing.T) {
	config := single(t)
	first := start(t, config)
	producer := must(kgo.NewClient(kgo.SeedBrokers(first.Address()), kgo.DefaultProduceTopic("t"), kgo.AllowAutoTopicCreation()))(t)
	defer producer.Close()
	must(producer.ProduceSync(t.Context(), kgo.StringRecord("kept")).First())(t)
	stop(t, first)

	second := start(t, config)
	if first.ClusterID() != second.ClusterID() {
		t.Errorf("the cluster id went from %s to %s", first.ClusterID(), second.ClusterID())
	}
	consumer := must(kgo.NewClient(kgo.SeedBrokers(second.Address()), kgo.ConsumeTopics("t")))(t)
	defer consumer.Close()
	if records := consumer.PollFetches(t.Context()).Records(); len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("read %v", records)
	}
}

func TestADirectoryServesOneNode(t *testing.T) {
	config := single(t)
	node := start(t, config)
	wantRefusal(t, config, "in use by another process")
	stop(t, node)

	other := config
	other.NodeID = 2
	wantRefusal(t, other, "belongs to node 1")

	other = config
	other.Peers, other.PeerListen = map[int32]string{1: "node1:9192", 2: "node2:9192"}, "127.0.0.1:0"
	other.Dial = memnet.New().Dialer("node1")
	wantRefusal(t, other, "belongs to cluster "+node.ClusterID())

	start(t, config)
}

func TestBadConfigsAreRefused(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	for want, change := range map[string]func(*splav.Config){
		"no data directory":       func(c *splav.Config) { c.DataDir = "" },
		"is negative":             func(c *splav.Config) { c.NodeID = -1 },
		"with --advertise":        func(c *splav.Config) { c.Listen = "0.0.0.0:0" },
		"names no host":           func(c *splav.Config) { c.Advertise = "[::]:9092" },
		`"9092" is not HOST:PORT`: func(c *splav.Config) { c.Listen = "9092" },
		"address already in use":  func(c *splav.Config) { c.Listen = taken.Addr().String() },
		"not among its own peers": func(c *splav.Config) { c.Peers = map[int32]string{2: "node2:9192"} },
		"the same address":        func(c *splav.Config) { c.Peers = map[int32]string{1: "node:9192", 2: "node:9192"} },
		"unknown broker setting":  func(c *splav.Config) { c.Settings = map[string]string{"partitions": "3"} },
	} {
		config := single(t)
		change(&config)
		wantRefusal(t, config, want)
	}
}

// simulated is three nodes on an in-memory network and disks.
type simulated struct {
	t       *testing.T
	network *memnet.Network
	disks   [3]*crashfs.FS
	nodes   [3]*splav.Node
}

func simulate(t *testing.T) *simulated {
	s := &simulated{t: t, network: memnet.New()}
	for i := range s.disks {
		s.disks[i] = crashfs.New(crashfs.Plan{})
	}
	return s
}

func (s *simulated) config(i int) splav.Config {
	host := fmt.Sprint("node", i)
	return splav.Config{
		NodeID: int32(i), DataDir: "/data", FS: s.disks[i], Dial: s.network.Dialer(host),
		Peers:        map[int32]string{0: "node0:9192", 1: "node1:9192", 2: "node2:9192"},
		Listener:     must(s.network.Listen(host, host+":9092"))(s.t),
		PeerListener: must(s.network.Listen(host, host+":9192"))(s.t),
		Logger:       slog.New(slog.NewTextHandler(s.t.Output(), nil)).With("node", i),
	}
}

func (s *simulated) startAll() {
	var starting sync.WaitGroup
	for i := range s.nodes {
		config := s.config(i)
		starting.Go(func() { s.nodes[i] = start(s.t, config) })
	}
	starting.Wait()
}

func (s *simulated) client(options ...kgo.Opt) *kgo.Client {
	dial := s.network.Dialer("client")
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers("node0:9092"),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }))...))(s.t)
	s.t.Cleanup(client.Close)
	return client
}

func TestStartWaitsForPeersUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := splav.Start(ctx, s.config(0)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the context's error", err)
		}
		s.startAll() // the ports and the directory were let go
	})
}

func TestAnotherClustersDirectoryIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := simulate(t), simulate(t)
		ours.startAll()
		theirs.startAll()
		stop(t, ours.nodes[2])
		stop(t, theirs.nodes[2])
		ours.disks[2] = theirs.disks[2]
		wantRefusal(t, ours.config(2), theirs.nodes[2].ClusterID())
	})
}

func TestCloseHandsLeadershipOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t)
		s.startAll()
		admin := kadm.NewClient(s.client())
		must(admin.CreateTopic(t.Context(), 6, 3, nil, "t"))(t)
		stop(t, s.nodes[2])
		topics := must(kadm.NewClient(s.client()).ListTopics(t.Context(), "t"))(t)
		if len(topics["t"].Partitions) != 6 {
			t.Fatalf("got %+v", topics)
		}
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if p.Leader != 0 && p.Leader != 1 {
				t.Errorf("partition %d is led by %d", p.Partition, p.Leader)
			}
		})
	})
}

// A producer without idempotence doubles every write whose reply it missed.
func TestCloseAnswersEveryWriteItStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t)
		s.startAll()
		for _, peer := range []string{"node0", "node1"} {
			s.network.Delay("node2", peer, 3*time.Millisecond)
		}
		client := s.client(kgo.DefaultProduceTopic("t"), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
			kgo.MaxProduceRequestsInflightPerBroker(5), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
		admin := kadm.NewClient(client)
		must(admin.CreateTopic(t.Context(), 3, 3, nil, "t"))(t)
		const records = 200
		var closing sync.WaitGroup
		for i := range records {
			if i == records/2 {
				closing.Go(func() { stop(t, s.nodes[2]) })
			}
			client.Produce(t.Context(), kgo.StringRecord("x"), nil)
			time.Sleep(time.Millisecond)
		}
		closing.Wait()
		if err := client.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		var stored int64
		must(admin.ListEndOffsets(t.Context(), "t"))(t).Each(func(end kadm.ListedOffset) { stored += end.Offset })
		if stored != records {
			t.Errorf("%d records were stored for %d sent", stored, records)
		}
	})
}
