package scan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

const (
	fetchBytes          = 4 << 20
	partitionFetchBytes = 256 << 10

	earliestTime, latestTime = -2, -1
)

func (s *scanner) isolation() int8 {
	if s.Uncommitted {
		return 0
	}
	return 1
}

// locate makes a stretch for each partition that answers.
func (s *scanner) locate(ctx context.Context, given admin.Offsets) error {
	starts, startErr := s.list(ctx, earliestTime)
	ends, endErr := s.list(ctx, latestTime)
	if err := errors.Join(startErr, endErr); err != nil {
		return err
	}
	extent, at := admin.Extent{Start: starts, End: admin.Offsets{}}, given
	for partition, end := range ends {
		if _, both := starts[partition]; both {
			extent.End[partition] = end
		}
	}
	if s.Cursor == "" && s.From != nil {
		var err error
		if at, err = s.From.In(extent, func(millis int64) (admin.Offsets, error) { return s.list(ctx, millis) }); err != nil {
			return err
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(extent.End)) {
		p := &stretch{partition: partition, start: starts[partition], end: ends[partition]}
		offset, known := at[partition]
		if !known && s.Cursor == "" && s.From != nil {
			continue
		}
		// Forwards, a partition that the cursor lacks is new, and is read from its start.
		if p.at = extent.Clamp(partition, offset); !known && s.backwards {
			p.at = p.end
		}
		s.stretches = append(s.stretches, p)
	}
	return nil
}

// list leaves out the partitions that do not answer. Where no record is as late as the time, it gives -1.
func (s *scanner) list(ctx context.Context, timestamp int64) (admin.Offsets, error) {
	byLeader := map[int32][]kmsg.ListOffsetsRequestTopicPartition{}
	for partition, leader := range s.Leaders {
		byLeader[leader] = append(byLeader[leader], kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	delete(byLeader, -1)
	found := admin.Offsets{}
	for leader, partitions := range byLeader {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel, request.Topics = s.isolation(), []kmsg.ListOffsetsRequestTopic{{Topic: s.Topic, Partitions: partitions}}
		response, err := request.RequestWith(ctx, s.client.Broker(int(leader)))
		if err != nil {
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err == nil {
					found[p.Partition] = p.Offset
				} else if errors.Is(err, kerr.TopicAuthorizationFailed) {
					return nil, err
				}
			}
		}
	}
	return found, ctx.Err()
}

// read fetches until every stretch is read, or the page has cost enough.
func (s *scanner) read(ctx context.Context, deadline time.Time) (complete bool, err error) {
	for budget := maxReadBytes; ; {
		byLeader := map[int32][]*stretch{}
		for _, p := range s.stretches {
			if leader := s.Leaders[p.partition]; p.unread() {
				byLeader[leader] = append(byLeader[leader], p)
			}
		}
		if len(byLeader) == 0 {
			return true, nil
		}
		if budget <= 0 || time.Now().After(deadline) {
			return false, nil
		}
		for leader, stretches := range byLeader {
			if err := s.fetch(ctx, leader, stretches, &budget); err != nil {
				return false, err
			}
		}
	}
}

func (s *scanner) fetch(ctx context.Context, leader int32, stretches []*stretch, budget *int) error {
	topic, asked := kmsg.FetchRequestTopic{Topic: s.Topic, TopicID: s.TopicID}, map[int32]*stretch{}
	for _, p := range stretches {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset = p.partition, p.next
		// An even share, or a few long partitions would take the whole of every reply.
		partition.PartitionMaxBytes = int32(max(min(partitionFetchBytes, fetchBytes/len(stretches)), 16<<10))
		topic.Partitions, asked[p.partition] = append(topic.Partitions, partition), p
	}
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel, request.Topics = fetchBytes, s.isolation(), []kmsg.FetchRequestTopic{topic}
	response, err := request.RequestWith(ctx, s.client.Broker(int(leader)))
	if err != nil || len(response.Topics) == 0 {
		for _, p := range stretches {
			p.failed = true
		}
		return ctx.Err()
	}
	before := stretches[0].next
	for i := range response.Topics[0].Partitions {
		answer := &response.Topics[0].Partitions[i]
		if answer.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			return kerr.TopicAuthorizationFailed
		}
		if p := asked[answer.Partition]; p != nil && *budget > 0 {
			*budget -= s.take(p, answer, *budget)
		}
	}
	// The first partition is always given a batch, if it has one. So compaction has taken the rest.
	if first := stretches[0]; first.next == before && !first.failed && *budget > 0 {
		first.next = first.until
	}
	return nil
}

// take returns what decoding cost. A batch may expand a thousandfold, so it stops when that passes the budget.
func (s *scanner) take(p *stretch, answer *kmsg.FetchResponseTopicPartition, budget int) (cost int) {
	if p.failed = answer.ErrorCode != 0; p.failed {
		return 0
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: p.next, Topic: s.Topic, Partition: p.partition, IsolationLevel: kgo.ReadUncommitted()}
	if !s.Uncommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	fetched, next := kgo.ProcessFetchPartition(options, answer, &metered{kgo.DefaultDecompressor(), budget}, nil)
	p.next, p.failed = max(next, p.next), fetched.Err != nil && !errors.Is(fetched.Err, errSpent)
	cost = len(answer.RecordBatches)
	for _, r := range fetched.Records {
		cost += recordBytes + HeaderBytes*len(r.Headers) + Size(r)
		if r.Offset >= p.until {
			p.next = min(p.next, r.Offset)
		} else if s.Match == nil || s.Match(r) {
			p.matches = append(p.matches, r)
		}
	}
	return cost
}

var errSpent = errors.New("the page has cost enough")

// metered stops at the first batch after the budget is spent.
type metered struct {
	kgo.Decompressor
	budget int
}

func (m *metered) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if m.budget <= 0 {
		return nil, errSpent
	}
	plain, err := m.Decompressor.Decompress(data, codec)
	m.budget -= len(plain)
	return plain, err
}
