package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

const (
	readCommitted = 1

	firstFetchVersionWithHints = 16

	// A request at either epoch is a full one: it lists all its partitions, and ends
	// the session it names. The first also asks for a new session.
	openingEpoch = 0
	closingEpoch = -1
)

func (b *Broker) fetch(ctx context.Context, client protocol.Client, body kmsg.Request) protocol.Reply {
	request := body.(*kmsg.FetchRequest)
	if request.SessionEpoch == openingEpoch || request.SessionEpoch == closingEpoch {
		return b.fetchInFull(ctx, client, request)
	}
	return b.fetchChanges(ctx, client, request)
}

func (b *Broker) fetchInFull(ctx context.Context, client protocol.Client, request *kmsg.FetchRequest) protocol.Reply {
	b.sessions.end(callerOf(client), request.SessionID)
	p := newPoll(b, client, request)
	p.update(request)
	var s *session
	if request.SessionEpoch == openingEpoch {
		s = b.sessions.open(callerOf(client), p, usesTopicIDs(request))
	}
	if s == nil {
		defer p.close()
		p.run(ctx, b.fetchLimits(request), nil)
		return b.fetchReply(request, noSession, p)
	}
	defer b.sessions.release(s)
	p.watch()
	p.run(ctx, b.fetchLimits(request), s.ended)
	return b.fetchReply(request, s.id, p)
}

func (b *Broker) fetchChanges(ctx context.Context, client protocol.Client, request *kmsg.FetchRequest) protocol.Reply {
	s, err := b.sessions.resume(callerOf(client), request.SessionID, request.SessionEpoch, usesTopicIDs(request))
	if err != nil {
		return sessionFailure(err)
	}
	defer b.sessions.release(s)
	s.poll.update(request)
	s.poll.forget(request.ForgottenTopics)
	if len(s.poll.sources) == 0 {
		b.sessions.end(callerOf(client), s.id)
		return b.fetchReply(request, noSession, s.poll)
	}
	if !b.sessions.grow(s) {
		return sessionFailure(kerr.FetchSessionIDNotFound)
	}
	s.poll.run(ctx, b.fetchLimits(request), s.ended)
	return b.fetchReply(request, s.id, s.poll)
}

func usesTopicIDs(request *kmsg.FetchRequest) bool {
	return request.Version >= firstVersionWithTopicIDs
}

func sessionFailure(err error) protocol.Reply {
	response := kmsg.NewPtrFetchResponse()
	response.ErrorCode = protocol.ErrorCode(err)
	return protocol.Reply{Body: response}
}

func (b *Broker) fetchLimits(request *kmsg.FetchRequest) pollLimits {
	maxBytes := min(max(int(request.MaxBytes), 0), b.settings.FetchMaxBytes)
	return pollLimits{
		minBytes: min(int(request.MinBytes), max(maxBytes, 1)),
		maxBytes: maxBytes,
		wait:     min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxWait),
	}
}

func (b *Broker) fetchReply(request *kmsg.FetchRequest, sessionID int32, p *poll) protocol.Reply {
	response, sources := kmsg.NewPtrFetchResponse(), p.takeNews()
	response.SessionID = sessionID
	if len(sources) > 0 {
		b.rereads.note(p.client.ID, sources)
	}
	answers, records := make([]kmsg.FetchResponseTopicPartition, len(sources)), make([]protocol.Records, len(sources))
	var leaders []cluster.Node
	first := 0 // of the present topic
	for i, s := range sources {
		answers[i] = s.answer(p.committed)
		if s.err != nil && request.Version >= firstFetchVersionWithHints {
			hint := &answers[i].CurrentLeader
			hint.LeaderID, hint.LeaderEpoch = b.leaderHint(s.topic, s.key.index, s.err, &leaders)
		}
		records[i] = p.deliver(s, request.SessionEpoch > openingEpoch)
		if next := i + 1; next == len(sources) || sources[next].key.topic != s.key.topic {
			response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: s.key.topic.name, TopicID: s.key.topic.id, Partitions: answers[first:next]})
			first = next
		}
	}
	for _, node := range leaders {
		response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: rackOf(node)})
	}
	b.traffic.noteFetched(records)
	return protocol.Reply{Body: response, Records: records}
}

func (s *source) answer(committed bool) kmsg.FetchResponseTopicPartition {
	answer := kmsg.NewFetchResponseTopicPartition()
	answer.Partition = s.key.index
	if s.err != nil {
		answer.ErrorCode, answer.HighWatermark = protocol.ErrorCode(s.err), -1
		return answer
	}
	answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = s.offsets.End, s.offsets.Stable, s.offsets.Start
	if committed {
		answer.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(s.aborted))
		for i, aborted := range s.aborted {
			answer.AbortedTransactions[i].ProducerID, answer.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.FirstOffset
		}
	}
	return answer
}
