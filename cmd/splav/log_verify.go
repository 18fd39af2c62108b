package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"splav/cluster"
	"splav/disk"
	"splav/log"
	"splav/protocol"
	"splav/replication"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify [TOPIC]", Short: "Check the files of a stopped node", Args: arguments(0, 1),
		Long: `Check the files of a stopped node, and change nothing: every checkpoint and write-ahead
log, and every batch of the topic, or of all topics. Damage is named by file and
offsets, and makes the exit status 1. A tail that a crash tore is no damage: the node
writes it again when it starts.`,
		Example: "  splav log verify --data-dir /var/lib/splav",
	}
	flags := addStoppedFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.survey(func(survey *cluster.Survey) error {
			held, err := heldPartitions(survey, append(args, "")[0])
			if err != nil {
				return err
			}
			v := verification{Partitions: []verifiedPartition{}, Damage: []string{}}
			for _, r := range survey.Replicas {
				if damage := damageOf(r); damage != nil {
					v.Damage = append(v.Damage, damage.Error())
				}
			}
			for _, p := range held {
				if err := v.inspect(cmd.Context(), p); err != nil {
					return err
				}
			}
			if err := printReport(cmd.OutOrStdout(), v, flags.json); err != nil || len(v.Damage) == 0 {
				return err
			}
			return fmt.Errorf("found damage in %s. A running node repairs it from other replicas; for what has none, see `splav log repair --help`",
				count(len(v.Damage), "place"))
		})
	}
	return cmd
}

// damageOf says why a replica cannot start, if it cannot.
func damageOf(r *replication.Remains) error {
	if r.CheckpointErr != nil && !r.Unfilled() {
		return r.CheckpointErr
	}
	return r.LogErr
}

type verification struct {
	Partitions []verifiedPartition `json:"partitions"`
	Damage     []string            `json:"damage"`
}

type verifiedPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Start     int64  `json:"start"`
	End       int64  `json:"end"`
	Segments  int    `json:"segments"`
	Records   int64  `json:"records"`
	Bytes     int64  `json:"bytes"`
	State     string `json:"state"`
	Dir       string `json:"dir"`
}

func (v *verification) inspect(ctx context.Context, p cluster.Surveyed) error {
	found, err := log.Inspect(disk.OS, p.Dir, &p.State, func(string, protocol.Batch) error { return ctx.Err() })
	if err != nil {
		return err
	}
	state := "sound"
	switch {
	case len(found.Damage) > 0 || damageOf(p.Shard) != nil:
		state = "damaged"
	case len(found.Torn) > 0:
		state = "torn tail"
	}
	for _, damage := range found.Damage {
		v.Damage = append(v.Damage, damage.Error())
	}
	v.Partitions = append(v.Partitions, verifiedPartition{
		p.Topic, p.Index, p.State.Start, max(found.End, p.State.End), found.Segments, found.Records, found.Bytes, state, p.Dir,
	})
	return nil
}

func (v verification) print(p *page) {
	p.row("TOPIC", "PARTITION", "START", "END", "SEGMENTS", "RECORDS", "BYTES", "STATE")
	for _, held := range v.Partitions {
		p.row(held.Topic, number(held.Partition), number(held.Start), number(held.End),
			number(held.Segments), number(held.Records), number(held.Bytes), held.State)
	}
	p.line("")
	for _, damage := range v.Damage {
		p.line(damage)
	}
	if len(v.Damage) == 0 {
		p.line("No damage was found.")
	}
}
