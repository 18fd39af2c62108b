package splav_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav"
	"splav/console"
	"splav/protocol"
	"splav/queue"
	"splav/replication/memnet"
	"splav/splavtest"
)

func httpGet(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response := must(http.Get(url))(t)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(t))
}

func TestProbesTellAWaitingNodeFromADeadOne(t *testing.T) {
	network, config := memnet.New(), single(t)
	config.Peers, config.Dial = map[int32]string{1: "node1:9192", 2: "node2:9192"}, network.Dialer("node1")
	config.PeerListener = must(network.Listen("node1", "node1:9192"))(t)
	config.HTTPListener = must(net.Listen("tcp", "127.0.0.1:0"))(t)
	url := "http://" + config.HTTPListener.Addr().String()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started := make(chan error, 1)
	go func() {
		_, err := splav.Start(ctx, config)
		started <- err
	}()
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/metrics": 503} {
		if status, body := httpGet(t, url+path); status != want || want == 503 && !strings.Contains(body, "waiting for its peers") {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	cancel()
	if <-started == nil {
		t.Error("the node started without its peer")
	}
}

func TestOnlyOurOwnCommandsAreToldTheHTTPURL(t *testing.T) {
	node := splavtest.Start(t)
	client := must(kgo.NewClient(kgo.SeedBrokers(node.Address())))(t)
	defer client.Close()
	for software, want := range map[string]string{protocol.OwnSoftwareName: node.HTTPURL(), "another": ""} {
		request, got := kmsg.NewPtrApiVersionsRequest(), ""
		request.ClientSoftwareName, request.ClientSoftwareVersion = software, "1"
		must(request.RequestWith(t.Context(), client))(t).UnknownTags.Each(func(_ uint32, url []byte) { got = string(url) })
		if got != want {
			t.Errorf("%s was told %q, want %q", software, got, want)
		}
	}
}

func TestMetricsFollowWhatClientsDo(t *testing.T) {
	ctx, node := t.Context(), splavtest.Start(t)
	client := must(kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.DefaultProduceTopic("t"), kgo.TransactionalID("x")))(t)
	defer client.Close()
	admin := kadm.NewClient(client)
	must(admin.CreateTopic(ctx, 1, 1, nil, "t"))(t)
	must(0, client.BeginTransaction())(t)
	for _, age := range []time.Duration{3 * time.Hour, 2 * time.Hour, time.Hour} {
		must(client.ProduceSync(ctx, &kgo.Record{Timestamp: time.Now().Add(-age)}).First())(t)
	}
	must(0, client.EndTransaction(ctx, kgo.TryCommit))(t)
	for group, at := range map[string]int64{"behind": 1, "at the \"marker\"\xff": 3} {
		var offsets kadm.Offsets
		offsets.AddOffset("t", 0, at, -1)
		must(0, admin.CommitAllOffsets(ctx, group, offsets))(t)
	}
	reader := must(kgo.NewClient(kgo.SeedBrokers(node.Address()), kgo.ConsumeTopics("t"), kgo.ConsumerGroup("live"), kgo.FetchIsolationLevel(kgo.ReadCommitted())))(t)
	defer reader.Close()
	must(0, reader.PollFetches(ctx).Err())(t)
	stray := kmsg.NewPtrFetchRequest()
	stray.Topics = []kmsg.FetchRequestTopic{{Topic: "none", TopicID: [16]byte{1}, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	must(stray.RequestWith(ctx, client.SeedBrokers()[0]))(t)
	httpGet(t, node.HTTPURL()+"/debug/pprof/nothing")

	must(0, node.Queues().Create(ctx, queue.Spec{Name: "q", Partitions: 1}))(t)
	must(node.Queues().Send(ctx, "q", []queue.NewJob{{Value: []byte("a")}, {Value: []byte("b")}, {Value: []byte("c")}}))(t)
	must(node.Queues().Receive(ctx, "q", 1, 20*time.Second))(t)

	_, page := httpGet(t, node.HTTPURL()+"/metrics")
	const many = 1e15
	for series, want := range map[string][2]float64{
		`splav_produced_records_total`:                                  {3, 3},
		`splav_fetched_bytes_total`:                                     {1, many},
		`splav_request_duration_seconds_count{api="Produce"}`:           {3, 3},
		`splav_fsync_duration_seconds_count{scope="single"}`:            {3, many},
		`splav_topic_end_offsets{topic="t"}`:                            {4, 4},
		`splav_partitions_led`:                                          {4, 5},
		`splav_queue_jobs{queue="q",state="ready"}`:                     {2, 2},
		`splav_queue_jobs{queue="q",state="running"}`:                   {1, 1},
		`splav_partitions_offline`:                                      {0, 0},
		`splav_ready`:                                                   {1, 1},
		`splav_rebalances_total{cause="joined"}`:                        {1, 1},
		`splav_group_members{group="live"}`:                             {1, 1},
		`splav_group_lag_records{group="behind",topic="t"}`:             {3, 3},
		`splav_group_lag_seconds{group="behind",topic="t"}`:             {7200, 7500},
		`splav_group_lag_seconds{group="at the \"marker\"�",topic="t"}`: {0, 0},
	} {
		match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(page)
		if match == nil {
			t.Errorf("there is no %s", series)
		} else if got := must(strconv.ParseFloat(match[1], 64))(t); got < want[0] || got > want[1] {
			t.Errorf("%s is %v, want %v to %v", series, got, want[0], want[1])
		}
	}
	for _, m := range console.Metrics {
		if !strings.Contains(page, "# TYPE "+m.Name+" "+string(m.Kind)) {
			t.Errorf("%s is declared and not served", m.Name)
		}
	}
}
