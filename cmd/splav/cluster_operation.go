package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"splav/cluster"
	"splav/console"
)

const operationHelp = `

The cluster does the work, and carries on after a crash of this command or of any node.
` + "`splav cluster progress` follows it again, and `splav cluster cancel` stops it. Running this\nagain with another --throttle changes the rate."

func newOperationCommands() []*cobra.Command {
	return []*cobra.Command{
		operating(console.Rebalance, &cobra.Command{
			Use: "rebalance", Short: "Spread replicas and leaders evenly over the nodes", Args: arguments(0, 0),
			Long: `Spread replicas and leaders evenly over the nodes and their racks, also those that were
assigned by hand. Internal topics, and topics that took the default replication factor,
get the factor that they would get today. Every node must be up.` + operationHelp,
			Example: "  splav cluster rebalance\n  splav cluster rebalance --throttle 200MB --execute",
		}),
		operating(console.Decommission, &cobra.Command{
			Use: "decommission NODE...", Short: "Move everything off some nodes, and remove them", Args: arguments(1, cluster.MaxNodes),
			Long: `Move everything off some nodes, and remove them from the cluster. A node may be dead. One
that runs stops when it is removed, and its data directory is refused from then on.` + operationHelp,
			Example: "  splav cluster decommission 4\n  splav cluster decommission 4 5 6 --execute",
		}),
		newProgressCommand(),
		newCancelCommand(),
	}
}

func operating(kind string, cmd *cobra.Command) *cobra.Command {
	flags, execute := addClientFlags(cmd), addExecuteFlag(cmd)
	var throttle rateFlag
	cmd.Flags().Var(&throttle, "throttle", "the most `bytes` a second that a node receives, such as 50MB (default: follower.replication.throttled.rate)")
	detach := cmd.Flags().Bool("detach", false, "return once it has started")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request := console.OperationRequest{Kind: kind, Execute: *execute, BytesPerSecond: int64(throttle)}
		if request.Nodes, err = parseNodes(args); err != nil {
			return err
		}
		if cmd.Flags().Changed("throttle") && throttle == 0 {
			return errors.New("--throttle must be more than 0; `splav cluster cancel` stops the moves")
		}
		w, err := newOperationWatcher(cmd, flags)
		if err != nil {
			return err
		}
		plan := operationPlan{Kind: kind, Nodes: request.Nodes}
		err = flags.within(cmd.Context(), func(ctx context.Context) (err error) {
			plan.OperationPlan, err = callAPI[console.OperationPlan](ctx, w.api, http.MethodPost, console.OperationPath, request)
			return err
		})
		if err != nil {
			return err
		}
		if err := printReport(cmd.OutOrStdout(), plan, flags.json); err != nil || !*execute || *detach {
			return err
		}
		return w.follow(cmd.Context(), false)
	}
	return cmd
}

func parseNodes(args []string) (nodes []int32, err error) {
	for text := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		node, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a node id; see `splav cluster status`", text)
		}
		nodes = append(nodes, int32(node))
	}
	return nodes, nil
}

type operationPlan struct {
	Kind  string  `json:"kind"`
	Nodes []int32 `json:"nodes,omitempty"`
	console.OperationPlan
}

// print has a row for all the partitions that go the same way; --json lists each.
func (o operationPlan) print(p *page) {
	type way struct{ from, to string }
	partitions, topics := map[way]int{}, map[way][]string{}
	for _, move := range o.Moves {
		w := way{numbers(move.From), numbers(move.To)}
		partitions[w]++
		topics[w] = append(topics[w], move.Topic)
	}
	if len(o.Moves) > 0 {
		p.row("FROM", "TO", "PARTITIONS", "TOPICS")
		for _, w := range slices.SortedFunc(maps.Keys(partitions), func(a, b way) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) }) {
			p.row(w.from, w.to, number(partitions[w]), someOf(slices.Compact(topics[w])))
		}
		p.line("")
	}
	switch moving := count(len(o.Moves), "partition"); {
	case len(o.Nodes) > 0:
		p.line(fmt.Sprintf("%s to move, and then %s to remove: %s.", moving, count(len(o.Nodes), "node"), numbers(o.Nodes)))
	case len(o.Moves) == 0:
		p.line("Nothing more needs to move.")
		return
	default:
		p.line(moving + " to move.")
	}
	if !o.Executed {
		p.line(executeHint)
	}
}

func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
