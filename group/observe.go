package group

import (
	"context"

	"splav/coordinator"
	"splav/group/rebalance"
)

// Status is a group as an operator wants to see it.
type Status struct {
	Listing
	Members int
	// Offsets are the committed ones, in no order.
	Offsets []Offset
	// Rebalances are the latest, oldest first, since this node became the coordinator.
	Rebalances []rebalance.Event
}

// rebalancing is a membership that divides partitions among its members.
type rebalancing interface {
	Size() int
	History() *rebalance.History
}

func (g *group) historyBytes() int {
	if members, ok := g.members().(rebalancing); ok {
		return members.History().Bytes()
	}
	return 0
}

// Statuses describes the groups that this node coordinates, in no order.
func (c *Coordinator) Statuses(ctx context.Context) ([]Status, error) {
	var statuses []Status
	err := c.runtime.DoEverywhere(ctx, func(t *table, _ *coordinator.Step) {
		for _, g := range t.groups {
			statuses = append(statuses, t.status(g))
		}
	})
	if err != nil {
		return nil, err
	}
	return statuses, nil
}

// Status describes one group that this node coordinates.
func (c *Coordinator) Status(ctx context.Context, id string) (Status, error) {
	var status Status
	errs := c.decideEach(ctx, c.runtime.Do, []string{id}, func(t *table, _ *coordinator.Step, _ int) error {
		g, err := t.existing(id)
		if err == nil {
			status = t.status(g)
		}
		return err
	})
	return status, errs[0]
}

func (t *table) status(g *group) Status {
	query := Query{Group: g.id, All: true}
	t.fetch(&query)
	status := Status{Listing: g.listing(), Offsets: query.Offsets}
	if members, ok := g.members().(rebalancing); ok {
		status.Members, status.Rebalances = members.Size(), members.History().Events()
	}
	if g.share != nil {
		status.Members = g.share.Size()
	}
	return status
}

// Rebalances counts those that have started on this node.
func (c *Coordinator) Rebalances() *rebalance.Counts { return c.config.classic.Rebalances }
