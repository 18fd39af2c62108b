package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
)

// Listing is a group as ListGroups shows it.
type Listing struct {
	ID           string
	Type         string // the membership protocol
	ProtocolType string
	State        string
}

// List returns the groups that this node coordinates, by id.
func (c *Coordinator) List(ctx context.Context) ([]Listing, error) {
	var listings []Listing
	err := c.runtime.DoEverywhere(ctx, func(t *table, _ *coordinator.Step) {
		for _, g := range t.groups {
			listings = append(listings, g.listing())
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listings, func(a, b Listing) int { return strings.Compare(a.ID, b.ID) })
	return listings, nil
}

// Describe returns, for each id, a description or an error such as GROUP_ID_NOT_FOUND.
func (c *Coordinator) Describe(ctx context.Context, ids []string) ([]classic.Description, []error) {
	descriptions := make([]classic.Description, len(ids))
	errs := c.decideEach(ctx, c.runtime.Do, ids, func(t *table, _ *coordinator.Step, i int) error {
		g, err := t.existing(ids[i])
		if err != nil {
			return err
		}
		if g.consumer != nil || g.share != nil {
			return fmt.Errorf("%w: group %q is not a classic group", kerr.GroupIDNotFound, g.id)
		}
		descriptions[i] = g.classic.Describe()
		return nil
	})
	return descriptions, errs
}

func (t *table) existing(id string) (*group, error) {
	if g := t.groups[id]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("%w: group %q does not exist", kerr.GroupIDNotFound, id)
}

// Delete removes groups that have no members, with their offsets.
func (c *Coordinator) Delete(ctx context.Context, ids []string) []error {
	return c.decideEach(ctx, c.runtime.Do, ids, func(t *table, step *coordinator.Step, i int) error { return t.delete(step, ids[i]) })
}

func (t *table) delete(step *coordinator.Step, id string) error {
	g, err := t.existing(id)
	if err != nil {
		return err
	}
	if !g.empty() {
		return fmt.Errorf("%w: group %q has members", kerr.NonEmptyGroup, id)
	}
	t.dropStaged(step, g)
	t.erase(step, g)
	return nil
}

// DeleteOffsets removes the named offsets, except those of topics that members read.
func (c *Coordinator) DeleteOffsets(ctx context.Context, id string, offsets []Offset) error {
	partition, err := c.namedPartition(id)
	if err != nil {
		return err
	}
	return c.decide(ctx, partition, func(t *table, step *coordinator.Step) error { return t.deleteOffsets(step, id, offsets) })
}

func (t *table) deleteOffsets(step *coordinator.Step, id string, offsets []Offset) error {
	g, err := t.existing(id)
	if err != nil {
		return err
	}
	if err := g.members().AdmitOffsetDelete(); err != nil {
		return err
	}
	for i := range offsets {
		o := &offsets[i]
		if o.Err == nil && g.members().MayRead(o.Topic) {
			o.Err = kerr.GroupSubscribedToTopic
		}
		if _, stored := g.offset(o.Topic, o.Partition); o.Err == nil && (stored || t.unstable(id, o.Topic, o.Partition)) {
			t.dropOffset(step, g, o.Topic, o.Partition)
		}
	}
	t.track(step.Now, g)
	return nil
}
