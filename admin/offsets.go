package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Offsets holds one offset for partitions of one topic.
type Offsets map[int32]int64

// Extent is where each partition of a topic starts and ends.
type Extent struct{ Start, End Offsets }

// Clamp is the nearest offset within the partition.
func (e Extent) Clamp(partition int32, offset int64) int64 {
	return min(max(offset, e.Start[partition]), e.End[partition])
}

// Records counts the offsets of all partitions.
func (e Extent) Records() (total int64) {
	for partition, end := range e.End {
		total += end - e.Start[partition]
	}
	return total
}

// ListOffsets waits out elections, and fails unless every partition answers.
func ListOffsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) (Offsets, error) {
	var listed kadm.ListedOffsets
	err := Retry(ctx, func() (err error) {
		if listed, err = list(ctx, topic); err != nil {
			return err
		}
		if _, missing := listed[topic][-1]; missing {
			return ErrNoTopic
		}
		return listed.Error()
	})
	if err != nil {
		return nil, fmt.Errorf("offsets of topic %q: %w", topic, err)
	}
	found := Offsets{}
	for partition, o := range listed[topic] {
		found[partition] = o.Offset
	}
	return found, nil
}

// Extent fails unless every partition answers.
func (c *Client) Extent(ctx context.Context, topic string) (e Extent, err error) {
	if e.Start, err = ListOffsets(ctx, topic, c.ListStartOffsets); err != nil {
		return e, err
	}
	e.End, err = ListOffsets(ctx, topic, c.ListEndOffsets)
	return e, err
}

// Resolve finds a position in each partition, within the extent.
func (c *Client) Resolve(ctx context.Context, topic string, at Position, e Extent) (Offsets, error) {
	return at.In(e, func(millis int64) (Offsets, error) {
		return ListOffsets(ctx, topic, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return c.ListOffsetsAfterMilli(ctx, millis, topics...)
		})
	})
}

// In is Resolve with any way to look up a time, for which -1 is the end. What that leaves out stays out.
func (p Position) In(e Extent, lookUp func(millis int64) (Offsets, error)) (resolved Offsets, err error) {
	var byTime Offsets
	if p.Kind == atTime {
		if byTime, err = lookUp(p.millis()); err != nil {
			return nil, err
		}
	}
	resolved = Offsets{}
	for partition, end := range e.End {
		switch found, answered := byTime[partition]; {
		case p.Kind == Earliest:
			resolved[partition] = e.Start[partition]
		case p.Kind == latest, found < 0:
			resolved[partition] = end
		case p.Kind == atOffset:
			resolved[partition] = e.Clamp(partition, p.offset)
		case answered:
			resolved[partition] = e.Clamp(partition, found)
		}
	}
	return resolved, nil
}

// Committed returns a group's offsets by topic; none if the group does not exist.
func (c *Client) Committed(ctx context.Context, group string) (map[string]Offsets, error) {
	var fetched kadm.OffsetResponses
	err := Retry(ctx, func() (err error) {
		fetched, err = c.FetchOffsets(ctx, group)
		return cmp.Or(err, fetched.Error())
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("offsets of group %q: %w", group, err)
	}
	byTopic := map[string]Offsets{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At < 0 {
			return
		}
		if byTopic[o.Topic] == nil {
			byTopic[o.Topic] = Offsets{}
		}
		byTopic[o.Topic][o.Partition] = o.At
	})
	return byTopic, nil
}

// CheckPartitions refuses one that the topic lacks.
func CheckPartitions(topic kadm.TopicDetail, partitions []int32) error {
	for _, partition := range partitions {
		if _, exists := topic.Partitions[partition]; !exists {
			return Mistake(fmt.Sprintf("topic %q has no partition %d; its partitions are 0 to %d", topic.Topic, partition, len(topic.Partitions)-1))
		}
	}
	return nil
}

// AvailableExtent leaves out the partitions that do not answer soon, for
// commands that must work while part of the cluster is down.
func (c *Client) AvailableExtent(ctx context.Context, topic string) Extent {
	list := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]kadm.ListedOffset {
		ctx, cancel := context.WithTimeout(ctx, briefWait)
		defer cancel()
		listed, _ := list(ctx, topic)
		return listed[topic]
	}
	starts, ends := list(c.ListStartOffsets), list(c.ListEndOffsets)
	e := Extent{Offsets{}, Offsets{}}
	for partition, end := range ends {
		if start, found := starts[partition]; found && start.Err == nil && end.Err == nil {
			e.Start[partition], e.End[partition] = start.Offset, end.Offset
		}
	}
	return e
}

// At is the partition's offset, or nil.
func (o Offsets) At(partition int32) *int64 {
	if offset, found := o[partition]; found {
		return &offset
	}
	return nil
}

// Only keeps the given partitions, or all if none is given.
func (o Offsets) Only(partitions []int32) Offsets {
	if len(partitions) == 0 {
		return o
	}
	kept := Offsets{}
	for _, partition := range partitions {
		if offset, found := o[partition]; found {
			kept[partition] = offset
		}
	}
	return kept
}
