package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
)

type resetPlan struct {
	Group      string           `json:"group"`
	NewGroup   bool             `json:"new_group"`
	To         string           `json:"to"`
	Replayed   int64            `json:"replayed"`
	Skipped    int64            `json:"skipped"`
	Lag        int64            `json:"lag"`
	Partitions []resetPartition `json:"partitions"`
	Warning    string           `json:"warning,omitempty"`
	Executed   bool             `json:"executed"`

	kind string
}

type resetPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Current   *int64 `json:"current_offset"`
	New       int64  `json:"new_offset"`
	Replayed  int64  `json:"replayed"`
	Skipped   int64  `json:"skipped"`
}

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

// add plans one topic's moves. A partition without a commit counts as unread.
func (r *resetPlan) add(topic string, e extent, current, targets offsets) {
	for _, partition := range slices.Sorted(maps.Keys(targets)) {
		from, to := e.clamp(partition, current[partition]), targets[partition]
		move := resetPartition{topic, partition, current.at(partition), to, max(from-to, 0), max(to-from, 0)}
		r.Partitions = append(r.Partitions, move)
		r.Replayed += move.Replayed
		r.Skipped += move.Skipped
		r.Lag += e.end[partition] - to
	}
}

// shifted moves each committed offset, as far as its partition reaches.
func shifted(current offsets, by int64, e extent) offsets {
	targets := offsets{}
	for partition, offset := range current {
		if end, exists := e.end[partition]; exists {
			targets[partition] = e.clamp(partition, offset+min(by, end-offset))
		}
	}
	return targets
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
	cmd.Flags().StringVar(&f.to, "to", "", "the new `position`: "+positionForms)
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
	plan, err := f.plan(ctx, s, args[0])
	if err != nil || !*f.execute {
		return plan, err
	}
	var commits kadm.Offsets
	for _, move := range plan.Partitions {
		commits.AddOffset(move.Topic, move.Partition, move.New, -1)
	}
	// The coordinator refuses this if a member has joined since the plan was made.
	if err := s.moveGroup(ctx, plan.Group, plan.kind, commits); err != nil {
		_, busy := s.checkIdle(ctx, plan.Group)
		return nil, errors.Join(fmt.Errorf("commit the new offsets: %w", err), busy)
	}
	plan.Executed = true
	return plan, nil
}

func (f *resetFlags) plan(ctx context.Context, s *session, group string) (plan resetPlan, err error) {
	plan = resetPlan{Group: group, To: fmt.Sprintf("by %+d", f.shift)}
	var to position
	if f.to != "" {
		if to, err = parsePosition(f.to, time.Now()); err != nil {
			return plan, fmt.Errorf("--to %w", err)
		}
		plan.To = "to " + to.String()
	}
	// A group can be given its starting point before it first runs.
	if plan.kind, err = s.checkIdle(ctx, group); plan.kind == shareKind {
		plan.Warning = "Finished jobs from the new offset on will run again, and unfinished ones before it never will."
	}
	if plan.NewGroup = errors.Is(err, errNoGroup) && f.to != "" && len(f.topics) > 0; err != nil && !plan.NewGroup {
		return plan, err
	}
	committed, _, err := s.progress(ctx, group, plan.kind)
	if err != nil {
		return plan, err
	}
	names := slices.Compact(slices.Sorted(slices.Values(f.topics)))
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(committed))
	}
	for _, name := range names {
		topic, err := s.topic(ctx, name)
		if err != nil {
			return plan, err
		}
		if err := checkPartitions(topic, f.partitions); err != nil {
			return plan, err
		}
		e, err := s.extent(ctx, name)
		if err != nil {
			return plan, err
		}
		targets := shifted(committed[name], f.shift, e)
		if f.to != "" {
			if targets, err = s.resolve(ctx, name, to, e); err != nil {
				return plan, err
			}
		}
		plan.add(name, e, committed[name], targets.only(f.partitions))
	}
	if len(plan.Partitions) == 0 {
		return plan, fmt.Errorf("group %q has no committed offsets there; set them with --topic and --to", group)
	}
	return plan, nil
}
