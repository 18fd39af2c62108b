// Package doctor names the usual incidents. It only decides: Evidence goes in
// and findings come out. Package observe gathers, and package console serves.
package doctor

import "time"

// Kind is the sort of incident. docs/doctor.md has the rule for each.
type Kind string

// The kinds.
const (
	RebalanceLoop   Kind = "rebalance_loop"
	Reprocessing    Kind = "reprocessing"
	LagToRetention  Kind = "lag_to_retention"
	StuckPartition  Kind = "stuck_partition"
	IdleMembers     Kind = "idle_members"
	HotPartition    Kind = "hot_partition"
	NodeDown        Kind = "node_down"
	Offline         Kind = "offline_partitions"
	UnderReplicated Kind = "under_replicated"
	NoRedundancy    Kind = "no_redundancy"
	SlowDisk        Kind = "slow_disk"
	DiskFilling     Kind = "disk_filling"
	LongTransaction Kind = "long_transaction"
	Unreachable     Kind = "unreachable_address"
	DeadLetters     Kind = "dead_letters"
)

// Severity is Critical if data is being lost or refused, or soon will be.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Finding is one incident. Its texts quote what clients sent, so show them as text.
type Finding struct {
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	// What is happening, in a sentence.
	What     string   `json:"what"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix"`

	// These are set if the finding is about one of them.
	Group string `json:"group,omitempty"`
	Topic string `json:"topic,omitempty"`
	Queue string `json:"queue,omitempty"`
	Node  *int32 `json:"node,omitempty"`
}

// Report is the outcome of one examination.
type Report struct {
	Time time.Time `json:"time"`
	// Findings has the critical ones first. Omitted counts those past MaxFindings.
	Findings []Finding `json:"findings"`
	Omitted  int       `json:"omitted"`
	// Unchecked says what could not be examined, and why.
	Unchecked []string `json:"unchecked"`
}
