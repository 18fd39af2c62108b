package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/group"
	"splav/group/classic"
	"splav/protocol"
	"splav/txn"
)

func (b *Broker) txnOffsetCommit(ctx context.Context, client protocol.Client, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	commit := group.CommitRequest{Caller: classic.Caller{MemberID: request.MemberID, InstanceID: request.InstanceID, Generation: request.Generation}}
	refusal := cmp.Or(b.authorize(client, transactionWrite, request.TransactionalID), b.authorize(client, groupRead, request.Group))
	image, byID := b.cluster.Image(), request.Version >= 6
	for _, named := range request.Topics {
		topic, err := b.permittedTopic(client, topicRead, image, topicName{byID, named.Topic, named.TopicID})
		for _, sent := range named.Partitions {
			offset := existingPartition(topic, cmp.Or(refusal, err), sent.Partition)
			offset.Offset, offset.LeaderEpoch, offset.Metadata = sent.Offset, sent.LeaderEpoch, textOrEmpty(sent.Metadata)
			commit.Offsets = append(commit.Offsets, offset)
		}
	}
	var err error
	if slices.ContainsFunc(commit.Offsets, func(o group.Offset) bool { return o.Err == nil }) {
		err = stagingError(b.stageOffsets(ctx, request, &commit), request.Version)
	}

	response, results := kmsg.NewPtrTxnOffsetCommitResponse(), commit.Offsets
	for _, named := range request.Topics {
		partitions := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(named.Partitions))
		for i := range partitions {
			partitions[i].Partition, partitions[i].ErrorCode = results[i].Partition, protocol.ErrorCode(cmp.Or(results[i].Err, err))
		}
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: named.Topic, TopicID: named.TopicID, Partitions: partitions})
		results = results[len(partitions):]
	}
	return response
}

func (b *Broker) stageOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest, commit *group.CommitRequest) error {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	offsets, err := b.offsetsPartition(ctx, request.Group)
	if err != nil {
		return err
	}
	led, err := b.cluster.Local(b.cluster.Image().TopicByID(offsets.Topic), offsets.Index)
	if err != nil {
		return kerr.NotCoordinator
	}
	in := group.Transaction{ProducerID: request.ProducerID, ProducerEpoch: request.ProducerEpoch}
	if !led.InTransaction(in.ProducerID, in.ProducerEpoch) {
		in.Consent, err = b.transactions.Consent(ctx, txn.ConsentRequest{
			ID: request.TransactionalID, Producer: txn.Producer{ID: in.ProducerID, Epoch: in.ProducerEpoch},
			Partitions: []txn.Partition{offsets}, Add: request.Version >= 5,
		})
	}
	if coordinatorIsAway(err) {
		// Any other code would send the client looking for the group's coordinator.
		return kerr.CoordinatorLoadInProgress
	}
	if err != nil {
		return err
	}
	return b.groups.Stage(ctx, request.Group, commit, in)
}

// stagingError keeps to the codes that a version's clients know.
func stagingError(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < 4:
		return kerr.InvalidTxnState
	case errors.Is(err, kerr.ConcurrentTransactions) && version < 5:
		return kerr.CoordinatorLoadInProgress
	case (errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.StaleMemberEpoch)) && version < 6:
		return kerr.IllegalGeneration
	}
	return err
}
