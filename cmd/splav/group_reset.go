package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"splav/admin"
)

type resetPlan struct{ admin.ResetPlan }

func (r resetPlan) print(p *page) {
	p.row("TOPIC", "PARTITION", "CURRENT", "NEW", "REPLAYED", "SKIPPED")
	for _, d := range r.Partitions {
		p.row(d.Topic, number(d.Partition), optional(d.Current), number(d.New), number(d.Replayed), number(d.Skipped))
	}
	p.line("")
	moved, will := "Would move", "would"
	if r.Executed {
		moved, will = "Moved", "will"
	}
	group := "group"
	if r.NewGroup {
		group = "the new group"
	}
	p.line(fmt.Sprintf("%s %s %s %s: %s %s be replayed and %d skipped, leaving %d to read.",
		moved, group, r.Group, r.To, count(r.Replayed, "record"), will, r.Skipped, r.Lag))
	if r.Warning != "" {
		p.line(r.Warning)
	}
	if !r.Executed {
		p.line(executeHint)
	}
}

type resetFlags struct {
	topics     []string
	partitions []int32
	to         string
	shift      int64
	execute    *bool
}

func newGroupResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset GROUP", Short: "Move a group's offsets, to replay or skip records", Args: arguments(1, 1),
		Long: `Move a group's offsets, to replay or skip records. The group must have no members.
An offset or a shift applies to each partition, and stops at its start or end. A time
without a zone is local. Counts are of offsets, so a compacted topic may have fewer records.`,
		Example: `  splav group reset billing --topic orders --to "2h ago"
  splav group reset billing --topic orders --to earliest --execute
  splav group reset billing --topic orders --partition 2 --shift-by -423 --execute`,
		ValidArgsFunction: completeNames(groupNames),
	}
	var f resetFlags
	cmd.Flags().StringSliceVarP(&f.topics, "topic", "t", nil, "the `topics` to move in (default: all in which the group has offsets)")
	cmd.Flags().Int32SliceVar(&f.partitions, "partition", nil, "only these `partitions`")
	cmd.Flags().StringVar(&f.to, "to", "", "the new `position`: "+admin.PositionForms)
	cmd.Flags().Int64Var(&f.shift, "shift-by", 0, "move each committed offset by this much; negative replays")
	f.execute = addExecuteFlag(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if (f.to != "") == cmd.Flags().Changed("shift-by") {
			return errors.New("give either --to or --shift-by")
		}
		return nil
	}
	return reporting(cmd, f.reset)
}

func (f *resetFlags) reset(ctx context.Context, s *session, args []string) (report, error) {
	reset := admin.Reset{Group: args[0], Topics: f.topics, Partitions: f.partitions, Shift: f.shift}
	if f.to != "" {
		to, err := admin.ParsePosition(f.to, time.Now())
		if err != nil {
			return nil, fmt.Errorf("--to %w", err)
		}
		reset.To = &to
	}
	plan, err := s.PlanReset(ctx, reset)
	if err = cmp.Or(plan.CheckIdle(), err); err == nil && *f.execute {
		err = s.ExecuteReset(ctx, &plan)
	}
	return resetPlan{plan}, err
}
