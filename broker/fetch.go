package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

const (
	readCommitted = 1

	firstFetchVersionWithHints = 16
)

// fetch keeps no sessions. It answers with session id 0, which tells a client to
// go on sending full requests.
func (b *Broker) fetch(ctx context.Context, _ protocol.Client, body kmsg.Request) protocol.Reply {
	request := body.(*kmsg.FetchRequest)
	if full := request.SessionEpoch == 0 || request.SessionEpoch == -1; !full {
		response := kmsg.NewPtrFetchResponse()
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return protocol.Reply{Body: response}
	}
	poll := b.newPoll(request)
	if wait := min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxWait); !poll.read(ctx) && wait > 0 {
		poll.await(ctx, wait)
	}
	return b.fetchReply(request, poll.sources)
}

// poll is one Fetch, from its first read until it has enough or its time is up.
type poll struct {
	sources            []source
	minBytes, maxBytes int
	barriers           barriers
}

// source is one requested partition, and what was last read from it.
type source struct {
	asked     *kmsg.FetchRequestTopicPartition
	topic     *cluster.Topic
	partition *partition.Partition

	records protocol.Records
	offsets partition.Offsets
	err     error
}

func (b *Broker) newPoll(request *kmsg.FetchRequest) poll {
	p := poll{maxBytes: min(max(int(request.MaxBytes), 0), b.settings.FetchMaxBytes)}
	p.minBytes = min(int(request.MinBytes), max(p.maxBytes, 1))
	count := 0
	for _, requested := range request.Topics {
		count += len(requested.Partitions)
	}
	p.sources = make([]source, 0, count)
	image := b.cluster.Image()
	for _, requested := range request.Topics {
		topic, err := findTopic(image, request.Version, requested.Topic, requested.TopicID)
		for i := range requested.Partitions {
			s := source{asked: &requested.Partitions[i], topic: topic, err: err}
			if err == nil {
				s.partition, s.err = b.cluster.Local(topic, s.asked.Partition)
			}
			p.sources = append(p.sources, s)
		}
	}
	return p
}

// await reads again whenever a partition changes, until there is enough.
func (p *poll) await(ctx context.Context, wait time.Duration) {
	watcher := partition.NewWatcher()
	defer watcher.Close()
	for i := range p.sources {
		watcher.Watch(p.sources[i].partition) // an error would have been answered at once
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	// The first round catches what came before the watching began.
	for !p.read(ctx) {
		select {
		case <-watcher.Woken():
		case <-timeout.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

// read replaces what the sources hold, and reports whether to answer now.
func (p *poll) read(ctx context.Context) (enough bool) {
	total := 0
	for i := range p.sources {
		s := &p.sources[i]
		if s.err == nil {
			// The first batch is sent whatever its size, or a consumer could be stuck behind it.
			p.readSource(ctx, s, min(int(s.asked.PartitionMaxBytes), p.maxBytes-total), total == 0)
		}
		if s.records != nil {
			total += s.records.Len()
		}
		enough = enough || s.err != nil || total > 0 && s.hasBacklog()
	}
	return enough || total >= p.minBytes || len(p.sources) == 0
}

func (p *poll) readSource(ctx context.Context, s *source, maxBytes int, atLeastOne bool) {
	if s.read(maxBytes, atLeastOne); !errors.Is(s.err, kerr.OffsetOutOfRange) {
		return
	}
	// This error makes a consumer skip or repeat records, so only a proven leader may give it.
	if p.barriers == nil {
		p.barriers = barriers{}
	}
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	if s.err = p.barriers.pass(ctx, s.partition); s.err == nil {
		s.read(maxBytes, atLeastOne)
	}
}

func (s *source) read(maxBytes int, atLeastOne bool) {
	if s.records != nil {
		s.records.Close()
		s.records = nil
	}
	if s.err = s.partition.CheckEpoch(s.asked.CurrentLeaderEpoch); s.err == nil {
		s.records, s.offsets, s.err = s.partition.Read(s.asked.FetchOffset, max(maxBytes, 0), atLeastOne)
	}
}

// hasBacklog reports records that this reply cannot carry, and that waiting would only delay.
func (s *source) hasBacklog() bool {
	if s.records == nil {
		return s.asked.FetchOffset < s.offsets.End
	}
	return s.records.Short()
}

func (b *Broker) fetchReply(request *kmsg.FetchRequest, sources []source) protocol.Reply {
	response := kmsg.NewPtrFetchResponse()
	response.Topics = make([]kmsg.FetchResponseTopic, len(request.Topics))
	answers, records := make([]kmsg.FetchResponseTopicPartition, len(sources)), make([]protocol.Records, len(sources))
	var leaders []cluster.Node
	for i := range sources {
		s, answer := &sources[i], &answers[i]
		answer.Default()
		answer.Partition, records[i] = s.asked.Partition, s.records
		if s.err != nil {
			answer.ErrorCode, answer.HighWatermark = protocol.ErrorCode(s.err), -1
			if request.Version >= firstFetchVersionWithHints {
				answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = b.leaderHint(s.topic, s.asked.Partition, s.err, &leaders)
			}
			continue
		}
		answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = s.offsets.End, s.offsets.End, s.offsets.Start
		if request.IsolationLevel == readCommitted {
			answer.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
		}
	}
	for i, topic := range request.Topics {
		n := len(topic.Partitions)
		response.Topics[i] = kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: answers[:n]}
		answers = answers[n:]
	}
	for _, node := range leaders {
		response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port})
	}
	return protocol.Reply{Body: response, Records: records}
}
