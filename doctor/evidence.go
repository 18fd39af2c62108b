package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"splav/admin"
	"splav/broker"
	"splav/group/lag"
	"splav/observe"
	"splav/settings"
)

// MaxFindings bounds a Report.
const MaxFindings = 200

// Evidence is what one caller may see of a cluster.
type Evidence struct {
	Now time.Time
	// Window is how long a condition must last.
	Window      time.Duration
	ClusterSize int

	Nodes        []Node
	Topics       map[string]*Topic
	Groups       []*Group
	Queues       []*Queue
	Transactions []observe.Transaction
	Rereads      []broker.Reread
	Unchecked    []string
}

// Node lacks its figures if it did not answer.
type Node struct {
	ID        int32
	Reachable bool
	*observe.Node
}

// Topic has its partitions in order.
type Topic struct {
	Name       string
	Internal   bool
	Config     settings.Topic
	Partitions []Partition
}

// Partition has Leader -1 if it is offline, and then a zero Log.
type Partition struct {
	Leader           int32
	Replicas, InSync []int32
	Log              observe.Partition
}

// Group has a lag for each of its Offsets, and the lag that each would have now
// if it had not Moved.
type Group struct {
	observe.Group
	Lags, EarlierLags []lag.Partition
	// Described is set if NeedsMembers asks for it. Hidden says that the caller may not see all that they own.
	Described []admin.Member
	Hidden    bool
	Err       error
}

// Queue has the reasons of its oldest dead letters, if the caller may read them.
type Queue struct {
	Name    string
	Dead    int64
	Reasons []string
	Err     error
}

// Examine applies every rule.
func Examine(e *Evidence) Report {
	report := Report{Time: e.Now.UTC(), Findings: []Finding{}, Unchecked: append([]string{}, e.Unchecked...)}
	var found []*Finding
	for _, node := range e.Nodes {
		found = append(found, nodeDown(node), e.slowDisk(node), e.diskFilling(node))
	}
	topics := slices.SortedFunc(maps.Values(e.Topics), func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	found = append(found, offline(topics), underReplicated(topics), e.noRedundancy(topics))
	for _, g := range e.Groups {
		found = append(found, e.rebalanceLoop(g), e.reprocessing(g), e.lagToRetention(g), e.stuck(g), idleMembers(g))
		if g.Err != nil {
			report.Unchecked = append(report.Unchecked, fmt.Sprintf("The members of group %s: %v.", quote(g.ID), g.Err))
		}
	}
	for _, topic := range topics {
		found = append(found, e.hotPartition(topic))
	}
	for _, transaction := range e.Transactions {
		found = append(found, e.longTransaction(transaction))
	}
	for _, q := range e.Queues {
		found = append(found, deadLetters(q))
		if q.Err != nil {
			report.Unchecked = append(report.Unchecked, fmt.Sprintf("The dead letters of queue %s: %v.", q.Name, q.Err))
		}
	}
	report.Unchecked = firstFew(report.Unchecked)
	report.Add(found...)
	return report
}

// Add skips those that are nil.
func (r *Report) Add(findings ...*Finding) {
	for _, f := range findings {
		if f != nil {
			f.Evidence = firstFew(f.Evidence)
			r.Findings = append(r.Findings, *f)
		}
	}
	rank := map[Severity]int{Critical: 0, Warning: 1}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(rank[a.Severity], rank[b.Severity]) })
	if over := len(r.Findings) - MaxFindings; over > 0 {
		r.Findings, r.Omitted = r.Findings[:MaxFindings], r.Omitted+over
	}
}
