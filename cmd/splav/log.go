package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/cluster"
	"splav/disk"
	"splav/log"
	"splav/protocol"
)

func newLogCommand() *cobra.Command {
	return newParentCommand("log", "Inspect and repair the files of a stopped node", newVerifyCommand(), newDumpCommand(), newRepairCommand())
}

// stoppedFlags are those of every command that works on a stopped node.
type stoppedFlags struct {
	dataDir string
	json    bool
}

func addStoppedFlags(cmd *cobra.Command) *stoppedFlags {
	var f stoppedFlags
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "splav-data", "the stopped node's data `directory`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return &f
}

func (f *stoppedFlags) survey(use func(*cluster.Survey) error) error {
	survey, err := cluster.TakeSurvey(disk.OS, f.dataDir)
	if err != nil {
		return err
	}
	return errors.Join(use(survey), survey.Close())
}

// heldPartitions returns the node's replicas of a topic, or of all if it is "".
func heldPartitions(survey *cluster.Survey, topic string) ([]cluster.Surveyed, error) {
	held := slices.DeleteFunc(slices.Clone(survey.Partitions), func(p cluster.Surveyed) bool {
		return p.Shard == nil || topic != "" && p.Topic != topic
	})
	if len(held) == 0 && topic != "" {
		return nil, fmt.Errorf("node %d holds no partition of topic %q; see `splav log verify`", survey.Node(), topic)
	}
	return held, nil
}

func newDumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dump [TOPIC]", Short: "Print the records in a stopped node's files", Args: arguments(0, 1),
		Long: `Print the records in a stopped node's files, and change nothing. Damaged batches are
skipped and named, and make the exit status 1. Transaction markers are left out, but
records of aborted transactions are not. After a power cut the newest records may be
only in the write-ahead log, until the node has started once. --json prints what
produce --input json reads.`,
		Example: `  splav log dump orders --partition 2 --from 1000
  splav log dump --dir splav-data/groups/1.aside-1/state/orders-0-AAAAAAAAAAJCnm1XkXHbJw --json`,
	}
	flags := addStoppedFlags(cmd)
	index := cmd.Flags().Int32P("partition", "p", -1, "only this partition")
	from := cmd.Flags().Int64("from", 0, "the first `offset` to print")
	dir := cmd.Flags().String("dir", "", "read one partition's `directory` in place of TOPIC, without the node's metadata")
	setVariable(cmd, "from", "") // consume's is a position
	setVariable(cmd, "dir", "")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (*dir == "") {
			return fmt.Errorf("give either TOPIC or --dir; usage: %s", cmd.UseLine())
		}
		out, err := newRecordWriter(cmd.OutOrStdout(), flags.json, []string{"partition", "offset", "timestamp", "key"}, nil)
		if err != nil {
			return err
		}
		d := dump{cmd: cmd, out: out, from: *from}
		if *dir != "" {
			return d.partition(kgo.Record{Partition: max(*index, 0)}, *dir, nil)
		}
		return flags.survey(func(survey *cluster.Survey) error { return d.topic(survey, args[0], *index) })
	}
	return cmd
}

type dump struct {
	cmd  *cobra.Command
	out  *recordWriter
	from int64
}

func (d dump) topic(survey *cluster.Survey, topic string, index int32) (failures error) {
	held, err := heldPartitions(survey, topic)
	if err != nil {
		return err
	}
	if held = slices.DeleteFunc(held, func(p cluster.Surveyed) bool { return index >= 0 && p.Index != index }); len(held) == 0 {
		return fmt.Errorf("node %d does not hold partition %d of topic %q", survey.Node(), index, topic)
	}
	for _, p := range held {
		err := d.partition(kgo.Record{Topic: topic, Partition: p.Index}, p.Dir, &p.State)
		if failures = errors.Join(failures, err); err != nil && !errors.Is(err, disk.ErrDamaged) {
			break
		}
	}
	return failures
}

func (d dump) partition(record kgo.Record, dir string, state *log.State) error {
	from := d.from
	if state != nil {
		from = max(from, state.Start)
	}
	found, err := log.Inspect(disk.OS, dir, state, func(_ string, batch protocol.Batch) error {
		if batch.IsControl() || batch.LastOffset() < from {
			return d.cmd.Context().Err()
		}
		err := batch.Records(func(stored protocol.Record) error {
			if stored.Offset >= from {
				d.out.print(fillRecord(&record, stored))
			}
			return nil
		})
		_, writeErr := d.out.Write(nil)
		return cmp.Or(err, writeErr, d.cmd.Context().Err())
	})
	return cmp.Or(err, d.out.Flush(), errors.Join(found.Damage...))
}

func fillRecord(record *kgo.Record, stored protocol.Record) *kgo.Record {
	record.Offset, record.Timestamp = stored.Offset, time.UnixMilli(stored.Timestamp)
	record.Key, record.Value, record.Headers = stored.Key, stored.Value, record.Headers[:0]
	headers := kbin.Reader{Src: stored.Headers}
	for left := headers.VarintArrayLen(); left > 0; left-- {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: headers.VarintString(), Value: headers.VarintBytes()})
	}
	return record
}
