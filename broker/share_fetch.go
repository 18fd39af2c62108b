package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/queue"
)

// The acquire modes: whether MaxRecords gives way to the end of a batch.
const (
	batchOptimized = 0
	recordLimit    = 1
)

const minCrowdedWait = time.Millisecond

func (b *Broker) shareFetch(ctx context.Context, client protocol.Client, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	x, err := b.exchangeJobs(ctx, client, request)
	response := kmsg.NewPtrShareFetchResponse()
	if response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err); err != nil {
		return response
	}
	response.AcquisitionLockTimeoutMillis = x.lockMillis()
	var leaders []cluster.Node
	for _, answers := range x.byTopic() {
		topic := kmsg.ShareFetchResponseTopic{TopicID: answers[0].topic}
		for _, answer := range answers {
			b.traffic.FetchedBytes.Add(int64(len(answer.delivery.Batches)))
			p := answer.fetched()
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = x.leaderHint(answer, &leaders)
			topic.Partitions = append(topic.Partitions, p)
		}
		response.Topics = append(response.Topics, topic)
	}
	for _, node := range leaders {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: node.ID, Host: node.Host, Port: node.Port})
	}
	return response
}

func (a *shareAnswer) fetched() kmsg.ShareFetchResponseTopicPartition {
	p := kmsg.ShareFetchResponseTopicPartition{
		Partition: a.index, Records: a.delivery.Batches,
		ErrorCode: protocol.ErrorCode(a.fetchErr), ErrorMessage: protocol.ErrorMessage(a.fetchErr),
		AcknowledgeErrorCode: protocol.ErrorCode(a.acknowledgeErr), AcknowledgeErrorMessage: protocol.ErrorMessage(a.acknowledgeErr),
	}
	if p.Records == nil {
		p.Records = []byte{} // clients do not expect null
	}
	for _, r := range a.delivery.Ranges {
		p.AcquiredRecords = append(p.AcquiredRecords, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{FirstOffset: r.First, LastOffset: r.Last, DeliveryCount: r.Attempt})
	}
	return p
}

func checkShareFetch(request *kmsg.ShareFetchRequest) error {
	if request.ShareAcquireMode != batchOptimized && request.ShareAcquireMode != recordLimit {
		return fmt.Errorf("%w: %d is not an acquire mode", kerr.InvalidRequest, request.ShareAcquireMode)
	}
	if request.IsRenewAck && (request.MaxWaitMillis != 0 || request.MinBytes != 0 || request.MaxBytes != 0 || request.MaxRecords != 0) {
		return fmt.Errorf("%w: a fetch that renews must ask for no records and no wait", kerr.InvalidRequest)
	}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			if request.ShareSessionEpoch == openingEpoch && len(p.AcknowledgementBatches) > 0 {
				return fmt.Errorf("%w: a fetch that opens a session cannot acknowledge", kerr.InvalidRequest)
			}
		}
	}
	return nil
}

// exchangeJobs takes a member's acknowledgements, and gives it new jobs.
func (b *Broker) exchangeJobs(ctx context.Context, client protocol.Client, request *kmsg.ShareFetchRequest) (*shareExchange, error) {
	if err := checkShareFetch(request); err != nil {
		return nil, err
	}
	x, err := b.beginShare(client, request.GroupID, request.MemberID, request.ShareSessionEpoch)
	if err != nil {
		return nil, err
	}
	wait := min(max(time.Duration(request.MaxWaitMillis)*time.Millisecond, 0), maxWait)
	ctx, cancel := context.WithTimeout(ctx, wait+defaultWait)
	defer cancel()
	defer x.awaitCommits(ctx)
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			acknowledge(ctx, x, sharePartition{topic.TopicID, p.Partition}, p.AcknowledgementBatches, request.IsRenewAck)
		}
	}
	if request.ShareSessionEpoch == closingEpoch {
		x.session.end(false)
		return x, nil
	}
	forgotten := map[sharePartition]bool{}
	for _, topic := range request.ForgottenTopicsData {
		for _, index := range topic.Partitions {
			forgotten[sharePartition{topic.TopicID, index}] = true
		}
	}
	if err := x.session.update(request.ShareSessionEpoch == openingEpoch, x.answers, forgotten); err != nil {
		return nil, err
	}
	if request.MaxRecords > 0 && request.MaxBytes > 0 {
		x.poll(ctx, wait, queue.Want{
			Member: x.session.member.id, MaxRecords: int(request.MaxRecords), MaxBytes: min(int(request.MaxBytes), b.settings.FetchMaxBytes),
			WholeBatches: request.ShareAcquireMode == batchOptimized,
		})
	}
	return x, nil
}

// poll returns with the first job, whatever MinBytes says: its lock is running by then.
func (x *shareExchange) poll(ctx context.Context, wait time.Duration, want queue.Want) {
	wake, watched := make(chan struct{}, 1), map[*queue.Dispatcher]struct{}{}
	want.Wake = wake
	defer func() {
		for dispatcher := range watched {
			dispatcher.Unwatch(wake)
		}
	}()
	timeout, deadline := time.NewTimer(wait), time.Now().Add(wait)
	defer timeout.Stop()
	for !x.acquire(ctx, want, watched) {
		if x.patience > 0 && x.patience < time.Until(deadline) {
			deadline = time.Now().Add(x.patience)
			timeout.Reset(x.patience)
		}
		x.awaitCommits(ctx)
		select {
		case <-wake:
		case <-timeout.C:
			return
		case <-x.superseded:
			return
		case <-ctx.Done():
			return
		}
	}
}

// acquire asks the session's partitions in turn, and reports whether there is
// reason to reply: a job, or a partition that has begun to fail.
func (x *shareExchange) acquire(ctx context.Context, want queue.Want, watched map[*queue.Dispatcher]struct{}) (news bool) {
	s := x.session
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.turn
	for i := 0; i < len(s.sources) && want.MaxRecords > 0 && want.MaxBytes > 0; i++ {
		at := (first + i) % len(s.sources)
		source := s.sources[at]
		var delivery queue.Delivery
		dispatcher, err := x.open(ctx, source.sharePartition)
		if err == nil {
			if want.After = nil; x.byPartition[source.sharePartition] != nil {
				want.After = x.byPartition[source.sharePartition].commit
			}
			watched[dispatcher] = struct{}{}
			delivery, err = dispatcher.Acquire(ctx, want)
		}
		if err != nil || delivery.Count > 0 || source.failing {
			answer := x.answer(source.sharePartition)
			answer.delivery, answer.fetchErr = delivery, err
		}
		// A client that fetches ahead can acknowledge only once this fetch is answered,
		// and its jobs may be the very ones that leave no room for more.
		if delivery.Crowded && !s.servedAt.IsZero() {
			x.patience = max(time.Since(s.servedAt), minCrowdedWait)
		}
		if delivery.Count > 0 {
			s.held[source.sharePartition], s.turn, s.servedAt = dispatcher, at+1, time.Now()
			want.MaxRecords -= delivery.Count
			want.MaxBytes -= len(delivery.Batches)
		}
		news = news || delivery.Count > 0 || err != nil && (!source.failing || len(s.sources) == 1)
		source.failing = err != nil
	}
	return news || s.ended
}
