package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// NewPartitions asks for a topic to have Count partitions.
type NewPartitions struct {
	Topic string
	Count int32
	// Assignments are the replicas of each added partition, or nil to have them placed.
	Assignments [][]int32
}

// CreatePartitions grows topics in one change, and returns a result for each
// once clients can use the new partitions through any node.
func (c *Cluster) CreatePartitions(ctx context.Context, topics []NewPartitions, validateOnly bool) []error {
	image, err := c.refresh(ctx)
	if err != nil {
		return slices.Repeat([]error{err}, len(topics))
	}
	errs := make([]error, len(topics))
	request := &clusterpb.Request{ValidateOnly: validateOnly}
	var asked []int
	repeated := repeats(topics, func(t NewPartitions) string { return t.Topic })
	for i, wanted := range topics {
		growth, err := growthOf(image, wanted)
		if repeated[wanted.Topic] {
			err = errRepeatedTopic
		}
		if errs[i] = err; err == nil {
			request.Growths, asked = append(request.Growths, growth), append(asked, i)
		}
	}
	if len(asked) == 0 {
		return errs
	}
	reply, err := c.change(ctx, request)
	for at, i := range asked {
		if errs[i] = err; err == nil {
			errs[i] = errorOf(reply.Outcomes[at])
		}
	}
	return errs
}

func growthOf(image *Image, wanted NewPartitions) (*clusterpb.Growth, error) {
	topic := image.Topic(wanted.Topic)
	if topic == nil {
		return nil, unknownTopic(wanted.Topic)
	}
	if topic.Internal {
		return nil, fmt.Errorf("%w: %s cannot grow, because what it holds would be looked for in other partitions", kerr.InvalidRequest, topic.Name)
	}
	if err := checkGrowth(topic, wanted.Count, len(wanted.Assignments), wanted.Assignments != nil); err != nil {
		return nil, err
	}
	growth := &clusterpb.Growth{Topic: topic.ID[:], Total: wanted.Count}
	for _, replicas := range wanted.Assignments {
		growth.Assignments = append(growth.Assignments, &clusterpb.Replicas{Nodes: replicas})
	}
	return growth, nil
}

func checkGrowth(topic *Topic, total int32, assignments int, assigned bool) error {
	added := int(total) - len(topic.Partitions)
	if added <= 0 {
		return fmt.Errorf("%w: topic %q already has %d partitions, so %d would not be an increase", kerr.InvalidPartitions, topic.Name, len(topic.Partitions), total)
	}
	if assigned && assignments != added {
		return fmt.Errorf("%w: %d partitions are to be added, but the assignment has %d", kerr.InvalidReplicaAssignment, added, assignments)
	}
	return nil
}

func (p *planner) grow(growth *clusterpb.Growth) error {
	topic := p.image.TopicByID(idFrom(growth.Topic))
	if topic == nil {
		return fmt.Errorf("%w: the topic has just been deleted", kerr.UnknownTopicOrPartition)
	}
	if hasGrown(topic, growth) {
		p.touch(topic)
		return nil
	}
	if err := checkGrowth(topic, growth.Total, len(growth.Assignments), len(growth.Assignments) > 0); err != nil {
		return err
	}
	grown := *topic
	grown.FormerSizes = append(slices.Clip(topic.FormerSizes), FormerSize{int32(len(topic.Partitions)), time.Now().UnixMilli()})
	return p.extend(grown, &clusterpb.Layout{
		Partitions:        growth.Total - int32(len(topic.Partitions)),
		ReplicationFactor: int32(len(topic.Partitions[0].Replicas)),
		Assignments:       growth.Assignments,
	})
}

// hasGrown recognises an earlier attempt: the requester saw fewer partitions, and
// now the topic is as it asked.
func hasGrown(topic *Topic, growth *clusterpb.Growth) bool {
	if len(topic.Partitions) != int(growth.Total) {
		return false
	}
	newest := topic.Partitions[len(topic.Partitions)-len(growth.Assignments):]
	return slices.EqualFunc(newest, growth.Assignments, func(p Partition, r *clusterpb.Replicas) bool {
		return slices.Equal(p.Replicas, r.Nodes)
	})
}
