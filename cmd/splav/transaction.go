package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/admin"
)

func newTransactionCommand() *cobra.Command {
	return newParentCommand("transaction", "Inspect transactions, and abort one that holds readers back",
		newTransactionListCommand(), newTransactionDescribeCommand(), newTransactionAbortCommand())
}

func transactionalIDs(ctx context.Context, s *session) ([]string, error) {
	listed, err := s.ListTransactions(ctx, nil, nil)
	return listed.TransactionalIDs(), err
}

type listedTransaction struct {
	ID          string `json:"transactional_id"`
	State       string `json:"state"`
	ProducerID  int64  `json:"producer_id"`
	Coordinator int32  `json:"coordinator"`
}

type transactionList []listedTransaction

func (l transactionList) print(p *page) {
	p.row("TRANSACTIONAL ID", "STATE", "PRODUCER", "COORDINATOR")
	for _, t := range l {
		p.row(t.ID, t.State, number(t.ProducerID), number(t.Coordinator))
	}
}

var openStates = []string{"Ongoing", "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}

func newTransactionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List transactional ids", Args: arguments(0, 0), Example: "  splav transaction list --open"}
	open := cmd.Flags().Bool("open", false, "only those with a transaction that has not ended")
	return reporting(cmd, func(ctx context.Context, s *session, _ []string) (report, error) {
		var states []string
		if *open {
			states = openStates
		}
		var listed kadm.ListedTransactions
		err := admin.Retry(ctx, func() (err error) {
			listed, err = s.ListTransactions(ctx, nil, states)
			return err
		})
		list := transactionList{}
		for _, t := range listed.Sorted() {
			list = append(list, listedTransaction{t.TxnID, t.State, t.ProducerID, t.Coordinator})
		}
		return list, err
	})
}

type describedTransaction struct {
	listedTransaction
	ProducerEpoch int16                  `json:"producer_epoch"`
	TimeoutMs     int32                  `json:"timeout_ms"`
	Started       *time.Time             `json:"started"`
	Partitions    []transactionPartition `json:"partitions"`
}

type transactionPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// OpenSince is the offset at which the transaction holds read_committed consumers.
	OpenSince *int64 `json:"open_since"`
}

func (d describedTransaction) print(p *page) {
	p.row("Transactional id", d.ID)
	p.row("State", d.State)
	p.row("Producer", fmt.Sprintf("%d, epoch %d", d.ProducerID, d.ProducerEpoch))
	p.row("Coordinator", number(d.Coordinator))
	p.row("Time-out", (time.Duration(d.TimeoutMs) * time.Millisecond).String())
	if d.Started != nil {
		p.row("Started", moment(*d.Started))
	}
	d.printPartitions(p)
}

func (d describedTransaction) printPartitions(p *page) {
	if len(d.Partitions) == 0 {
		return
	}
	p.line("")
	p.row("TOPIC", "PARTITION", "OPEN SINCE OFFSET")
	for _, in := range d.Partitions {
		p.row(in.Topic, number(in.Partition), optional(in.OpenSince))
	}
}

func (s *session) transaction(ctx context.Context, id string) (describedTransaction, error) {
	var t kadm.DescribedTransaction
	err := admin.Retry(ctx, func() error {
		described, err := s.DescribeTransactions(ctx, id)
		t = described[id]
		return cmp.Or(err, t.Err)
	})
	if errors.Is(err, kerr.TransactionalIDNotFound) {
		err = fmt.Errorf("transactional id %q does not exist; see `splav transaction list`", id)
	}
	if err != nil {
		return describedTransaction{}, err
	}
	d := describedTransaction{listedTransaction{id, t.State, t.ProducerID, t.Coordinator}, t.ProducerEpoch, t.TimeoutMillis, nil, []transactionPartition{}}
	if t.StartTimestamp >= 0 {
		d.Started = new(time.UnixMilli(t.StartTimestamp).UTC())
	}
	if len(t.Topics) == 0 {
		return d, nil
	}
	// A partition that is offline or deleted may be why someone asks, so it only lacks its offset.
	producers, _ := s.DescribeProducers(ctx, t.Topics)
	for _, topic := range t.Topics.Sorted() {
		for _, partition := range slices.Sorted(slices.Values(topic.Partitions)) {
			in := transactionPartition{Topic: topic.Topic, Partition: partition}
			if producer, ok := producers[topic.Topic].Partitions[partition].ActiveProducers[t.ProducerID]; ok {
				in.OpenSince = known(producer.CurrentTxnStartOffset)
			}
			d.Partitions = append(d.Partitions, in)
		}
	}
	return d, nil
}

func newTransactionDescribeCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use: "describe TRANSACTIONAL_ID", Short: "Show a transaction, and where it holds readers back", Args: arguments(1, 1),
		Example: "  splav transaction describe billing-1", ValidArgsFunction: completeNames(transactionalIDs),
	}, func(ctx context.Context, s *session, args []string) (report, error) {
		return s.transaction(ctx, args[0])
	})
}
