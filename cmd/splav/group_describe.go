package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"splav/admin"
)

type describedGroup struct {
	Group       string           `json:"group"`
	Type        string           `json:"type"`
	State       string           `json:"state"`
	Coordinator int32            `json:"coordinator"`
	Assignor    string           `json:"assignor"`
	Lag         *int64           `json:"lag"` // nil if a partition's is unknown
	Members     []groupMember    `json:"members"`
	Partitions  []groupPartition `json:"partitions"`
}

type groupMember struct {
	ID         string `json:"id"`
	Client     string `json:"client"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

type groupPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed_offset"`
	End       *int64 `json:"end_offset"`
	Lag       *int64 `json:"lag"`
	Member    string `json:"member"`
}

func (g describedGroup) print(p *page) {
	p.row("Group", g.Group)
	p.row("Type", g.Type)
	p.row("State", g.State)
	p.row("Coordinator", number(g.Coordinator))
	p.row("Assignor", g.Assignor)
	p.row("Lag", optional(g.Lag))
	if len(g.Members) > 0 {
		p.line("")
		p.row("MEMBER", "CLIENT", "HOST", "PARTITIONS")
		for _, m := range g.Members {
			p.row(m.ID, m.Client, m.Host, number(m.Partitions))
		}
	}
	p.line("")
	p.row("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER")
	for _, d := range g.Partitions {
		p.row(d.Topic, number(d.Partition), optional(d.Committed), optional(d.End), optional(d.Lag), d.Member)
	}
}

func newGroupDescribeCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "describe GROUP", Short: "Show a group's members, offsets and lag", Args: arguments(1, 1),
		Long: `Show a group's members, offsets and lag. Lag is how many records are left to read:
from the committed offset, or from the partition's start if that is later. For a share
group, the committed offset is the first unsettled record, and lag counts the unsettled ones.`,
		Example:           "  splav group describe billing",
		ValidArgsFunction: completeNames(groupNames),
	}, describeGroup)
}

func describeGroup(ctx context.Context, s *session, args []string) (report, error) {
	group, err := s.Group(ctx, args[0])
	if err != nil {
		return nil, err
	}
	committed, unsettled, err := s.Progress(ctx, args[0], group.Kind)
	if err != nil {
		return nil, err
	}
	described := describedGroup{
		Group: args[0], Type: group.Kind, State: group.State, Coordinator: group.Coordinator, Assignor: group.Assignor,
		Lag: new(int64), Members: []groupMember{}, Partitions: []groupPartition{},
	}
	owners := described.addMembers(group.Members)
	names := slices.AppendSeq(slices.Collect(maps.Keys(committed)), maps.Keys(owners))
	if len(names) == 0 {
		return described, nil
	}
	slices.Sort(names)
	topics, err := s.ListTopicsWithInternal(ctx, slices.Compact(names)...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics.Sorted() {
		e := s.AvailableExtent(ctx, topic.Topic)
		for _, p := range topic.Partitions.Sorted() {
			row := groupPartition{
				Topic: topic.Topic, Partition: p.Partition, Member: owners[topic.Topic][p.Partition],
				Committed: committed[topic.Topic].At(p.Partition), End: e.End.At(p.Partition),
			}
			if group.Kind == admin.ShareKind {
				row.Lag, row.Member = unsettled[topic.Topic].At(p.Partition), "" // every member has it
			} else if row.End != nil {
				row.Lag = new(*row.End - e.Clamp(p.Partition, committed[topic.Topic][p.Partition]))
			}
			if row.Lag == nil || described.Lag == nil {
				described.Lag = nil
			} else {
				*described.Lag += *row.Lag
			}
			described.Partitions = append(described.Partitions, row)
		}
	}
	return described, nil
}

// addMembers returns the member that owns each partition, by topic.
func (g *describedGroup) addMembers(members []admin.Member) map[string]map[int32]string {
	owners := map[string]map[int32]string{}
	for _, m := range members {
		member := groupMember{ID: m.ID, Client: m.Client, Host: m.Host}
		m.Assigned.Each(func(topic string, partition int32) {
			if owners[topic] == nil {
				owners[topic] = map[int32]string{}
			}
			owners[topic][partition] = m.ID
			member.Partitions++
		})
		g.Members = append(g.Members, member)
	}
	return owners
}
