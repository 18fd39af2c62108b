package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrNoGroup follows the name of a group.
var ErrNoGroup = errors.New("does not exist; see `splav group list`")

// Group is a group of any kind.
type Group struct {
	Kind        string
	State       string
	Coordinator int32
	Assignor    string
	Members     []Member
}

// Member is a live one, with its partitions.
type Member struct {
	ID, Client, Host string
	Assigned         kadm.TopicsSet
}

// Group asks for a classic group first, which every cluster can describe.
func (c *Client) Group(ctx context.Context, name string) (Group, error) {
	var group kadm.DescribedGroup
	err := Retry(ctx, func() error {
		groups, err := c.DescribeGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return c.consumerGroup(ctx, name)
	}
	if err == nil && group.State == "Dead" {
		return Group{}, fmt.Errorf("group %q %w", name, ErrNoGroup) // from a cluster that predates the consumer protocol
	}
	found := Group{"classic", group.State, group.Coordinator.NodeID, group.Protocol, nil}
	for _, m := range group.Members {
		member := Member{ID: m.MemberID, Client: m.ClientID, Host: m.ClientHost}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				member.Assigned.Add(topic.Topic, topic.Partitions...)
			}
		}
		found.Members = append(found.Members, member)
	}
	return found, Refusal(err, group.ErrMessage)
}

func (c *Client) consumerGroup(ctx context.Context, name string) (Group, error) {
	var group kadm.DescribedConsumerGroup
	err := Retry(ctx, func() error {
		groups, err := c.DescribeConsumerGroups(ctx, name)
		group = groups[name]
		return cmp.Or(err, group.Err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return c.shareGroup(ctx, name)
	}
	found := Group{"consumer", group.State, group.Coordinator.NodeID, group.AssignorName, nil}
	for _, m := range group.Members {
		found.Members = append(found.Members, Member{m.MemberID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return found, err
}

// BusyError names the members that would overwrite a change to their group.
type BusyError struct {
	Group   string
	Members []Member
}

func (e *BusyError) Error() string {
	var members strings.Builder
	if len(e.Members) != 1 {
		members.WriteString("s")
	}
	members.WriteString(":")
	for _, m := range e.Members {
		// Any client can name itself, so each is kept to its line.
		quoted := strconv.Quote(fmt.Sprintf("%s (client %s on %s)", m.ID, m.Client, m.Host))
		members.WriteString("\n  " + quoted[1:len(quoted)-1])
	}
	return fmt.Sprintf("group %q has %d live member%s\nStop them and try again; one that was killed stays until its session times out",
		e.Group, len(e.Members), members.String())
}

// CheckIdle returns a *BusyError if the group, which has this name, has members.
func (g Group) CheckIdle(name string) error {
	if len(g.Members) == 0 {
		return nil
	}
	return &BusyError{name, g.Members}
}
