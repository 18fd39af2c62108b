package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/queue"
)

// shareExchange is one ShareFetch or ShareAcknowledge in progress.
type shareExchange struct {
	broker     *Broker
	client     protocol.Client
	session    *shareSession
	superseded <-chan struct{}

	answers     []*shareAnswer
	byPartition map[sharePartition]*shareAnswer
	// patience, if set, cuts the wait for jobs short.
	patience time.Duration
}

// shareAnswer is what the reply says of one partition.
type shareAnswer struct {
	sharePartition
	delivery queue.Delivery
	commit   *queue.Commit

	fetchErr, acknowledgeErr error
}

func (b *Broker) beginShare(client protocol.Client, group, id *string, epoch int32) (*shareExchange, error) {
	member, err := newShareMember(group, id)
	if err = cmp.Or(err, b.authorize(client, groupRead, member.group)); err != nil {
		return nil, err
	}
	x := &shareExchange{broker: b, client: client, byPartition: map[sharePartition]*shareAnswer{}}
	x.session, x.superseded, err = b.shares.enter(client.Connection, member, epoch)
	return x, err
}

// answer lists a partition in the reply.
func (x *shareExchange) answer(p sharePartition) *shareAnswer {
	answer := x.byPartition[p]
	if answer == nil {
		answer = &shareAnswer{sharePartition: p}
		x.byPartition[p], x.answers = answer, append(x.answers, answer)
	}
	return answer
}

func (x *shareExchange) open(ctx context.Context, p sharePartition) (*queue.Dispatcher, error) {
	b := x.broker
	topic := b.cluster.Image().TopicByID(p.topic)
	if topic == nil {
		return nil, kerr.UnknownTopicID
	}
	if err := b.authorize(x.client, topicRead, topic.Name); err != nil {
		return nil, err
	}
	led, err := b.cluster.Local(topic, p.index)
	if err != nil {
		return nil, err
	}
	return b.queues.Open(ctx, led, x.session.member.group)
}

// acknowledgementBatch is either request's.
type acknowledgementBatch interface {
	kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch | kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
}

// parseAcknowledgements turns batches, which have one type or one for each offset, into runs of one outcome.
func parseAcknowledgements[Batch acknowledgementBatch](batches []Batch, mayRenew bool) (acks []queue.Ack, err error) {
	last := int64(-1)
	for _, each := range batches {
		batch := kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(each)
		types := batch.AcknowledgeTypes
		switch {
		case batch.FirstOffset <= last || batch.LastOffset < batch.FirstOffset:
			return nil, fmt.Errorf("%w: acknowledgements must be in order of offset, and must not overlap", kerr.InvalidRequest)
		case len(types) != 1 && int64(len(types))-1 != batch.LastOffset-batch.FirstOffset:
			return nil, fmt.Errorf("%w: an acknowledgement needs one type, or one for each of its offsets", kerr.InvalidRequest)
		}
		for i, kind := range types {
			outcome, offset := queue.Outcome(kind), batch.FirstOffset+int64(i)
			switch {
			case outcome < queue.Gap || outcome > queue.Renew:
				return nil, fmt.Errorf("%w: %d is not a type of acknowledgement", kerr.InvalidRequest, kind)
			case outcome == queue.Renew && !mayRenew:
				return nil, fmt.Errorf("%w: only a request that says so may renew", kerr.InvalidRequest)
			case i == 0 || kind != types[i-1]:
				if i > 0 {
					acks[len(acks)-1].Last = offset - 1
				}
				acks = append(acks, queue.Ack{First: offset, Last: batch.LastOffset, Outcome: outcome})
			}
		}
		last = batch.LastOffset
	}
	return acks, nil
}

// acknowledge starts a partition's acknowledgements. They count once awaitCommits has returned.
func acknowledge[Batch acknowledgementBatch](ctx context.Context, x *shareExchange, p sharePartition, batches []Batch, mayRenew bool) {
	answer := x.answer(p)
	if len(batches) == 0 || answer.acknowledgeErr != nil {
		return
	}
	acks, err := parseAcknowledgements(batches, mayRenew)
	var dispatcher *queue.Dispatcher
	if err == nil {
		dispatcher, err = x.open(ctx, p)
	}
	if err == nil {
		err = answer.commit.Wait(ctx) // of an earlier entry for the same partition
	}
	if err == nil {
		answer.commit, err = dispatcher.Acknowledge(x.session.member.id, acks)
	}
	answer.acknowledgeErr = err
}

func (x *shareExchange) awaitCommits(ctx context.Context) {
	for _, answer := range x.answers {
		answer.acknowledgeErr, answer.commit = cmp.Or(answer.acknowledgeErr, answer.commit.Wait(ctx)), nil
	}
}

func (x *shareExchange) lockMillis() int32 {
	return int32(x.broker.queues.Config(x.session.member.group).LockDuration / time.Millisecond)
}

// byTopic groups the answers.
func (x *shareExchange) byTopic() (groups [][]*shareAnswer) {
	places := map[[16]byte]int{}
	for _, answer := range x.answers {
		if _, placed := places[answer.topic]; !placed {
			places[answer.topic], groups = len(groups), append(groups, nil)
		}
		groups[places[answer.topic]] = append(groups[places[answer.topic]], answer)
	}
	return groups
}

func (x *shareExchange) leaderHint(answer *shareAnswer, nodes *[]cluster.Node) (leader, epoch int32) {
	err := cmp.Or(answer.fetchErr, answer.acknowledgeErr)
	if err == nil {
		return -1, -1
	}
	return x.broker.leaderHint(x.broker.cluster.Image().TopicByID(answer.topic), answer.index, err, nodes)
}
