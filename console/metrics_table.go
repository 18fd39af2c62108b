package console

import "github.com/prometheus/client_golang/prometheus"

// A Metric is one family of series at /metrics.
type Metric struct {
	Name   string
	Kind   Kind
	Labels []string
	Help   string
}

// Kind is a metric's type, as Prometheus spells it.
type Kind string

// The kinds of Metric.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Histogram Kind = "histogram"
)

// Metrics is the one list of splav's metrics. A series that is not declared here
// cannot be exported, and docs/monitoring.md is made from it.
var Metrics = []Metric{
	{"splav_request_duration_seconds", Histogram, []string{"api"},
		"Kafka requests, from their first bytes until the reply is ready. Fetch, ShareFetch and JoinGroup include their waits."},
	{"splav_request_errors_total", Counter, []string{"api", "error"},
		"Partitions refused in replies to Produce and Fetch, by Kafka's error. CONNECTION_CLOSED is a request answered by closing."},
	{"splav_connections", Gauge, nil, "Kafka clients that are connected."},
	{"splav_produced_records_total", Counter, nil, "Records in valid batches of Produce requests, retries included."},
	{"splav_produced_bytes_total", Counter, nil, "Bytes of those batches."},
	{"splav_fetched_bytes_total", Counter, nil, "Bytes of record batches in replies to Fetch."},
	{"splav_http_request_duration_seconds", Histogram, []string{"route"}, "HTTP requests, long polls included."},
	{"splav_http_errors_total", Counter, []string{"route", "status"}, "HTTP requests that were refused or failed."},

	{"splav_fsync_duration_seconds", Histogram, []string{"scope"},
		"Syncs. The scope is single for one file, as an acknowledgement waits for, and bulk for a checkpoint's segments."},
	{"splav_disk_size_bytes", Gauge, nil, "Size of the volume that holds the data directory."},
	{"splav_disk_free_bytes", Gauge, nil, "Room left on that volume."},
	{"splav_log_bytes", Gauge, nil, "Bytes in the logs of all replicas on this node."},

	{"splav_ready", Gauge, nil, "1 if /readyz passes, and otherwise 0."},
	{"splav_nodes", Gauge, nil, "Nodes of the cluster, up or down."},
	{"splav_nodes_reachable", Gauge, nil, "Nodes that this one can reach, itself included."},
	{"splav_metadata_has_leader", Gauge, nil, "1 if the metadata has a leader, as changes to topics and users need."},
	{"splav_elections_total", Counter, nil,
		"Raft terms that shards and the metadata have advanced since this node was first scraped. Every node sees the whole cluster's."},
	{"splav_partitions", Gauge, nil, "Partitions in the cluster."},
	{"splav_partitions_offline", Gauge, nil, "Partitions in the cluster whose leader, if any, this node cannot reach."},
	{"splav_partitions_led", Gauge, nil, "Partitions that this node leads."},
	{"splav_partitions_under_replicated", Gauge, nil, "Partitions led here with a replica out of sync."},
	{"splav_partitions_under_min_isr", Gauge, nil, "Partitions led here that refuse acks=all, for too few replicas in sync."},

	{"splav_topic_log_bytes", Gauge, []string{"topic"}, "Bytes of the topic's replicas on this node."},
	{"splav_topic_end_offsets", Gauge, []string{"topic"},
		"Sum of the end offsets of the partitions led here. Summed over nodes, it grows with the topic's records."},

	{"splav_groups", Gauge, []string{"type", "state"}, "Groups that this node coordinates."},
	{"splav_rebalances_total", Counter, []string{"cause"}, "Rebalances that began on this node."},
	{"splav_group_members", Gauge, []string{"group"}, "Members of a consumer group that this node coordinates."},
	{"splav_group_lag_records", Gauge, []string{"group", "topic"}, "Offsets after the committed ones, summed over partitions."},
	{"splav_group_lag_seconds", Gauge, []string{"group", "topic"}, "Age of the oldest batch after a committed offset."},

	{"splav_queue_jobs", Gauge, []string{"queue", "state"},
		"Jobs that are ready, delayed, running or dead, in a queue whose first partition this node leads."},
	{"splav_queue_oldest_job_seconds", Gauge, []string{"queue"}, "Age of the oldest job that is not settled, delayed ones included."},

	{"splav_metrics_omitted", Gauge, []string{"subject"}, "Topics, groups, lags or queues left out of this scrape by the limit on series."},
}

// descriptions are Metrics by name. Asking for another name is our bug.
type descriptions map[string]Metric

func describeMetrics() descriptions {
	byName := make(descriptions, len(Metrics))
	for _, m := range Metrics {
		byName[m.Name] = m
	}
	return byName
}

func (d descriptions) get(name string) Metric {
	m, declared := d[name]
	if !declared {
		panic("console: undeclared metric " + name)
	}
	return m
}

// durationBuckets run from a fast disk's sync to a long poll.
var durationBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

func (d descriptions) histogram(name string) *prometheus.HistogramVec {
	m := d.get(name)
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: m.Name, Help: m.Help, Buckets: durationBuckets}, m.Labels)
}

func (d descriptions) counter(name string) *prometheus.CounterVec {
	m := d.get(name)
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: m.Name, Help: m.Help}, m.Labels)
}
