package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"splav/admin"
	"splav/cluster"
)

type alteredTopic struct {
	Topic    string           `json:"topic"`
	Moves    []movedPartition `json:"moves"`
	Executed bool             `json:"executed"`
	replicas int
}

type movedPartition struct {
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

func (a alteredTopic) print(p *page) {
	if len(a.Moves) == 0 {
		p.line(fmt.Sprintf("Every partition of %s has %s.", a.Topic, count(a.replicas, "replica")))
		return
	}
	p.row("PARTITION", "FROM", "TO")
	for _, move := range a.Moves {
		p.row(number(move.Partition), numbers(move.From), numbers(move.To))
	}
	p.line("")
	if a.replicas == 2 {
		p.line("A majority of 2 replicas survives no failure.")
	}
	if a.Executed {
		p.line(fmt.Sprintf("The cluster is moving %s. `splav topic describe %s` shows the new replicas once they serve.", count(len(a.Moves), "partition"), a.Topic))
	} else {
		p.line(executeHint)
	}
}

func newTopicAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "alter NAME --replicas N", Short: "Change how many replicas a topic has", Args: arguments(1, 1),
		Long: `Change how many replicas a topic has. Each partition keeps its preferred leader, and is
copied to its new replicas while it serves. The cluster does that by itself, at the rate
of follower.replication.throttled.rate. Asking for the old number calls the moves off.`,
		Example:           "  splav topic alter orders --replicas 3 --execute",
		ValidArgsFunction: completeNames(topicNames),
	}
	replicas := cmd.Flags().IntP("replicas", "r", 0, "copies of each partition afterwards")
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		topic, err := s.Topic(ctx, args[0])
		if err != nil {
			return nil, err
		}
		brokers, err := s.ListBrokers(ctx)
		if err != nil {
			return nil, err
		}
		if *replicas < 1 || *replicas > len(brokers) {
			return nil, fmt.Errorf("give --replicas from 1 to %d, the number of nodes that are up", len(brokers))
		}
		plan, request, ring := alteredTopic{topic.Topic, []movedPartition{}, *execute, *replicas}, kadm.AlterPartitionAssignmentsReq{}, ringOf(brokers)
		for _, p := range topic.Partitions.Sorted() {
			to := p.Replicas
			if len(to) > *replicas { // the nodes that are down go first
				to = slices.DeleteFunc(slices.Clone(to), func(node int32) bool { return slices.Contains(p.OfflineReplicas, node) })
			}
			to = ring.Fill(to, *replicas)
			if request.Assign(topic.Topic, p.Partition, to); !slices.Equal(to, p.Replicas) {
				plan.Moves = append(plan.Moves, movedPartition{p.Partition, p.Replicas, to})
			}
		}
		if !*execute {
			return plan, nil
		}
		replies, err := s.AlterPartitionAssignments(ctx, request)
		for _, reply := range replies.Sorted() {
			if reply.Err != nil {
				return nil, errors.Join(err, fmt.Errorf("partition %d: %w", reply.Partition, admin.Refusal(reply.Err, reply.ErrMessage)))
			}
		}
		return plan, err
	})
}

func ringOf(brokers kadm.BrokerDetails) cluster.Ring {
	nodes := make([]cluster.Node, len(brokers))
	for i, broker := range brokers {
		if nodes[i].ID = broker.NodeID; broker.Rack != nil {
			nodes[i].Rack = *broker.Rack
		}
	}
	return cluster.NewRing(nodes)
}
