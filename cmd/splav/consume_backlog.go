package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/admin"
)

// A backlog is what --to-end has yet to read.
type backlog struct {
	next        admin.Offsets // only of partitions that are not finished
	end         admin.Offsets
	uncommitted bool
}

func newBacklog(start, end admin.Offsets, uncommitted bool) *backlog {
	b := &backlog{next: admin.Offsets{}, end: end, uncommitted: uncommitted}
	for partition, offset := range start {
		if offset < end[partition] {
			b.next[partition] = offset
		}
	}
	return b
}

func (b *backlog) empty() bool { return len(b.next) == 0 }

func (b *backlog) advance(partition int32, to int64) {
	switch next, unfinished := b.next[partition]; {
	case to >= b.end[partition]:
		delete(b.next, partition)
	case unfinished && to > next:
		b.next[partition] = to
	}
}

// take reports whether the record lies before the end.
func (b *backlog) take(r *kgo.Record) bool {
	b.advance(r.Partition, r.Offset+1)
	return r.Offset < b.end[r.Partition]
}

// refresh drops what will never arrive: records that retention or compaction
// removed, and those that other members of the group have read.
func (b *backlog) refresh(ctx context.Context, s *session, topic, group string) error {
	starts, err := admin.ListOffsets(ctx, topic, s.ListStartOffsets)
	if err != nil {
		return err
	}
	for partition, offset := range starts {
		b.advance(partition, offset)
	}
	if group != "" {
		committed, err := s.Committed(ctx, group)
		if err != nil {
			return err
		}
		for partition, offset := range committed[topic] {
			b.advance(partition, offset)
		}
	}
	return b.skipEmptyBatches(ctx, s, topic)
}

// skipEmptyBatches fetches by hand, since the client passes over the batches that
// compaction emptied, and aborted ones, without telling how far it got.
func (b *backlog) skipEmptyBatches(ctx context.Context, s *session, name string) error {
	topic, err := s.Topic(ctx, name)
	if err != nil {
		return err
	}
	for partition, next := range b.next {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, next, readBufferBytes
		request := kmsg.NewPtrFetchRequest()
		if !b.uncommitted {
			request.IsolationLevel = 1
		}
		request.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(ctx, s.raw.Broker(int(topic.Partitions[partition].Leader)))
		if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			continue // leadership is moving; the next refresh tries again
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: next, KeepControlRecords: true, IsolationLevel: isolation(b.uncommitted)}
		fetched, reached := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if len(fetched.Records) > 0 {
			reached = fetched.Records[0].Offset
		}
		b.advance(partition, reached)
	}
	return nil
}
