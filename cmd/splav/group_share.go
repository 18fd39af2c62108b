package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const shareKind = "share"

func (s *session) shareGroup(ctx context.Context, name string) (membership, error) {
	var group kadm.DescribedShareGroup
	err := retry(ctx, func() error {
		groups, err := s.DescribeShareGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if _, answered := errors.AsType[*kerr.Error](err); errors.Is(err, kerr.GroupIDNotFound) || err != nil && !answered && !s.servesShareGroups(ctx) {
		return membership{}, fmt.Errorf("group %q %w", name, errNoGroup)
	}
	found := membership{shareKind, group.GroupState, group.Coordinator.NodeID, group.Assignor, nil}
	for _, m := range group.Members {
		found.members = append(found.members, assignee{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return found, err
}

// servesShareGroups is false for a Kafka before 4.1.
func (s *session) servesShareGroups(ctx context.Context) bool {
	nodes, err := s.ApiVersions(ctx)
	for _, node := range nodes {
		if _, served := node.KeyMaxVersion(kmsg.ShareGroupDescribe.Int16()); served || node.Err != nil {
			return true
		}
	}
	return err != nil
}

// progress returns where a group goes on, by topic. For a share group, that is its
// first unsettled record, and it also returns how many there are.
func (s *session) progress(ctx context.Context, group, kind string) (starts, unsettled map[string]offsets, err error) {
	if kind != shareKind {
		starts, err = s.committed(ctx, group)
		return starts, nil, err
	}
	var described kadm.DescribedShareGroupOffsets
	err = retry(ctx, func() error {
		groups, err := s.DescribeShareGroupOffsets(ctx, group)
		described = groups[group]
		return cmp.Or(err, described.Err)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("offsets of group %q: %w", group, err)
	}
	starts, unsettled = map[string]offsets{}, map[string]offsets{}
	for topic, partitions := range described.Offsets {
		starts[topic], unsettled[topic] = offsets{}, offsets{}
		for partition, o := range partitions {
			if o.Err == nil && o.StartOffset >= 0 {
				starts[topic][partition], unsettled[topic][partition] = o.StartOffset, o.Lag
			}
		}
	}
	return starts, unsettled, nil
}

func (s *session) moveGroup(ctx context.Context, group, kind string, to kadm.Offsets) error {
	if kind != shareKind {
		return s.CommitAllOffsets(ctx, group, to)
	}
	altered, err := s.AlterShareGroupOffsets(ctx, group, to)
	return cmp.Or(err, altered.Error())
}
