package console

import "time"

// The paths of the cluster as a whole.
const (
	ClusterPath  = APIPrefix + "cluster"
	FindingsPath = APIPrefix + "findings"
)

// ClusterStatus is every node, and the partitions in sum.
type ClusterStatus struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Self is the node that answered, and User is the caller.
	Self       int32  `json:"self"`
	User       string `json:"user"`
	Controller int32  `json:"controller"`
	Topics     int    `json:"topics"`
	PartitionHealth
	Nodes []NodeStatus `json:"nodes"`
}

// PartitionHealth counts partitions. One without a leader is only Offline.
type PartitionHealth struct {
	Partitions      int `json:"partitions"`
	UnderReplicated int `json:"under_replicated"`
	Offline         int `json:"offline"`
}

// NodeStatus is one node. If it is not Up, the figures from DiskBytes on are zero.
type NodeStatus struct {
	ID       int32  `json:"id"`
	Address  string `json:"address"`
	Rack     string `json:"rack,omitempty"`
	Up       bool   `json:"up"`
	Draining bool   `json:"draining"`
	Leaders  int    `json:"leaders"`
	Replicas int    `json:"replicas"`
	InSync   int    `json:"in_sync"`

	DiskBytes     int64 `json:"disk_bytes"`
	DiskFreeBytes int64 `json:"disk_free_bytes"`
	LogBytes      int64 `json:"log_bytes"`
	Connections   int   `json:"connections"`
	// These count from the node's start. Throughput is the difference of two replies.
	ProducedRecords int64 `json:"produced_records"`
	ProducedBytes   int64 `json:"produced_bytes"`
	FetchedBytes    int64 `json:"fetched_bytes"`
}
