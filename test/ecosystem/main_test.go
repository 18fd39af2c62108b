// Package ecosystem runs the tools that people use around Kafka, unmodified,
// against three nodes: Kafka Streams, Kafka Connect with Debezium, MirrorMaker 2
// and Spring Kafka.
//
//	./install-clients
//	go test ./ecosystem
package ecosystem

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench/launch"
	"splav/test/target"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = 5 * time.Minute

func TestMain(m *testing.M) { os.Exit(target.Run(m)) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// scene is one test's cluster and the programs around it.
type scene struct {
	*testing.T
	side
	cluster *launch.Cluster
	// ctx ends when a program exits unasked, so that no wait outlasts it.
	ctx  context.Context
	fail context.CancelCauseFunc
}

func newScene(t *testing.T) *scene {
	if testing.Short() || target.IsKafka() {
		t.Skip("needs splav, and more time than -short allows")
	}
	s := &scene{T: t, cluster: target.Start(t, 3, map[string]string{"group.initial.rebalance.delay.ms": "0"})}
	s.ctx, s.fail = context.WithCancelCause(t.Context())
	s.side = s.connect(s.cluster.Brokers())
	return s
}

// eventually waits until condition returns no error.
func (s *scene) eventually(what string, condition func() error) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	for err := condition(); err != nil; err = condition() {
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			s.Fatalf("waiting until %s: %v: %v", what, context.Cause(ctx), err)
		}
	}
	s.Log(time.Now().Format(time.TimeOnly), what)
}

func (s *scene) client(brokers []string, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.RecordDeliveryTimeout(patience))...))(s.T)
	s.Cleanup(client.Close)
	return client
}

func (s *scene) connect(brokers []string) side {
	client := s.client(brokers)
	return side{scene: s, brokers: brokers, producer: client, admin: kadm.NewClient(client)}
}
