package group

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
	"splav/group/share"
)

// ShareHeartbeat serves a member of a share group.
func (c *Coordinator) ShareHeartbeat(ctx context.Context, id string, request *share.HeartbeatRequest) (result share.HeartbeatResult, err error) {
	if strings.TrimSpace(id) == "" {
		return result, fmt.Errorf("%w: the group id is empty", kerr.InvalidRequest)
	}
	if err := request.Validate(); err != nil {
		return result, err
	}
	err = c.changeShare(ctx, id, request.Epoch == share.JoinEpoch, func(g *share.Group, step *coordinator.Step, room int) (err error) {
		result, err = g.Heartbeat(step, request, room)
		return err
	})
	return result, err
}

// AdoptShareTopics precedes a change to a share group's offsets. It makes the
// group if need be, and refuses one that has members.
func (c *Coordinator) AdoptShareTopics(ctx context.Context, id string, topics []share.Topic) error {
	return c.changeShare(ctx, id, true, func(g *share.Group, step *coordinator.Step, _ int) error {
		if !g.Idle() {
			return fmt.Errorf("%w: group %q has members", kerr.NonEmptyGroup, id)
		}
		return g.Adopt(step, topics)
	})
}

// DisownShareTopics follows the deletion of a share group's offsets in these topics.
func (c *Coordinator) DisownShareTopics(ctx context.Context, id string, topics []share.Topic) error {
	return c.changeShare(ctx, id, false, func(g *share.Group, step *coordinator.Step, _ int) error {
		g.Disown(step, topics)
		return nil
	})
}

type shareChange func(g *share.Group, step *coordinator.Step, room int) error

func (c *Coordinator) changeShare(ctx context.Context, id string, create bool, change shareChange) error {
	partition, err := c.namedPartition(id)
	if err != nil {
		return err
	}
	return c.decide(ctx, partition, func(t *table, step *coordinator.Step) error { return t.changeShare(step, id, create, change) })
}

// changeShare keeps a new group only if the change stored something of it.
func (t *table) changeShare(step *coordinator.Step, id string, create bool, change shareChange) error {
	g, err := t.existingShare(id)
	if err == nil {
		defer t.track(step.Now, g)
		return change(g.share, step, t.config.memory.room())
	}
	if !create || t.groups[id] != nil {
		return err
	}
	room := t.config.memory.room() - groupOverheadBytes
	if room < 0 {
		return fmt.Errorf("%w: the node's memory for groups is used up", kerr.GroupMaxSizeReached)
	}
	id = strings.Clone(id)
	fresh, written := share.New(id, &t.config.share), len(step.Records)
	if err := change(fresh, step, room); err != nil || len(step.Records) == written {
		return err
	}
	g = t.ensure(id)
	g.share = fresh
	t.track(step.Now, g)
	return nil
}

// DescribeShares returns, for each id, a description or an error such as GROUP_ID_NOT_FOUND.
func (c *Coordinator) DescribeShares(ctx context.Context, ids []string) ([]share.Description, []error) {
	descriptions := make([]share.Description, len(ids))
	errs := c.decideEach(ctx, c.runtime.Do, ids, func(t *table, _ *coordinator.Step, i int) error {
		g, err := t.existingShare(ids[i])
		if err == nil {
			descriptions[i] = g.share.Describe()
		}
		return err
	})
	for i, id := range ids {
		if id == "" {
			_, errs[i] = c.namedPartition(id)
		}
	}
	return descriptions, errs
}

func (t *table) existingShare(id string) (*group, error) {
	g, err := t.existing(id)
	if err == nil && g.share == nil {
		return nil, fmt.Errorf("%w: group %q is not a share group", kerr.GroupIDNotFound, id)
	}
	return g, err
}

// eraseOrphans lets a queue's group go with the queue.
func (t *table) eraseOrphans(step *coordinator.Step) {
	for _, g := range t.groups {
		if g.share != nil && g.share.Orphaned() {
			t.erase(step, g)
		}
	}
}

func (t *table) replayShare(key share.Key, value []byte) error {
	if g := t.groups[key.Group]; value == nil {
		if g == nil || g.share == nil {
			return nil
		}
		if key.OfGroup() {
			g.share = nil
			t.forgetIfBlank(g)
			return nil
		}
	}
	g := t.ensure(key.Group)
	if g.share == nil {
		g.share = share.New(g.id, &t.config.share)
	}
	return g.share.Replay(key, value)
}

// shareMembership is a share group as the classic protocol and offsets meet it: it has neither.
type shareMembership struct{ *share.Group }

func (shareMembership) Join(step *coordinator.Step, request *classic.JoinRequest, _ int, reply *coordinator.Reply[classic.JoinResult]) {
	reply.Send(step, classic.JoinResult{Err: kerr.InconsistentGroupProtocol, MemberID: request.MemberID})
}

func (shareMembership) Sync(step *coordinator.Step, _ *classic.SyncRequest, _ int, reply *coordinator.Reply[classic.SyncResult]) {
	reply.Send(step, classic.SyncResult{Err: kerr.UnknownMemberID})
}

func (shareMembership) Leave(_ *coordinator.Step, departures []classic.Departure) {
	for i := range departures {
		departures[i].Err = kerr.UnknownMemberID
	}
}

func (shareMembership) Heartbeat(time.Time, classic.Caller) error { return kerr.UnknownMemberID }
func (shareMembership) AdmitOffsetDelete() error                  { return kerr.GroupIDNotFound }
func (shareMembership) MayRead(string) bool                       { return false }
func (shareMembership) Since() time.Time                          { return time.Time{} }

// Idle is never true, so that the group outlasts its members: it is what finds its state in the partitions.
func (shareMembership) Idle() bool { return false }
