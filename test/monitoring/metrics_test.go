// Package monitoring scrapes a cluster of real processes while things go wrong.
package monitoring

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/bench/launch"
	"splav/test/target"
)

func TestMain(m *testing.M) { os.Exit(target.Run(m)) }

// sum adds one series up over the running nodes.
func sum(cluster *launch.Cluster, series string) (total float64, err error) {
	for _, node := range cluster.Nodes() {
		if !node.Running() {
			continue
		}
		response, err := http.Get(node.HTTPURL() + "/metrics")
		if err != nil {
			return 0, err
		}
		page, err := io.ReadAll(response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return 0, fmt.Errorf("node %d: %s: %w", node.ID(), response.Status, err)
		}
		for line := range strings.Lines(string(page)) {
			if text, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
				value, err := strconv.ParseFloat(text, 64)
				if err != nil {
					return 0, err
				}
				total += value
			}
		}
	}
	return total, nil
}

func TestMetricsFollowTheLossOfNodes(t *testing.T) {
	if target.IsKafka() {
		t.Skip("these are splav's metrics")
	}
	cluster := target.Start(t, 3, map[string]string{"offsets.topic.num.partitions": "1"})
	await := func(series string, least, most float64) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			if got, err := sum(cluster, series); err == nil && got >= least && got <= most {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s is %v (%v), want %v to %v", series, got, err, least, most)
			}
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	if _, err := admin.CreateTopic(t.Context(), 6, 3, map[string]*string{"min.insync.replicas": new("3")}, "t"); err != nil {
		t.Fatal(err)
	}
	var offsets kadm.Offsets
	for partition := range int32(6) {
		offsets.AddOffset("t", partition, 1, -1)
		for range 3 {
			if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: partition}).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := admin.CommitAllOffsets(t.Context(), "g", offsets); err != nil {
		t.Fatal(err)
	}
	const lag = `splav_group_lag_records{group="g",topic="t"}`
	await(lag, 12, 12)
	await("splav_partitions_under_replicated", 0, 0)

	cluster.Node(1).Kill()
	await("splav_partitions_under_replicated", 7, 7)
	await("splav_partitions_under_min_isr", 6, 6)
	await("splav_elections_total", 2, 1000)
	await(lag, 12, 12)

	cluster.Node(2).Kill()
	await("splav_partitions_offline", 7, 7)
	await("splav_metadata_has_leader", 0, 0)
	await("splav_nodes_reachable", 1, 1)
}
