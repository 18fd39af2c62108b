// Package wire tests the Kafka protocol over raw sockets. The tests run against
// three splav processes, or with -kafka against Apache Kafka, the oracle:
//
//	go test ./wire
//	go test ./wire -kafka
//
// Where splav differs on purpose, the test asks [target.IsKafka] and says why.
package wire

import (
	"flag"
	"os"
	"testing"

	"splav/test/target"
)

// shared is the cluster of every test that leaves the nodes alone.
var shared = target.Shared{Nodes: 3, Settings: map[string]string{
	"group.initial.rebalance.delay.ms": "0",
	"group.min.session.timeout.ms":     "500",
	"log.retention.check.interval.ms":  "200",
}}

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores may run.
	_ = flag.Set("test.parallel", "8")
	os.Exit(target.Run(m, &shared))
}

// singleNode starts a test on a node of its own, for settings that would upset
// the other tests.
func singleNode(t *testing.T, settings map[string]string) cluster {
	t.Helper()
	t.Parallel()
	return cluster{t, target.Start(t, 1, settings).Brokers()}
}

// parallel starts a test on the shared cluster.
func parallel(t *testing.T) cluster {
	t.Helper()
	t.Parallel()
	return cluster{t, shared.Brokers(t)}
}
