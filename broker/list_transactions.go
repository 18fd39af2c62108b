package broker

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

const maxIDPatternBytes = 4096

func (b *Broker) listTransactions(ctx context.Context, client protocol.Client, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := kmsg.NewPtrListTransactionsResponse()
	pattern, err := idPattern(textOrEmpty(request.TransactionalIDPattern))
	if err != nil {
		response.ErrorCode = kerr.InvalidRegularExpression.Code
		return response
	}
	states := distinct(request.StateFilters)
	for _, name := range states {
		if !slices.Contains(kmsg.TransactionStateStrings(), name) {
			response.UnknownStateFilters = append(response.UnknownStateFilters, name)
		}
	}
	slices.Sort(states)
	slices.Sort(request.ProducerIDFilters)
	all, err := b.transactions.List(ctx)
	response.ErrorCode = protocol.ErrorCode(err)
	nowMs := time.Now().UnixMilli()
	for _, d := range all {
		_, wantedState := slices.BinarySearch(states, d.State.String())
		_, wantedProducer := slices.BinarySearch(request.ProducerIDFilters, d.Producer.ID)
		switch {
		case !b.allows(client, transactionDescribe, d.ID):
		case len(states) > 0 && !wantedState, len(request.ProducerIDFilters) > 0 && !wantedProducer:
		case request.DurationFilterMillis >= 0 && nowMs-d.StartedMs <= request.DurationFilterMillis:
		case pattern == nil || pattern.MatchString(d.ID):
			response.TransactionStates = append(response.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: d.ID, ProducerID: d.Producer.ID, TransactionState: d.State.String(),
			})
		}
	}
	return response
}

// idPattern matches whole ids. It is nil if there is no pattern.
func idPattern(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxIDPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	if _, err := regexp.Compile(text); err != nil { // or "a)(b" would pass below
		return nil, err
	}
	return regexp.Compile(`^(?:` + text + `)$`)
}
