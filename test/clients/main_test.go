// Package clients tests splav with stock Kafka clients and with Kafka's own
// tools. Each client keeps its defaults, but for starting a new group at the
// earliest offset.
//
//	./install-clients
//	go test ./clients          # everything
//	go test ./clients -short   # the Go clients and kcat
//	go test ./clients -kafka   # against Apache Kafka, to check the tests
package clients

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"splav/test/target"
)

// patience bounds a whole test. Only a failing one uses it up.
const patience = 4 * time.Minute

var shared = target.Shared{Nodes: 3, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}}

func TestMain(m *testing.M) {
	// Clients spend most of their time waiting for heartbeats and long polls.
	_ = flag.Set("test.parallel", "4")
	os.Exit(target.Run(m, &shared))
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short runs only the Go clients and kcat")
	}
}
