package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

type abortedTransaction struct {
	describedTransaction
	Executed bool `json:"executed"`
}

func (a abortedTransaction) print(p *page) {
	what := fmt.Sprintf("the transaction of %s in %s", a.ID, count(len(a.Partitions), "partition"))
	if a.Executed {
		p.line("Aborted " + what + ", and fenced its producer.")
		return
	}
	p.line("Would abort " + what + ", and fence its producer.")
	a.printPartitions(p)
	p.line(executeHint)
}

func newTransactionAbortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "abort TRANSACTIONAL_ID", Short: "Abort an open transaction and fence its producer", Args: arguments(1, 1),
		Long: `Abort an open transaction and fence its producer.

The coordinator aborts it in every partition, as when a new instance takes the id over.
A running producer gets PRODUCER_FENCED and has to be restarted.`,
		Example: "  splav transaction abort billing-1 --execute", ValidArgsFunction: completeNames(transactionalIDs),
	}
	execute := addExecuteFlag(cmd)
	return reporting(cmd, func(ctx context.Context, s *session, args []string) (report, error) {
		t, err := s.transaction(ctx, args[0])
		if err != nil {
			return nil, err
		}
		if t.State != "Ongoing" {
			return nil, fmt.Errorf("%q has no transaction to abort: its state is %s", t.ID, t.State)
		}
		if *execute {
			err = s.fence(ctx, t)
		}
		return abortedTransaction{t, *execute}, err
	})
}

func (s *session) fence(ctx context.Context, t describedTransaction) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &t.ID, t.TimeoutMs
	return admin.Retry(ctx, func() error {
		response, err := request.RequestWith(ctx, s.raw)
		if err != nil {
			return err
		}
		if err = kerr.ErrorForCode(response.ErrorCode); errors.Is(err, kerr.ConcurrentTransactions) {
			return fmt.Errorf("the abort is decided, but not yet in every partition: %w", kerr.RequestTimedOut)
		}
		return err
	})
}
