package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/admin"
)

type electionPlan struct {
	Moves    []leaderMove `json:"moves"`
	Executed bool         `json:"executed"`
}

type leaderMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int32 `json:"from"`
	To        int32  `json:"to"`
}

func (e electionPlan) print(p *page) {
	if len(e.Moves) == 0 {
		p.line("Every partition has its preferred leader.")
		return
	}
	p.row("TOPIC", "PARTITION", "FROM", "TO")
	for _, m := range e.Moves {
		p.row(m.Topic, number(m.Partition), optional(m.From), number(m.To))
	}
	p.line("")
	if e.Executed {
		p.line(fmt.Sprintf("Moved the leadership of %s.", count(len(e.Moves), "partition")))
	} else {
		p.line(executeHint)
	}
}

func newClusterElectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "elect", Short: "Give every partition to its preferred leader now", Args: arguments(0, 0),
		Long: `Give every partition to its preferred leader now: the first of its replicas. The cluster
does this by itself once that node has been in sync for 2 s.`,
		Example: "  splav cluster elect --execute",
	}
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		topics, err := s.ListTopicsWithInternal(ctx)
		if err != nil {
			return nil, err
		}
		plan := planElection(topics)
		if plan.Executed = *execute; *execute && len(plan.Moves) > 0 {
			err = s.elect(ctx, plan.Moves)
		}
		return plan, err
	})
}

func planElection(topics kadm.TopicDetails) electionPlan {
	plan := electionPlan{Moves: []leaderMove{}}
	for _, topic := range topics.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			if len(p.Replicas) > 0 && p.Leader != p.Replicas[0] {
				plan.Moves = append(plan.Moves, leaderMove{p.Topic, p.Partition, known(p.Leader), p.Replicas[0]})
			}
		}
	}
	return plan
}

func (s *session) elect(ctx context.Context, moves []leaderMove) error {
	var partitions kadm.TopicsSet
	for _, m := range moves {
		partitions.Add(m.Topic, m.Partition)
	}
	results, err := s.ElectLeaders(ctx, kadm.ElectPreferredReplica, partitions)
	if err != nil {
		return err
	}
	failed := 0
	for _, m := range moves {
		if r := results[m.Topic][m.Partition]; r.Err != nil && !errors.Is(r.Err, kerr.ElectionNotNeeded) {
			failed, err = failed+1, fmt.Errorf("%s-%d: %w", m.Topic, m.Partition, admin.Refusal(r.Err, r.ErrMessage))
		}
	}
	if err != nil {
		return fmt.Errorf("%d of %s did not move, such as %w", failed, count(len(moves), "partition"), err)
	}
	return nil
}
