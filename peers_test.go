package splav_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav"
)

func TestOnlyANodeWithTheClusterSecretJoins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, secret := simulate(t), writeFile(t, strings.Repeat("a", 32))
		configure := func(i int, secretFile string) splav.Config {
			config := s.config(i)
			config.Peers, config.PeerListen, config.ClusterSecretFile = nil, fmt.Sprintf("node%d:9192", i), secretFile
			if i > 0 {
				config.Join = fmt.Sprintf("node%d:9192", i-1)
			}
			return config
		}
		first := start(t, configure(0, secret))
		for name, wrong := range map[string]string{"another secret": writeFile(t, strings.Repeat("b", 32)), "no secret": ""} {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			node, err := splav.Start(ctx, configure(1, wrong))
			if cancel(); err == nil {
				stop(t, node)
			}
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("with %s: got %v", name, err)
			}
		}
		client := s.client()
		admin := kadm.NewClient(client)
		if _, err := admin.CreateTopic(t.Context(), 1, 2, nil, "t"); !errors.Is(err, kerr.InvalidReplicationFactor) {
			t.Fatalf("a topic with two replicas, before any node has joined: got %v", err)
		}

		for i := 1; i < len(s.nodes); i++ {
			if node := start(t, configure(i, secret)); node.ClusterID() != first.ClusterID() {
				t.Fatalf("node %d is in another cluster", i)
			}
		}
		must(admin.CreateTopic(t.Context(), 1, 3, map[string]*string{"min.insync.replicas": new("3")}, "t"))(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(0, client.ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr())(t)
	})
}
