package group

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/coordinator"
	"splav/group/classic"
)

// NoOffset is the offset and leader epoch of a partition without a commit.
const NoOffset = -1

// Query asks for one group's offsets, and receives them.
type Query struct {
	Group string
	// Member is who asks, if it says so. Only the consumer protocol checks it.
	Member *classic.Caller
	// All asks for every offset, which then come by topic and partition.
	// Otherwise Offsets names the partitions, and is filled in.
	All     bool
	Offsets []Offset
	// RequireStable refuses the offsets that an open transaction may change.
	RequireStable bool
	Err           error
}

// Fetch answers with offsets at least as new as any commit acknowledged before the call.
func (c *Coordinator) Fetch(ctx context.Context, queries []Query) {
	ids := make([]string, len(queries))
	for i := range queries {
		ids[i] = queries[i].Group
	}
	errs := c.decideEach(ctx, c.runtime.DoCurrent, ids, func(t *table, _ *coordinator.Step, i int) error {
		if err := t.admitFetch(&queries[i]); err != nil {
			return err
		}
		if t.fetch(&queries[i]); queries[i].RequireStable {
			t.refuseUnstable(&queries[i])
		}
		return nil
	})
	for i := range queries {
		if queries[i].Err = errs[i]; errs[i] != nil {
			queries[i].Offsets = nil
		} else if queries[i].All {
			slices.SortFunc(queries[i].Offsets, func(a, b Offset) int {
				return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
			})
		}
	}
}

// fetch hides the offsets of a deleted topic even before Refresh has dropped them.
func (t *table) fetch(query *Query) {
	g := t.groups[query.Group]
	if g == nil {
		g = &group{}
	}
	if query.All {
		for topic, offsets := range g.offsets {
			for partition, value := range offsets.partitions {
				if !t.config.deleted(value.topicID) {
					query.Offsets = append(query.Offsets, Offset{
						Topic: topic, TopicID: value.topicID, Partition: partition,
						Offset: value.position, LeaderEpoch: value.leaderEpoch, Metadata: value.metadata,
					})
				}
			}
		}
		return
	}
	for i := range query.Offsets {
		o := &query.Offsets[i]
		o.Offset, o.LeaderEpoch = NoOffset, NoOffset
		if value, ok := g.offset(o.Topic, o.Partition); ok && !t.config.deleted(value.topicID) {
			o.Offset, o.LeaderEpoch, o.Metadata = value.position, value.leaderEpoch, value.metadata
		}
	}
}

func (t *table) refuseUnstable(query *Query) {
	for i := range query.Offsets {
		if o := &query.Offsets[i]; o.Err == nil && t.unstable(query.Group, o.Topic, o.Partition) {
			o.Offset, o.LeaderEpoch, o.Metadata, o.Err = NoOffset, NoOffset, "", kerr.UnstableOffsetCommit
		}
	}
}
