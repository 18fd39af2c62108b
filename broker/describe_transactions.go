package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) describeTransactions(ctx context.Context, client protocol.Client, request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	response := kmsg.NewPtrDescribeTransactionsResponse()
	ids := b.permitted(client, transactionDescribe, distinct(request.TransactionalIDs), func(id string, err error) {
		response.TransactionStates = append(response.TransactionStates,
			kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: protocol.ErrorCode(err)})
	})
	for _, id := range ids {
		d, err := b.transactions.Describe(ctx, id)
		state := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: protocol.ErrorCode(err)}
		if err == nil {
			state.State, state.TimeoutMillis, state.StartTimestamp = d.State.String(), int32(d.Timeout.Milliseconds()), d.StartedMs
			state.ProducerID, state.ProducerEpoch = d.Producer.ID, d.Producer.Epoch
			for i, p := range d.Partitions {
				if !b.allows(client, topicDescribe, p.TopicName) {
					continue
				}
				if i == 0 || p.TopicName != d.Partitions[i-1].TopicName {
					state.Topics = append(state.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: p.TopicName})
				}
				topic := &state.Topics[len(state.Topics)-1]
				topic.Partitions = append(topic.Partitions, p.Index)
			}
		}
		response.TransactionStates = append(response.TransactionStates, state)
	}
	return response
}
