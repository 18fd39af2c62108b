package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"splav/admin"
)

func newGroupCommand() *cobra.Command {
	return newParentCommand("group", "Inspect consumer and share groups, and move them to replay or skip records",
		newGroupListCommand(), newGroupDescribeCommand(), newGroupResetCommand(), newGroupDeleteCommand())
}

func groupNames(ctx context.Context, s *session) ([]string, error) {
	groups, err := s.ListGroups(ctx)
	return groups.Groups(), err
}

type listedGroup struct {
	Group string `json:"group"`
	State string `json:"state"`
	Type  string `json:"type"`
}

type groupList []listedGroup

func (l groupList) print(p *page) {
	p.row("GROUP", "STATE", "TYPE")
	for _, g := range l {
		p.row(g.Group, g.State, g.Type)
	}
}

func newGroupListCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "list", Short: "List groups", Args: arguments(0, 0),
		Example: "  splav group list",
	}, func(ctx context.Context, s *session, _ []string) (report, error) {
		var groups kadm.ListedGroups
		err := admin.Retry(ctx, func() (err error) {
			groups, err = s.ListGroups(ctx)
			return err
		})
		list := groupList{}
		for _, g := range groups.Sorted() {
			list = append(list, listedGroup{g.Group, g.State, g.GroupType})
		}
		return list, err
	})
}

type deletedGroup struct {
	Group    string   `json:"group"`
	Topics   []string `json:"topics"`
	Executed bool     `json:"executed"`
}

func (d deletedGroup) print(p *page) {
	what := "group " + d.Group
	if len(d.Topics) > 0 {
		what += ", with its offsets in " + strings.Join(d.Topics, ", ")
	}
	p.deletion(what+".", d.Executed)
}

func newGroupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete GROUP", Short: "Delete a group and its committed offsets", Args: arguments(1, 1),
		Example:           "  splav group delete billing --execute",
		ValidArgsFunction: completeNames(groupNames),
	}
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		group, err := s.Group(ctx, args[0])
		if err = cmp.Or(err, group.CheckIdle(args[0])); err != nil {
			return nil, err
		}
		committed, _, err := s.Progress(ctx, args[0], group.Kind)
		if err != nil {
			return nil, err
		}
		if *execute {
			if deleted, err := s.DeleteGroup(ctx, args[0]); err != nil {
				return nil, admin.Refusal(err, deleted.ErrMessage)
			}
		}
		return deletedGroup{args[0], append([]string{}, slices.Sorted(maps.Keys(committed))...), *execute}, nil
	})
}
