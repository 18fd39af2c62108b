package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// offsets holds one offset for partitions of one topic.
type offsets map[int32]int64

// extent is where each partition of a topic starts and ends.
type extent struct{ start, end offsets }

func (e extent) clamp(partition int32, offset int64) int64 {
	return min(max(offset, e.start[partition]), e.end[partition])
}

func (e extent) records() (total int64) {
	for partition, end := range e.end {
		total += end - e.start[partition]
	}
	return total
}

// listOffsets waits out elections, and fails unless every partition answers.
func listOffsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (offsets, error) {
	var listed kadm.ListedOffsets
	err := retry(ctx, func() (err error) {
		if listed, err = list(ctx, topic); err != nil {
			return err
		}
		if _, missing := listed[topic][-1]; missing {
			return errNoTopic
		}
		return listed.Error()
	})
	if err != nil {
		return nil, fmt.Errorf("offsets of topic %q: %w", topic, err)
	}
	found := offsets{}
	for partition, o := range listed[topic] {
		found[partition] = o.Offset
	}
	return found, nil
}

func (s *session) extent(ctx context.Context, topic string) (e extent, err error) {
	if e.start, err = listOffsets(ctx, topic, s.ListStartOffsets); err != nil {
		return e, err
	}
	e.end, err = listOffsets(ctx, topic, s.ListEndOffsets)
	return e, err
}

// resolve finds a position in each partition, within the extent.
func (s *session) resolve(ctx context.Context, topic string, at position, e extent) (offsets, error) {
	var byTime offsets
	if at.kind == atTime {
		var err error
		byTime, err = listOffsets(ctx, topic, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return s.ListOffsetsAfterMilli(ctx, at.millis(), topics...)
		})
		if err != nil {
			return nil, err
		}
	}
	resolved := offsets{}
	for partition, end := range e.end {
		switch at.kind {
		case earliest:
			resolved[partition] = e.start[partition]
		case latest:
			resolved[partition] = end
		case atOffset:
			resolved[partition] = e.clamp(partition, at.offset)
		case atTime:
			resolved[partition] = e.clamp(partition, byTime[partition])
		}
	}
	return resolved, nil
}

// committed returns a group's offsets by topic; none if the group does not exist.
func (s *session) committed(ctx context.Context, group string) (map[string]offsets, error) {
	var fetched kadm.OffsetResponses
	err := retry(ctx, func() (err error) {
		fetched, err = s.FetchOffsets(ctx, group)
		return cmp.Or(err, fetched.Error())
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("offsets of group %q: %w", group, err)
	}
	byTopic := map[string]offsets{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At < 0 {
			return
		}
		if byTopic[o.Topic] == nil {
			byTopic[o.Topic] = offsets{}
		}
		byTopic[o.Topic][o.Partition] = o.At
	})
	return byTopic, nil
}

func checkPartitions(topic kadm.TopicDetail, partitions []int32) error {
	for _, partition := range partitions {
		if _, exists := topic.Partitions[partition]; !exists {
			return fmt.Errorf("topic %q has no partition %d; its partitions are 0 to %d", topic.Topic, partition, len(topic.Partitions)-1)
		}
	}
	return nil
}

// availableExtent leaves out the partitions that do not answer soon, for
// commands that must work while part of the cluster is down.
func (s *session) availableExtent(ctx context.Context, topic string) extent {
	list := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]kadm.ListedOffset {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout/2)
		defer cancel()
		listed, _ := list(ctx, topic)
		return listed[topic]
	}
	starts, ends := list(s.ListStartOffsets), list(s.ListEndOffsets)
	e := extent{offsets{}, offsets{}}
	for partition, end := range ends {
		if start, found := starts[partition]; found && start.Err == nil && end.Err == nil {
			e.start[partition], e.end[partition] = start.Offset, end.Offset
		}
	}
	return e
}

// at is the partition's offset, or nil.
func (o offsets) at(partition int32) *int64 {
	if offset, found := o[partition]; found {
		return &offset
	}
	return nil
}

// only keeps the given partitions, or all if none is given.
func (o offsets) only(partitions []int32) offsets {
	if len(partitions) == 0 {
		return o
	}
	kept := offsets{}
	for _, partition := range partitions {
		if offset, found := o[partition]; found {
			kept[partition] = offset
		}
	}
	return kept
}
