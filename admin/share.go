package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ShareKind is the Kind of a share group.
const ShareKind = "share"

func (c *Client) shareGroup(ctx context.Context, name string) (Group, error) {
	var group kadm.DescribedShareGroup
	err := Retry(ctx, func() error {
		groups, err := c.DescribeShareGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if _, answered := errors.AsType[*kerr.Error](err); errors.Is(err, kerr.GroupIDNotFound) || err != nil && !answered && !c.servesShareGroups(ctx) {
		return Group{}, fmt.Errorf("group %q %w", name, ErrNoGroup)
	}
	found := Group{ShareKind, group.GroupState, group.Coordinator.NodeID, group.Assignor, nil}
	for _, m := range group.Members {
		found.Members = append(found.Members, Member{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return found, err
}

// servesShareGroups is false for a Kafka before 4.1.
func (c *Client) servesShareGroups(ctx context.Context) bool {
	nodes, err := c.ApiVersions(ctx)
	for _, node := range nodes {
		if _, served := node.KeyMaxVersion(kmsg.ShareGroupDescribe.Int16()); served || node.Err != nil {
			return true
		}
	}
	return err != nil
}

// Progress returns where a group goes on, by topic. For a share group, that is its
// first unsettled record, and it also returns how many there are.
func (c *Client) Progress(ctx context.Context, group, kind string) (starts, unsettled map[string]Offsets, err error) {
	if kind != ShareKind {
		starts, err = c.Committed(ctx, group)
		return starts, nil, err
	}
	var described kadm.DescribedShareGroupOffsets
	err = Retry(ctx, func() error {
		groups, err := c.DescribeShareGroupOffsets(ctx, group)
		described = groups[group]
		return cmp.Or(err, described.Err)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("offsets of group %q: %w", group, err)
	}
	starts, unsettled = map[string]Offsets{}, map[string]Offsets{}
	for topic, partitions := range described.Offsets {
		starts[topic], unsettled[topic] = Offsets{}, Offsets{}
		for partition, o := range partitions {
			if o.Err == nil && o.StartOffset >= 0 {
				starts[topic][partition], unsettled[topic][partition] = o.StartOffset, o.Lag
			}
		}
	}
	return starts, unsettled, nil
}

func (c *Client) moveGroup(ctx context.Context, group, kind string, to kadm.Offsets) error {
	if kind != ShareKind {
		return c.CommitAllOffsets(ctx, group, to)
	}
	altered, err := c.AlterShareGroupOffsets(ctx, group, to)
	return cmp.Or(err, altered.Error())
}
