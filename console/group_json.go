package console

import "splav/group/rebalance"

// GroupsPath is where groups are served.
const GroupsPath = APIPrefix + "groups"

// GroupList is a page of groups. Total counts all that match.
type GroupList struct {
	Total  int            `json:"total"`
	Groups []GroupSummary `json:"groups"`
	// Silent are the nodes that did not answer, whose groups may be missing.
	Silent []int32 `json:"silent,omitempty"`
}

// GroupSummary is a group in sum. Its Type is classic, consumer or share.
type GroupSummary struct {
	Group       string   `json:"group"`
	Type        string   `json:"type"`
	State       string   `json:"state"`
	Coordinator int32    `json:"coordinator"`
	MemberCount int      `json:"member_count"`
	Topics      []string `json:"topics"`
	// Lag sums the partitions with a committed offset, and LagSeconds is their worst.
	// Both are null if one is unknown. A share group has only Lag, and not in a list.
	Lag        *int64   `json:"lag"`
	LagSeconds *float64 `json:"lag_seconds"`
}

// GroupDetail is a group with its members and a page of its partitions.
type GroupDetail struct {
	GroupSummary
	Assignor   string           `json:"assignor"`
	Members    []GroupMember    `json:"members"`
	Partitions int              `json:"partitions"`
	Page       []GroupPartition `json:"page"`
	// Rebalances are the latest, oldest first.
	Rebalances []rebalance.Event `json:"rebalances"`
}

// GroupMember has its partitions by topic.
type GroupMember struct {
	ID         string             `json:"id"`
	Client     string             `json:"client"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment"`
}

// GroupPartition is one that is assigned or has a committed offset. What is unknown is null.
type GroupPartition struct {
	Topic      string   `json:"topic"`
	Partition  int32    `json:"partition"`
	Member     string   `json:"member,omitempty"`
	Committed  *int64   `json:"committed"`
	End        *int64   `json:"end"`
	Lag        *int64   `json:"lag"`
	LagSeconds *float64 `json:"lag_seconds"`
}

// ReplayRequest asks what moving a group would mean, and with Execute moves it.
type ReplayRequest struct {
	// To is earliest, latest, an offset or a time such as "2h ago" or 2026-03-14T09:30:00Z.
	To string `json:"to"`
	// Topics default to all in which the group has offsets.
	Topics     []string `json:"topics,omitempty"`
	Partitions []int32  `json:"partitions,omitempty"`
	Execute    bool     `json:"execute,omitempty"`
}
