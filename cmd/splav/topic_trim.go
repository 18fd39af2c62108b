package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"splav/admin"
)

type trimPlan struct {
	Topic      string          `json:"topic"`
	Before     string          `json:"before"`
	Deleted    int64           `json:"deleted"`
	Kept       int64           `json:"kept"`
	Partitions []trimPartition `json:"partitions"`
	Executed   bool            `json:"executed"`
}

type trimPartition struct {
	Partition int32 `json:"partition"`
	Start     int64 `json:"start_offset"`
	NewStart  int64 `json:"new_start_offset"`
	End       int64 `json:"end_offset"`
}

func (t trimPlan) print(p *page) {
	p.row("PARTITION", "START", "NEW-START", "END", "DELETED")
	for _, d := range t.Partitions {
		p.row(number(d.Partition), number(d.Start), number(d.NewStart), number(d.End), number(d.NewStart-d.Start))
	}
	p.line("")
	what := fmt.Sprintf("%s of topic %s before %s, leaving %d.", count(t.Deleted, "record"), t.Topic, t.Before, t.Kept)
	p.deletion(what, t.Executed)
}

func newTopicTrimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trim NAME --before POSITION", Short: "Delete a topic's oldest records", Args: arguments(1, 1),
		Long: `Delete a topic's oldest records, whether groups have read them or not. They cannot be
read from then on; disk space comes back as whole segments fall before the start.`,
		Example: `  splav topic trim orders --before "30 days ago"
  splav topic trim orders --partition 2 --before 423 --execute`,
		ValidArgsFunction: completeNames(topicNames),
	}
	before := cmd.Flags().String("before", "", "the `position` of the first record to keep; latest deletes all")
	setVariable(cmd, "before", "")
	partitions := cmd.Flags().Int32Slice("partition", nil, "only these `partitions`")
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		if *before == "" {
			return nil, errors.New("give --before: " + admin.PositionForms)
		}
		at, err := admin.ParsePosition(*before, time.Now())
		if err != nil {
			return nil, fmt.Errorf("--before: %w", err)
		}
		plan, err := s.planTrim(ctx, args[0], at, *partitions)
		if plan.Executed = *execute; err == nil && *execute {
			err = s.trim(ctx, plan)
		}
		return plan, err
	})
}

func (s *session) planTrim(ctx context.Context, name string, at admin.Position, partitions []int32) (plan trimPlan, err error) {
	topic, err := s.Topic(ctx, name)
	if err != nil {
		return plan, err
	}
	configs, err := s.topicConfigs(ctx, name)
	if err = cmp.Or(err, admin.CheckPartitions(topic, partitions)); err != nil {
		return plan, err
	}
	if slices.ContainsFunc(configs, func(c kadm.Config) bool {
		return c.Key == "cleanup.policy" && strings.Contains(c.MaybeValue(), "compact") && !strings.Contains(c.MaybeValue(), "delete")
	}) {
		return plan, fmt.Errorf("topic %q cannot be trimmed while its cleanup.policy is compact without delete", name)
	}
	e, err := s.Extent(ctx, name)
	if err != nil {
		return plan, err
	}
	starts, err := s.Resolve(ctx, name, at, e)
	plan = trimPlan{Topic: name, Before: at.String(), Kept: e.Records()}
	for _, partition := range slices.Sorted(maps.Keys(starts.Only(partitions))) {
		plan.Partitions = append(plan.Partitions, trimPartition{partition, e.Start[partition], starts[partition], e.End[partition]})
		plan.Deleted += starts[partition] - e.Start[partition]
	}
	plan.Kept -= plan.Deleted
	return plan, err
}

func (s *session) trim(ctx context.Context, plan trimPlan) error {
	var starts kadm.Offsets
	for _, p := range plan.Partitions {
		starts.AddOffset(plan.Topic, p.Partition, p.NewStart, -1)
	}
	err := admin.Retry(ctx, func() error {
		deleted, err := s.DeleteRecords(ctx, starts)
		return cmp.Or(err, deleted.Error())
	})
	if err != nil {
		return fmt.Errorf("trimming topic %q, perhaps after some partitions: %w", plan.Topic, err)
	}
	return nil
}
