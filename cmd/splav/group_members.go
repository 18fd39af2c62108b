package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

var errNoGroup = errors.New("does not exist; see `splav group list`")

// membership is a group of any kind.
type membership struct {
	kind        string
	state       string
	coordinator int32
	assignor    string
	members     []assignee
}

type assignee struct {
	id, client, host string
	assigned         kadm.TopicsSet
}

// group asks for a classic group first, which every cluster can describe.
func (s *session) group(ctx context.Context, name string) (membership, error) {
	var group kadm.DescribedGroup
	err := retry(ctx, func() error {
		groups, err := s.DescribeGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return s.consumerGroup(ctx, name)
	}
	if err == nil && group.State == "Dead" {
		return membership{}, fmt.Errorf("group %q %w", name, errNoGroup) // from a cluster that predates the consumer protocol
	}
	found := membership{"classic", group.State, group.Coordinator.NodeID, group.Protocol, nil}
	for _, m := range group.Members {
		member := assignee{id: m.MemberID, client: m.ClientID, host: m.ClientHost}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				member.assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		found.members = append(found.members, member)
	}
	return found, refusal(err, group.ErrMessage)
}

func (s *session) consumerGroup(ctx context.Context, name string) (membership, error) {
	var group kadm.DescribedConsumerGroup
	err := retry(ctx, func() error {
		groups, err := s.DescribeConsumerGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return s.shareGroup(ctx, name)
	}
	found := membership{"consumer", group.State, group.Coordinator.NodeID, group.AssignorName, nil}
	for _, m := range group.Members {
		found.members = append(found.members, assignee{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return found, err
}
