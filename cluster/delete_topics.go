package cluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// TopicRef names a topic by its name or by its id.
type TopicRef struct {
	Name string
	ID   [16]byte
}

// Deleted is what became of a TopicRef. It has both name and id if the topic was found.
type Deleted struct {
	TopicRef
	Err error
}

// DeleteTopics deletes topics in one change, and returns a result for each once
// no node serves them.
func (c *Cluster) DeleteTopics(ctx context.Context, topics []TopicRef) []Deleted {
	// Names become ids here, once, so that a retry cannot hit a topic created since.
	var image *Image
	var err error
	if c.settings.DeleteTopics {
		image, err = c.refresh(ctx)
	} else {
		err = fmt.Errorf("%w: delete.topic.enable is false", kerr.TopicDeletionDisabled)
	}
	results := make([]Deleted, len(topics))
	for i, ref := range topics {
		if results[i] = (Deleted{TopicRef: ref, Err: err}); err == nil {
			results[i].TopicRef, results[i].Err = resolveDeletion(image, ref)
		}
	}
	if err != nil {
		return results
	}

	request := &clusterpb.Request{}
	var asked []int
	repeated := repeats(results, func(d Deleted) TopicRef { return d.TopicRef })
	for i, result := range results {
		if repeated[result.TopicRef] {
			results[i] = Deleted{TopicRef: topics[i], Err: errRepeatedTopic}
		} else if result.Err == nil {
			request.Deletions, asked = append(request.Deletions, result.ID[:]), append(asked, i)
		}
	}
	if len(asked) > 0 {
		_, err = c.change(ctx, request)
	}
	for _, i := range asked {
		results[i].Err = err
	}
	return results
}

func resolveDeletion(image *Image, ref TopicRef) (TopicRef, error) {
	var topic *Topic
	switch byName, byID := ref.Name != "", ref.ID != [16]byte{}; {
	case byName == byID:
		return ref, fmt.Errorf("%w: give either the topic's name or its id", kerr.InvalidRequest)
	case byName:
		if topic = image.Topic(ref.Name); topic == nil {
			return ref, unknownTopic(ref.Name)
		}
	default:
		if topic = image.TopicByID(ref.ID); topic == nil {
			return ref, fmt.Errorf("%w: no topic has this id", kerr.UnknownTopicID)
		}
	}
	ref = TopicRef{Name: topic.Name, ID: topic.ID}
	if topic.Internal {
		return ref, fmt.Errorf("%w: %s is internal and cannot be deleted", kerr.InvalidRequest, topic.Name)
	}
	return ref, nil
}

func unknownTopic(name string) error {
	return fmt.Errorf("%w: topic %q does not exist", kerr.UnknownTopicOrPartition, name)
}

func (p *planner) delete(id [16]byte) {
	if topic := p.image.TopicByID(id); topic != nil {
		p.change.DeletedTopics = append(p.change.DeletedTopics, id[:])
		p.touch(topic)
	}
}
