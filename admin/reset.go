package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Reset moves a group To a position or, without one, by Shift.
type Reset struct {
	Group string
	// Topics default to all in which the group has offsets, and Partitions to all.
	Topics     []string
	Partitions []int32
	To         *Position
	Shift      int64
}

// ResetPlan counts offsets, so a compacted topic may have fewer records.
type ResetPlan struct {
	Group       string           `json:"group"`
	NewGroup    bool             `json:"new_group"`
	To          string           `json:"to"`
	Replayed    int64            `json:"replayed"`
	Skipped     int64            `json:"skipped"`
	Lag         int64            `json:"lag"`
	Partitions  []ResetPartition `json:"partitions"`
	LiveMembers int              `json:"live_members,omitempty"`
	Warning     string           `json:"warning,omitempty"`
	Executed    bool             `json:"executed"`

	group Group
}

// ResetPartition has no Current if nothing was committed.
type ResetPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Current   *int64 `json:"current_offset"`
	New       int64  `json:"new_offset"`
	Replayed  int64  `json:"replayed"`
	Skipped   int64  `json:"skipped"`
}

// add plans one topic's moves. A partition without a commit counts as unread.
func (r *ResetPlan) add(topic string, e Extent, current, targets Offsets) {
	for _, partition := range slices.Sorted(maps.Keys(targets)) {
		from, to := e.Clamp(partition, current[partition]), targets[partition]
		move := ResetPartition{topic, partition, current.At(partition), to, max(from-to, 0), max(to-from, 0)}
		r.Partitions = append(r.Partitions, move)
		r.Replayed += move.Replayed
		r.Skipped += move.Skipped
		r.Lag += e.End[partition] - to
	}
}

// shifted moves each committed offset, as far as its partition reaches.
func shifted(current Offsets, by int64, e Extent) Offsets {
	targets := Offsets{}
	for partition, offset := range current {
		if end, exists := e.End[partition]; exists {
			targets[partition] = e.Clamp(partition, offset+min(by, end-offset))
		}
	}
	return targets
}

// PlanReset changes nothing, so it also plans for a group that has members.
func (c *Client) PlanReset(ctx context.Context, r Reset) (plan ResetPlan, err error) {
	plan = ResetPlan{Group: r.Group, To: fmt.Sprintf("by %+d", r.Shift)}
	if r.To != nil {
		plan.To = "to " + r.To.String()
	}
	plan.group, err = c.Group(ctx, r.Group)
	// A group can be given its starting point before it first runs.
	if plan.NewGroup = errors.Is(err, ErrNoGroup) && r.To != nil && len(r.Topics) > 0; err != nil && !plan.NewGroup {
		return plan, err
	}
	if plan.LiveMembers = len(plan.group.Members); plan.group.Kind == ShareKind {
		plan.Warning = "Finished jobs from the new offset on will run again, and unfinished ones before it never will."
	}
	committed, _, err := c.Progress(ctx, r.Group, plan.group.Kind)
	if err != nil {
		return plan, err
	}
	names := slices.Compact(slices.Sorted(slices.Values(r.Topics)))
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(committed))
	}
	for _, name := range names {
		topic, err := c.Topic(ctx, name)
		if err != nil {
			return plan, err
		}
		if err := CheckPartitions(topic, r.Partitions); err != nil {
			return plan, err
		}
		e, err := c.Extent(ctx, name)
		if err != nil {
			return plan, err
		}
		targets := shifted(committed[name], r.Shift, e)
		if r.To != nil {
			if targets, err = c.Resolve(ctx, name, *r.To, e); err != nil {
				return plan, err
			}
		}
		plan.add(name, e, committed[name], targets.Only(r.Partitions))
	}
	if len(plan.Partitions) == 0 {
		return plan, Mistake(fmt.Sprintf("group %q has no committed offsets there; set them with --topic and --to", r.Group))
	}
	return plan, nil
}

// CheckIdle refuses a plan that was made for a group with members.
func (r *ResetPlan) CheckIdle() error { return r.group.CheckIdle(r.Group) }

// ExecuteReset moves the group, and marks the plan as executed.
func (c *Client) ExecuteReset(ctx context.Context, plan *ResetPlan) error {
	if err := plan.CheckIdle(); err != nil {
		return err
	}
	var commits kadm.Offsets
	for _, move := range plan.Partitions {
		commits.AddOffset(move.Topic, move.Partition, move.New, -1)
	}
	// The coordinator refuses this if a member has joined since the plan was made.
	if err := c.moveGroup(ctx, plan.Group, plan.group.Kind, commits); err != nil {
		group, _ := c.Group(ctx, plan.Group)
		return errors.Join(fmt.Errorf("commit the new offsets: %w", err), group.CheckIdle(plan.Group))
	}
	plan.Executed = true
	return nil
}
