package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"splav/auth"
	"splav/doctor"
	"splav/observe"
	"splav/queue"
)

const (
	maxExaminations = 2
	// lettersSampled is how many of a queue's dead letters are read for their reasons.
	lettersSampled = 1000
	// detailTimeout bounds asking after groups and queues, some of which may have no leader.
	detailTimeout = 15 * time.Second
)

// examine gathers only what the caller may see, so no finding can tell more.
func (s *Server) examine(ctx context.Context, call *Call, k kafka, _ None) (doctor.Report, error) {
	endTurn, err := takeTurn(ctx, s.examining)
	if err != nil {
		return doctor.Report{}, err
	}
	defer endTurn()
	reports := s.Observer.Ask(ctx, observe.Question{Everything: true})
	e := doctor.Evidence{Now: time.Now(), Window: s.Observer.Window, ClusterSize: s.Cluster.Size()}
	s.gatherNodes(call, reports, &e)
	s.gatherTopics(call, reports, &e)

	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(queuesAtOnce)
	s.gatherGroups(ctx, visibleGroups(call, reports), &e)
	for _, g := range e.Groups {
		if e.NeedsMembers(g) {
			asking.Go(func() error {
				described, err := k.Group(ctx, g.ID)
				for i := range described.Members {
					for topic := range described.Members[i].Assigned {
						if !call.Allows(kmsg.ACLOperationDescribe, ofTopic, topic) {
							g.Hidden = true
							delete(described.Members[i].Assigned, topic)
						}
					}
				}
				g.Described, g.Err = described.Members, err
				return nil
			})
		}
	}
	for _, info := range s.Queues.List() {
		if call.Allows(kmsg.ACLOperationDescribe, ofTopic, info.Name) && call.Allows(kmsg.ACLOperationDescribe, ofGroup, info.Name) {
			q := &doctor.Queue{Name: info.Name}
			e.Queues = append(e.Queues, q)
			asking.Go(func() error {
				q.Err = s.gatherDeadLetters(ctx, call, info, q)
				return nil
			})
		}
	}
	_ = asking.Wait() // each error is with its group or queue
	return doctor.Examine(&e), nil
}

func (s *Server) gatherNodes(call *Call, reports []observe.Report, e *doctor.Evidence) {
	seesNodes := call.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, auth.ClusterName)
	if !seesNodes {
		e.Unchecked = append(e.Unchecked, fmt.Sprintf("Nodes and disks: %s lacks Describe on the cluster.", call.Caller.Principal))
	}
	for _, report := range reports {
		if report.Problem != "" {
			e.Unchecked = append(e.Unchecked, fmt.Sprintf("The disk, groups or transactions of node %d: %s.", report.ID, report.Problem))
		}
		if seesNodes {
			e.Nodes = append(e.Nodes, doctor.Node{ID: report.ID, Reachable: s.Host.Reachable(report.ID), Node: report.Node})
		}
		e.Rereads = append(e.Rereads, report.Rereads...) // they count only for a group's visible partitions
		for _, t := range report.Transactions {
			if call.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTransactionalId, t.ID) {
				t.Topics = slices.DeleteFunc(t.Topics, func(topic string) bool { return !call.Allows(kmsg.ACLOperationDescribe, ofTopic, topic) })
				e.Transactions = append(e.Transactions, t)
			}
		}
	}
}

func (s *Server) gatherTopics(call *Call, reports []observe.Report, e *doctor.Evidence) {
	led := ledPartitions(reports)
	e.Topics = map[string]*doctor.Topic{}
	for _, topic := range s.Cluster.Image().Topics() {
		if !call.Allows(kmsg.ACLOperationDescribe, ofTopic, topic.Name) {
			continue
		}
		t := &doctor.Topic{Name: topic.Name, Internal: topic.Internal}
		t.Config, _ = s.Cluster.Settings().Topic(topic.Configs) // they were checked when they were set
		for index, p := range topic.Partitions {
			l := s.Cluster.Leadership(p)
			t.Partitions = append(t.Partitions, doctor.Partition{Leader: l.Leader, Replicas: p.Replicas, InSync: l.InSync, Log: led[place{topic.Name, int32(index)}]})
		}
		e.Topics[topic.Name] = t
	}
}

func (s *Server) gatherGroups(ctx context.Context, groups []seenGroup, e *doctor.Evidence) {
	hasMoved := func(g seenGroup) bool {
		return slices.ContainsFunc(g.Offsets, func(c observe.Commit) bool { return c.Moved.By != 0 })
	}
	moved := slices.DeleteFunc(slices.Clone(groups), func(g seenGroup) bool { return !hasMoved(g) })
	earlier := measure(ctx, s.Lag.Measure, moved, true)
	for i, lags := range measure(ctx, s.Lag.Measure, groups, false) {
		g := &doctor.Group{Group: groups[i].Group, Lags: lags, EarlierLags: lags}
		if hasMoved(groups[i]) {
			g.EarlierLags, earlier = earlier[0], earlier[1:]
		}
		e.Groups = append(e.Groups, g)
	}
}

func (s *Server) gatherDeadLetters(ctx context.Context, call *Call, info queue.Info, q *doctor.Queue) error {
	stats, err := s.Queues.Stats(ctx, info.Name)
	refusal := cmp.Or(call.Require(kmsg.ACLOperationRead, ofTopic, info.Name), call.Require(kmsg.ACLOperationRead, ofGroup, info.Name),
		call.Require(kmsg.ACLOperationRead, ofTopic, info.DeadLetterTopic))
	if q.Dead = stats.Dead; err != nil || q.Dead == 0 || refusal != nil {
		return err
	}
	for from := (queue.JobID{}); len(q.Reasons) < lettersSampled; {
		letters, err := s.Queues.DeadLetters(ctx, info.Name, from, lettersSampled-len(q.Reasons))
		if err != nil || len(letters) == 0 {
			return err
		}
		for _, letter := range letters {
			q.Reasons, from = append(q.Reasons, letter.Reason), letter.ID
		}
		from.Offset++
	}
	return nil
}
