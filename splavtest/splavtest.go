// Package splavtest gives a Go test a real broker, in the test's own process:
//
//	broker := splavtest.Start(t)
//	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address()))
package splavtest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"splav"
)

const startTimeout = time.Minute

// Start runs one node on free loopback ports, for clients and for HTTP, with its
// data in a temporary directory. The node and its data go when the test ends,
// and its warnings go to the test's output. Settings are broker settings, as
// "name=value". Unlike in production, groups form without delay.
func Start(t testing.TB, settings ...string) *splav.Node {
	t.Helper()
	values := map[string]string{
		"group.initial.rebalance.delay.ms":     "0",
		"offsets.topic.num.partitions":         "1",
		"transaction.state.log.num.partitions": "1",
	}
	for _, setting := range settings {
		name, value, found := strings.Cut(setting, "=")
		if !found {
			t.Fatalf("splavtest: the setting %q is not name=value", setting)
		}
		values[name] = value
	}
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	node, err := splav.Start(ctx, splav.Config{
		NodeID: 1, DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Settings: values,
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		t.Fatalf("splavtest: %v", err)
	}
	t.Cleanup(func() {
		select {
		case err := <-node.Failed():
			t.Errorf("splavtest: the node failed: %v", err)
		default:
		}
		if err := node.Close(); err != nil {
			t.Errorf("splavtest: closing the node: %v", err)
		}
	})
	return node
}
