package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"splav/cluster"
	"splav/replication"
)

func newRecoverCommand() *cobra.Command {
	return salvaging(&cobra.Command{
		Use: "recover", Short: "Bring a cluster back from one node, after losing the majority",
		Long: `Bring a cluster back from one stopped node, after the majority is lost for good. Stop
every other node first. Whatever was acknowledged but had not reached this node is
lost, so of several survivors choose the one whose ` + "`splav log verify`" + ` shows the highest
ends. Then start the node with its usual flags. It serves alone, but acks=all waits for
min.insync.replicas nodes. It refuses the old nodes until they return with empty
directories. Leader epochs and producer ids jump ahead.`,
		Example: `  splav cluster recover --data-dir /var/lib/splav
  splav cluster recover --data-dir /var/lib/splav --execute`,
	}, planRecovery)
}

func newRepairCommand() *cobra.Command {
	return salvaging(&cobra.Command{
		Use: "repair", Short: "Restart the shards of a stopped node that are damaged and have no other replica",
		Long: `Restart the shards of a stopped node that are damaged and have no other replica. A
damaged write-ahead log is cut at the first entry that is needed and unreadable. A shard
with a damaged checkpoint starts empty, and ` + "`splav log dump --dir`" + ` can copy its records
out of the old files, which are kept. A damaged segment is left as it is: the offsets
around the damage stay readable, and retention removes it in time.`,
		Example: `  splav log repair --data-dir /var/lib/splav
  splav log repair --data-dir /var/lib/splav --execute`,
	}, planRepair)
}

// salvaging makes a command that shows a plan, and with --execute carries it out.
func salvaging(cmd *cobra.Command, plan func(*cluster.Survey) *salvagePlan) *cobra.Command {
	flags, execute := addStoppedFlags(cmd), addExecuteFlag(cmd)
	cmd.Args = arguments(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.survey(func(survey *cluster.Survey) error {
			p := plan(survey)
			if p.Executed = *execute && p.execute != nil; p.Executed {
				if err := p.execute(); err != nil {
					return fmt.Errorf("%w; it is safe to run this again", err)
				}
			}
			return printReport(cmd.OutOrStdout(), p, flags.json)
		})
	}
	return cmd
}

type salvagePlan struct {
	Notes      []string            `json:"notes"`
	Partitions []salvagedPartition `json:"partitions"`
	Executed   bool                `json:"executed"`
	execute    func() error        // nil if there is nothing to do
}

type salvagedPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// SafeBelow is the end at the last checkpoint. What is readable in the write-ahead log is kept too.
	SafeBelow int64  `json:"safe_below"`
	Risk      string `json:"may_be_lost"`
}

func planRecovery(survey *cluster.Survey) *salvagePlan {
	p := &salvagePlan{Partitions: []salvagedPartition{}, execute: survey.Salvage}
	p.note("Node %d becomes the only voter. Topic changes and offset commits that had not reached it are lost.", survey.Node())
	if peers := survey.Peers(); len(peers) > 0 {
		p.note("The other nodes (%s) are refused until their data directories are emptied.", numbers(peers))
	}
	for _, r := range survey.Replicas {
		p.noteDamage(survey, r)
	}
	for _, partition := range survey.Partitions {
		p.add(survey, partition)
	}
	if slices.ContainsFunc(survey.Partitions, func(partition cluster.Surveyed) bool { return partition.Shard == nil }) {
		p.note("Partitions with no replica here stay offline. Delete their topics and create them again.")
	}
	return p
}

func planRepair(survey *cluster.Survey) *salvagePlan {
	p := &salvagePlan{Partitions: []salvagedPartition{}}
	damaged := slices.DeleteFunc(slices.Clone(survey.Replicas), func(r *replication.Remains) bool {
		return damageOf(r) == nil || !survey.IsOnlyReplica(r)
	})
	if len(damaged) == 0 {
		p.note("No shard needs this. Those with other replicas are rebuilt from them when the node starts.")
		return p
	}
	for _, r := range damaged {
		p.noteDamage(survey, r)
	}
	for _, partition := range survey.Partitions {
		if slices.Contains(damaged, partition.Shard) {
			p.add(survey, partition)
		}
	}
	p.execute = func() (err error) {
		if slices.Contains(damaged, survey.Metadata()) {
			return survey.Salvage() // producer ids may have been given out in what is lost
		}
		for _, r := range damaged {
			err = errors.Join(err, survey.SalvageReplica(r))
		}
		return err
	}
	return p
}

func (p *salvagePlan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *salvagePlan) noteDamage(survey *cluster.Survey, r *replication.Remains) {
	name := "Shard " + fmt.Sprint(r.Group)
	if r == survey.Metadata() {
		name = "The metadata"
	}
	if r.CheckpointErr != nil {
		p.note("%s starts empty, and its files move to %s (%v).", name, r.AsideDir, r.CheckpointErr)
	} else if r.LogErr != nil {
		p.note("%s keeps its checkpoint and %d later writes, and loses at least %d (%v).", name, r.Pending, r.Stranded, r.LogErr)
	}
}

func (p *salvagePlan) add(survey *cluster.Survey, partition cluster.Surveyed) {
	risk := "later records that had not reached this node"
	switch shard := partition.Shard; {
	case shard == nil:
		risk = "everything: no replica here, only on " + numbers(partition.Replicas)
	case shard.CheckpointErr != nil:
		risk = "everything: it starts empty"
	case shard.LogErr != nil:
		risk = "later records, from the damage on"
	case survey.IsOnlyReplica(shard):
		risk = "nothing"
	}
	p.Partitions = append(p.Partitions, salvagedPartition{partition.Topic, partition.Index, partition.State.End, risk})
}

func (p *salvagePlan) print(out *page) {
	if len(p.Partitions) > 0 {
		out.row("TOPIC", "PARTITION", "SAFE-BELOW", "MAY BE LOST")
		for _, partition := range p.Partitions {
			out.row(partition.Topic, number(partition.Partition), number(partition.SafeBelow), partition.Risk)
		}
		out.line("")
	}
	for _, note := range p.Notes {
		out.line(note)
	}
	if p.Executed {
		out.line("Done. Start the node with its usual flags.")
	} else if p.execute != nil {
		out.line(executeHint)
	}
}
