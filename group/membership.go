package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
)

// Join returns when the group's join phase ends.
func (c *Coordinator) Join(ctx context.Context, id string, request *classic.JoinRequest) classic.JoinResult {
	var result classic.JoinResult
	partition, err := c.namedPartition(id)
	if err == nil {
		err = request.Validate(&c.config.classic)
	}
	if err == nil {
		result, err = coordinator.Await(ctx, c.runtime, partition, func(t *table, step *coordinator.Step, reply *coordinator.Reply[classic.JoinResult]) {
			t.join(step, id, request, reply)
		})
	}
	if err != nil {
		return classic.JoinResult{Err: err, MemberID: request.MemberID}
	}
	return result
}

func (t *table) join(step *coordinator.Step, id string, request *classic.JoinRequest, reply *coordinator.Reply[classic.JoinResult]) {
	existed := t.groups[id] != nil
	if !existed && request.MemberID != "" {
		reply.Send(step, classic.JoinResult{Err: kerr.UnknownMemberID, MemberID: request.MemberID})
		return
	}
	g := t.ensure(id)
	if g.empty() && g.share == nil {
		g.classic.Join(step, request, t.config.memory.room(), reply)
		g.downgradeIfJoined(step)
	} else {
		g.members().Join(step, request, t.config.memory.room(), reply)
	}
	if !existed && g.classic.Idle() {
		t.forget(g)
		return
	}
	t.track(step.Now, g)
}

// Sync returns when the leader's assignment is stored.
func (c *Coordinator) Sync(ctx context.Context, id string, request *classic.SyncRequest) classic.SyncResult {
	var result classic.SyncResult
	partition, err := c.namedPartition(id)
	if err == nil {
		result, err = coordinator.Await(ctx, c.runtime, partition, func(t *table, step *coordinator.Step, reply *coordinator.Reply[classic.SyncResult]) {
			t.sync(step, id, request, reply)
		})
	}
	if err != nil {
		return classic.SyncResult{Err: err}
	}
	return result
}

func (t *table) sync(step *coordinator.Step, id string, request *classic.SyncRequest, reply *coordinator.Reply[classic.SyncResult]) {
	g := t.groups[id]
	if g == nil {
		reply.Send(step, classic.SyncResult{Err: kerr.UnknownMemberID})
		return
	}
	g.members().Sync(step, request, t.config.memory.room(), reply)
	t.track(step.Now, g)
}

// Heartbeat extends a member's session.
func (c *Coordinator) Heartbeat(ctx context.Context, id string, caller classic.Caller) error {
	partition, err := c.namedPartition(id)
	if err != nil {
		return err
	}
	return c.decide(ctx, partition, func(t *table, step *coordinator.Step) error { return t.heartbeat(step, id, caller) })
}

func (t *table) heartbeat(step *coordinator.Step, id string, caller classic.Caller) error {
	g := t.groups[id]
	if g == nil {
		return kerr.UnknownMemberID
	}
	defer t.track(step.Now, g)
	return g.members().Heartbeat(step.Now, caller)
}

// Leave removes members. Unless it fails as a whole, it sets each departure's Err.
func (c *Coordinator) Leave(ctx context.Context, id string, departures []classic.Departure) error {
	partition, err := c.namedPartition(id)
	if err != nil {
		return err
	}
	return c.runtime.Do(ctx, partition, func(t *table, step *coordinator.Step) { t.leave(step, id, departures) })
}

func (t *table) leave(step *coordinator.Step, id string, departures []classic.Departure) {
	g := t.groups[id]
	if g == nil {
		for i := range departures {
			departures[i].Err = kerr.UnknownMemberID
		}
		return
	}
	g.members().Leave(step, departures)
	t.track(step.Now, g)
}
