package broker

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/txn"
)

const (
	firstProduceVersionWithAbortable = 11
	// From this version on, a batch adds its partition to the transaction (KIP-890).
	firstProduceVersionThatAdds = 12
)

// askConsent gets the coordinator's leave for the batches that would open a
// transaction in their partition. It holds up the connection's later requests,
// which is what keeps their batches behind these.
func (p *producer) askConsent(request *kmsg.ProduceRequest, reply *produceReply) {
	var waiting []*producedBatch
	ask := txn.ConsentRequest{Add: request.Version >= firstProduceVersionThatAdds}
	for i := range reply.batches {
		batch := &reply.batches[i]
		if batch.err != nil || !batch.records.IsTransactional() {
			continue
		}
		sender := txn.Producer{ID: batch.records.ProducerID(), Epoch: batch.records.ProducerEpoch()}
		switch {
		case request.TransactionID == nil:
			batch.err = fmt.Errorf("%w: a transactional batch needs a transactional id in its request", kerr.TransactionalIDAuthorizationFailed)
		case batch.partition.InTransaction(sender.ID, sender.Epoch):
		case len(waiting) > 0 && sender != ask.Producer:
			batch.err = fmt.Errorf("%w: a request may open transactions for only one producer and epoch", kerr.InvalidProducerIDMapping)
		default:
			ask.ID, ask.Producer, waiting = *request.TransactionID, sender, append(waiting, batch)
			ask.Partitions = append(ask.Partitions, txn.Partition{ID: batch.partition.ID(), TopicName: batch.topic.Name})
			// Under version 2 every transaction starts at sequence 0.
			batch.follows = batch.follows || ask.Add && batch.records.BaseSequence() != 0
		}
	}
	if len(waiting) == 0 {
		return
	}
	consent, err := p.broker.transactions.Consent(reply.ctx, ask)
	for _, batch := range waiting {
		batch.consent, batch.err = consent, consentError(err, request.Version)
	}
}

// consentError keeps to the codes that producers act on correctly.
func consentError(err error, version int16) error {
	code := kerr.NotEnoughReplicas // retried without a look for a new leader
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		code = kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < firstProduceVersionWithAbortable:
		code = kerr.InvalidTxnState
	case errors.Is(err, kerr.ConcurrentTransactions) && version < firstProduceVersionThatAdds, coordinatorIsAway(err):
	default:
		return err
	}
	return fmt.Errorf("%w: checking the transaction: %s", code, *protocol.ErrorMessage(err))
}

func coordinatorIsAway(err error) bool {
	switch protocol.ErrorCode(err) {
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code, kerr.RequestTimedOut.Code:
		return true
	}
	return false
}
