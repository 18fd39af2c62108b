package splavtest_test

import (
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"splav/splavtest"
)

func connect(t testing.TB, address string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestABrokerServesAGroupAndLeavesNothingBehind(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("GOTMPDIR", temporary)
	var addresses []string
	use := func(t *testing.T) {
		broker := splavtest.Start(t, "num.partitions=2")
		addresses = append(addresses, broker.Address(), strings.TrimPrefix(broker.HTTPURL(), "http://"))
		client := connect(t, broker.Address(), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("hello")}).FirstErr(); err != nil {
			t.Fatal(err)
		}
		if got := client.PollFetches(t.Context()).Records(); len(got) != 1 || string(got[0].Value) != "hello" {
			t.Errorf("read %v", got)
		}
		// The node has to close this connection, which stays open.
		response, err := http.Get(broker.HTTPURL() + "/readyz")
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response, err)
		}
		response.Body.Close()
	}
	t.Run("first", use) // the runtime keeps the descriptors of its poller
	goleak.VerifyNone(t)
	before, _ := os.ReadDir("/dev/fd")
	t.Run("second", use)
	goleak.VerifyNone(t)

	if after, _ := os.ReadDir("/dev/fd"); len(after) > len(before) {
		t.Errorf("%d descriptors are open, and were %d", len(after), len(before))
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("files are left: %v, %v", left, err)
	}
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatalf("the port is still taken: %v", err)
		}
		listener.Close()
	}
}

// BenchmarkStart reports the time until a client has its first answer, and until
// its first record is acknowledged in a new topic.
func BenchmarkStart(b *testing.B) {
	var answered, stored time.Duration
	for b.Loop() {
		start := time.Now()
		broker := splavtest.Start(b)
		client := connect(b, broker.Address(), kgo.ProducerLinger(0))
		if err := client.Ping(b.Context()); err != nil {
			b.Fatal(err)
		}
		answered += time.Since(start)
		if err := client.ProduceSync(b.Context(), &kgo.Record{Topic: "t"}).FirstErr(); err != nil {
			b.Fatal(err)
		}
		stored += time.Since(start)
		client.Close()
		if err := broker.Close(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(answered.Seconds()*1000/float64(b.N), "ms-to-answer")
	b.ReportMetric(stored.Seconds()*1000/float64(b.N), "ms-to-first-record")
}
