package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

func newConfigCommand() *cobra.Command {
	return newParentCommand("config", "Show and change the configs of topics, groups and nodes", newConfigShowCommand(), newConfigSetCommand())
}

// A resource is what has configs.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
	// label names it for people, and own is the source of what is set on it.
	label, own string
}

const resourceForms = "topic NAME | group NAME | node ID | cluster"

// parseResource returns the arguments after those that name the resource.
func parseResource(args []string) (r resource, rest []string, err error) {
	kinds := map[string]kmsg.ConfigResourceType{
		"topic": kmsg.ConfigResourceTypeTopic, "group": kmsg.ConfigResourceTypeGroupConfig, "node": kmsg.ConfigResourceTypeBroker,
	}
	kind, named := kinds[args[0]]
	switch {
	case args[0] == "cluster":
		return resource{kmsg.ConfigResourceTypeBroker, "", "the cluster", "cluster"}, args[1:], nil
	case !named || len(args) < 2:
		return r, nil, errors.New("say whose configs are meant: " + resourceForms)
	case args[0] == "node":
		if id, err := strconv.ParseInt(args[1], 10, 32); err != nil || id < 0 {
			return r, nil, fmt.Errorf("%q is not a node id; see `splav cluster status`", args[1])
		}
	}
	return resource{kind, args[1], args[0] + " " + args[1], args[0]}, args[2:], nil
}

func sourceName(source kmsg.ConfigSource) string {
	return cmp.Or(map[kmsg.ConfigSource]string{
		kmsg.ConfigSourceDynamicTopicConfig:         "topic",
		kmsg.ConfigSourceGroupConfig:                "group",
		kmsg.ConfigSourceDynamicBrokerConfig:        "node",
		kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster",
		kmsg.ConfigSourceStaticBrokerConfig:         "start-up",
	}[source], "default")
}

func (s *session) configs(ctx context.Context, r resource) ([]kmsg.DescribeConfigsResponseResourceConfig, error) {
	request := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}}
	response, err := request.RequestWith(ctx, s.raw)
	if err != nil && r.own == "node" {
		return nil, fmt.Errorf("configs of %s: %w; see `splav cluster status`", r.label, err)
	}
	if err != nil || len(response.Resources) != 1 {
		return nil, fmt.Errorf("configs of %s: %w", r.label, cmp.Or(err, errNoAnswer))
	}
	described := response.Resources[0]
	if described.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return nil, fmt.Errorf("topic %q %w", r.name, admin.ErrNoTopic)
	}
	return described.Configs, replyError(described.ErrorCode, described.ErrorMessage)
}

var errNoAnswer = errors.New("the reply says nothing of it")

func replyError(code int16, message *string) error {
	return admin.Refusal(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

type configList []describedConfig

func (l configList) print(p *page) {
	p.row("CONFIG", "VALUE", "SOURCE")
	for _, c := range l {
		p.row(c.Name, c.Value, c.Source)
	}
}

func newConfigShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show {" + resourceForms + "}", Short: "Show configs, and where their values come from", Args: arguments(1, 2),
		Long: `Show configs, and where their values come from: topic, group, node, cluster, start-up
or default. The cluster has only what was set at run time for all nodes.`,
		Example: `  splav config show topic orders
  splav config show node 1 --all`,
		ValidArgs: []string{"topic", "group", "node", "cluster"},
	}
	all := cmd.Flags().Bool("all", false, "also show the configs that are at their defaults")
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		r, rest, err := parseResource(args)
		if err != nil || len(rest) > 0 {
			return nil, cmp.Or(err, fmt.Errorf("usage: %s", cmd.UseLine()))
		}
		configs, err := s.configs(ctx, r)
		list := configList{}
		for _, c := range configs {
			if source := sourceName(c.Source); *all || source != "default" {
				list = append(list, describedConfig{c.Name, *cmp.Or(c.Value, new("")), source})
			}
		}
		slices.SortFunc(list, func(a, b describedConfig) int { return cmp.Compare(a.Name, b.Name) })
		return list, err
	})
}

type configPlan struct {
	Resource string         `json:"resource"`
	Changes  []configChange `json:"changes"`
	Executed bool           `json:"executed"`
}

type configChange struct {
	Name    string  `json:"name"`
	Current *string `json:"current"`
	New     *string `json:"new"` // nil: unset
}

func (c configPlan) print(p *page) {
	p.row("CONFIG", "CURRENT", "NEW")
	for _, change := range c.Changes {
		p.row(change.Name, *cmp.Or(change.Current, new("")), *cmp.Or(change.New, new("(unset)")))
	}
	p.line("")
	if c.Executed {
		p.line(fmt.Sprintf("Changed %s of %s.", count(len(c.Changes), "config"), c.Resource))
	} else {
		p.line(executeHint)
	}
}

func newConfigSetCommand() *cobra.Command {
	const mostArguments = 1000
	cmd := &cobra.Command{
		Use: "set {" + resourceForms + "} [NAME=VALUE...]", Short: "Change configs while the cluster runs", Args: arguments(1, mostArguments),
		Long: `Change configs while the cluster runs. All of them change or none does. The plan is
checked by the cluster; it takes --execute, because less retention deletes records.`,
		Example: `  splav config set topic orders retention.ms=86400000 --execute
  splav config set cluster message.max.bytes=5000000 --unset log.retention.ms --execute`,
		ValidArgs: []string{"topic", "group", "node", "cluster"},
	}
	unset := cmd.Flags().StringSlice("unset", nil, "the `names` of configs that go back to their defaults")
	setVariable(cmd, "unset", "")
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		r, assignments, err := parseResource(args)
		if err != nil {
			return nil, err
		}
		current, err := s.configs(ctx, r)
		if err != nil {
			return nil, err
		}
		changes, err := planChanges(r, current, assignments, *unset)
		if err != nil {
			return nil, err
		}
		return configPlan{r.label, changes, *execute}, s.alterConfigs(ctx, r, changes, *execute)
	})
}

func planChanges(r resource, current []kmsg.DescribeConfigsResponseResourceConfig, assignments, unset []string) ([]configChange, error) {
	values, err := parseAssignments(assignments)
	if err != nil || len(values)+len(unset) == 0 {
		return nil, errors.New("give each change as NAME=VALUE or --unset NAME")
	}
	byName := map[string]kmsg.DescribeConfigsResponseResourceConfig{}
	for _, c := range current {
		byName[c.Name] = c
	}
	var changes []configChange
	for _, name := range slices.Sorted(maps.Keys(values)) {
		changes = append(changes, configChange{name, byName[name].Value, new(values[name])})
	}
	for _, name := range unset {
		// The cluster would take a mistyped name without a word.
		if sourceName(byName[name].Source) != r.own {
			return nil, fmt.Errorf("%q is not set on %s; see `splav config show`", name, r.label)
		}
		changes = append(changes, configChange{name, byName[name].Value, nil})
	}
	return changes, nil
}

func (s *session) alterConfigs(ctx context.Context, r resource, changes []configChange, execute bool) error {
	altered := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, change := range changes {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: change.Name, Value: change.New}
		if change.New == nil {
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		altered.Configs = append(altered.Configs, config)
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{altered}, ValidateOnly: !execute}
	response, err := request.RequestWith(ctx, s.raw)
	if err != nil || len(response.Resources) != 1 {
		return fmt.Errorf("changing the configs of %s: %w", r.label, cmp.Or(err, errNoAnswer))
	}
	return replyError(response.Resources[0].ErrorCode, response.Resources[0].ErrorMessage)
}
