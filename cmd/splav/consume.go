package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/admin"
)

const (
	// Each node has one fetch in flight or buffered, which bounds memory.
	fetchBytes, fetchPartitionBytes = 8 << 20, 2 << 20
	idleInterval                    = 500 * time.Millisecond
	commitInterval                  = time.Second
	groupSessionTimeout             = 10 * time.Second
)

type consumer struct {
	*clientFlags
	topic, group string
	from         admin.Position
	partitions   []int32
	max          int64
	toEnd        bool
	uncommitted  bool
	schemas      recordDecoder

	session *session
	client  *kgo.Client
	out     *recordWriter
	notes   io.Writer
	printed int64
	unread  *backlog // nil without --to-end
}

func newConsumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "consume TOPIC", Short: "Print a topic's records, a line each", Args: arguments(1, 1),
		Long: `Print a topic's records, a line each, and wait for more until Ctrl-C, --max or --to-end.
With --group, it commits exactly what it printed, and --from applies only to partitions
in which the group has no offset yet.`,
		Example: `  splav consume orders
  splav consume orders --from "2h ago" --to-end --json
  splav consume orders --group billing --max 100 --show partition,offset,key`,
		ValidArgsFunction: completeNames(topicNames),
	}
	c := consumer{clientFlags: addClientFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVarP(&c.group, "group", "g", "", "read as a member of this group")
	from := flags.String("from", "earliest", "the `position` to start at: "+admin.PositionForms)
	flags.Int64VarP(&c.max, "max", "n", -1, "stop after this many records; -1 is no limit")
	flags.BoolVarP(&c.toEnd, "to-end", "e", false, "stop at the end that the topic had at the start")
	flags.BoolVar(&c.uncommitted, "uncommitted", false, "also print the records of open and aborted transactions")
	flags.BoolVar(&c.schemas.raw, "raw", false, "do not decode keys and values that carry a schema id to JSON")
	flags.Int32SliceVar(&c.partitions, "partition", nil, "read only these `partitions`")
	fields := flags.StringSlice("show", nil, "`fields` to print before the value, with tabs: partition, offset, timestamp, key, headers")
	keySeparator := flags.StringP("key-separator", "K", "", "print the key and this `text` before the value; \\t is a tab")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		c.topic, c.notes = args[0], cmd.ErrOrStderr()
		if c.max < -1 {
			return fmt.Errorf("--max %d: want a number of records", c.max)
		}
		if c.from, err = admin.ParsePosition(*from, time.Now()); err != nil {
			return fmt.Errorf("--from %w", err)
		}
		if c.out, err = newRecordWriter(cmd.OutOrStdout(), c.json, *fields, separator(*keySeparator)); err != nil {
			return err
		}
		return c.run(cmd.Context(), flags.Changed("from"))
	}
	return cmd
}

func (c *consumer) run(ctx context.Context, fromGiven bool) (err error) {
	if c.session, err = c.connect(ctx); err != nil {
		return err
	}
	defer c.session.Close()
	var start admin.Offsets
	if err := c.within(ctx, func(ctx context.Context) (err error) {
		start, err = c.locate(ctx, fromGiven)
		return err
	}); err != nil || c.finished() {
		return err
	}
	if c.client, err = c.newClient(c.options(start)...); err != nil {
		return err
	}
	defer c.client.CloseAllowingRebalance()
	for err == nil && ctx.Err() == nil && !c.finished() {
		err = c.poll(ctx)
	}
	if ctx.Err() != nil {
		err = nil // Ctrl-C is the usual way to stop
	}
	if c.group != "" {
		if commitErr := c.within(context.WithoutCancel(ctx), func(ctx context.Context) error {
			return admin.Retry(ctx, func() error { return c.client.CommitMarkedOffsets(ctx) })
		}); commitErr != nil {
			return fmt.Errorf("the last records printed were not committed, and group %q will get them again: %w", c.group, commitErr)
		}
	}
	return err
}

// locate finds where reading starts in each partition, and where it ends.
func (c *consumer) locate(ctx context.Context, fromGiven bool) (admin.Offsets, error) {
	topic, err := c.session.Topic(ctx, c.topic)
	if err != nil {
		return nil, err
	}
	if err := admin.CheckPartitions(topic, c.partitions); err != nil {
		return nil, err
	}
	if !fromGiven && !c.toEnd && len(c.partitions) == 0 {
		return nil, nil // the client can start by itself, even with partitions offline
	}
	e, err := c.session.Extent(ctx, c.topic)
	if err != nil {
		return nil, err
	}
	start, err := c.session.Resolve(ctx, c.topic, c.from, e)
	if err != nil {
		return nil, err
	}
	start = start.Only(c.partitions)
	if c.group != "" {
		if err := c.resume(ctx, start, fromGiven); err != nil {
			return nil, err
		}
	}
	if c.toEnd && !c.uncommitted {
		e.End, err = admin.ListOffsets(ctx, c.topic, c.session.ListCommittedOffsets)
	}
	if c.toEnd {
		c.unread = newBacklog(start, e.End, c.uncommitted)
	}
	return start, err
}

func isolation(uncommitted bool) kgo.IsolationLevel {
	if uncommitted {
		return kgo.ReadUncommitted()
	}
	return kgo.ReadCommitted()
}

// resume replaces starting points with the group's commits. It commits the others,
// or the next run would not know where a partition that stayed quiet had started.
func (c *consumer) resume(ctx context.Context, start admin.Offsets, fromGiven bool) error {
	committed, err := c.session.Committed(ctx, c.group)
	if err != nil {
		return err
	}
	if fromGiven && len(committed[c.topic]) > 0 {
		fmt.Fprintf(c.notes, "Group %s resumes at its committed offsets, not at --from; `splav group reset` moves them.\n", printable(c.group))
	}
	var first kadm.Offsets
	for partition, offset := range start {
		if at, found := committed[c.topic][partition]; found {
			start[partition] = at
		} else if c.from.Kind != admin.Earliest {
			first.AddOffset(c.topic, partition, offset, -1)
		}
	}
	if len(first) == 0 {
		return nil
	}
	replies, err := c.session.CommitOffsets(ctx, c.group, first)
	if err == nil && !errors.Is(replies.Error(), kerr.UnknownMemberID) { // a running group keeps its own
		err = replies.Error()
	}
	return err
}

func (c *consumer) options(start admin.Offsets) []kgo.Opt {
	options := []kgo.Opt{
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchPartitionBytes),
		kgo.FetchMaxWait(idleInterval),
		kgo.FetchIsolationLevel(isolation(c.uncommitted)),
		kgo.KeepControlRecords(), // they take offsets, and one may be the last
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.WithHooks(&outageNotes{notes: c.notes}),
	}
	exact := map[int32]kgo.Offset{}
	for partition, offset := range start {
		exact[partition] = kgo.NewOffset().At(offset)
	}
	if c.group == "" {
		options = append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.topic: exact}))
		if start == nil {
			options[len(options)-1] = kgo.ConsumeTopics(c.topic)
		}
		return options
	}
	return append(options,
		kgo.ConsumeTopics(c.topic),
		kgo.ConsumerGroup(c.group),
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()),
		kgo.SessionTimeout(groupSessionTimeout),
		kgo.HeartbeatInterval(commitInterval),
		kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitInterval(commitInterval),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, fetched map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for partition, offset := range fetched[c.topic] {
				if at, found := exact[partition]; found && offset.EpochOffset().Offset < 0 {
					fetched[c.topic][partition] = at
				}
			}
			return fetched, nil
		}),
	)
}

func (c *consumer) finished() bool {
	return c.printed == c.max || (c.unread != nil && c.unread.empty())
}

// poll prints what has arrived, and marks it for commit only once it is written.
func (c *consumer) poll(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, idleInterval)
	defer cancel()
	fetches := c.client.PollFetches(waiting)
	defer c.client.AllowRebalance()

	last := map[int32]*kgo.Record{}
	var unprinted error
	for record := range fetches.RecordsAll() {
		if c.printed == c.max || ctx.Err() != nil {
			break
		}
		if c.unread != nil && !c.unread.take(record) {
			c.client.PauseFetchPartitions(map[string][]int32{c.topic: {record.Partition}})
			continue
		}
		if !record.Attrs.IsControl() {
			if unprinted = c.print(ctx, record); unprinted != nil {
				break
			}
			c.printed++
		}
		last[record.Partition] = record
	}
	if err := c.out.Flush(); err != nil {
		return err
	}
	for _, record := range last {
		c.client.MarkCommitRecords(record)
	}
	if unprinted != nil {
		return unprinted
	}
	for _, failed := range fetches.Errors() {
		if err := c.fetchFailed(failed.Err); err != nil {
			return err
		}
	}
	if len(last) > 0 {
		return nil
	}
	if c.out.abandoned() {
		return syscall.EPIPE
	}
	if c.unread == nil {
		return nil
	}
	return c.within(ctx, func(ctx context.Context) error { return c.unread.refresh(ctx, c.session, c.topic, c.group) })
}

// fetchFailed returns nil for what the client recovers from by itself.
func (c *consumer) fetchFailed(err error) error {
	_, lostSession := errors.AsType[*kgo.ErrGroupSession](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return nil
	case isDeletion(err):
		return fmt.Errorf("topic %q was deleted", c.topic)
	case lostSession && !errors.Is(err, kerr.InconsistentGroupProtocol) && !errors.Is(err, kerr.InvalidSessionTimeout) &&
		!errors.Is(err, kerr.GroupMaxSizeReached) && !errors.Is(err, kerr.InvalidGroupID):
		fmt.Fprintln(c.notes, "Joining the group again, so records may repeat:", printable(err.Error()))
		return nil
	}
	return err
}

// outageNotes says once that a node is gone, so that silence is not taken for an idle topic.
type outageNotes struct {
	notes io.Writer
	down  sync.Map
}

func (o *outageNotes) OnBrokerConnect(node kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	address := net.JoinHostPort(node.Host, number(node.Port))
	if err == nil {
		o.down.Delete(address)
	} else if _, noted := o.down.LoadOrStore(address, true); !noted && !errors.Is(err, context.Canceled) {
		fmt.Fprintf(o.notes, "Cannot reach %s; still trying.\n", printable(address))
	}
}
