package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// Default stands for the cluster's default in a NewTopic's counts.
const Default = -1

// NewTopic describes a topic to create. With Assignments, both counts are Default.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Assignments       []Assignment
	Configs           map[string]string

	internal bool
}

// Assignment gives one partition its replicas, the preferred leader first.
type Assignment struct {
	Partition int32
	Replicas  []int32
}

// Created is what became of a NewTopic. The counts are -1 after an error.
type Created struct {
	ID                [16]byte
	Partitions        int32
	ReplicationFactor int16
	Err               error
}

// CreateTopics creates topics in one change, and returns a result for each once
// clients can use them through any node.
func (c *Cluster) CreateTopics(ctx context.Context, topics []NewTopic, validateOnly bool) []Created {
	results := make([]Created, len(topics))
	request := &clusterpb.Request{ValidateOnly: validateOnly}
	var asked []int
	repeated := repeats(topics, func(t NewTopic) string { return t.Name })
	for i, topic := range topics {
		creation, err := c.creation(topic)
		if repeated[topic.Name] {
			err = errRepeatedTopic
		}
		results[i] = Created{Partitions: -1, ReplicationFactor: -1, Err: err}
		if err == nil {
			request.Creations, asked = append(request.Creations, creation), append(asked, i)
		}
	}
	if len(asked) == 0 {
		return results
	}
	reply, err := c.change(ctx, request)
	for at, i := range asked {
		if err != nil {
			results[i].Err = err
		} else if results[i].Err = errorOf(reply.Outcomes[at]); results[i].Err == nil {
			layout := request.Creations[at].Layout
			results[i] = Created{ID: idFrom(reply.Outcomes[at].Topic), Partitions: layout.Partitions, ReplicationFactor: int16(layout.ReplicationFactor)}
		}
	}
	return results
}

// creation makes the checks that need no current metadata, and fills in defaults.
func (c *Cluster) creation(topic NewTopic) (*clusterpb.Creation, error) {
	if err := ValidateTopicName(topic.Name); err != nil {
		return nil, err
	}
	layout, err := c.layout(topic)
	if _, configErr := c.Settings().Topic(topic.Configs); configErr != nil {
		err = configErr
	}
	if reserved(topic.Name) && !topic.internal {
		err = fmt.Errorf("%w: the name %q is reserved for an internal topic", kerr.InvalidRequest, topic.Name)
	}
	if err != nil {
		// Kafka reports this before any other fault, and "create if absent" relies on it.
		if c.Image().Topic(topic.Name) != nil {
			err = alreadyExists(topic.Name)
		}
		return nil, err
	}
	token := newToken()
	return &clusterpb.Creation{Token: token[:], Name: topic.Name, Internal: topic.internal, Configs: topic.Configs, Layout: layout}, nil
}

func (c *Cluster) layout(topic NewTopic) (*clusterpb.Layout, error) {
	if len(topic.Assignments) > 0 {
		return assignedLayout(topic)
	}
	partitions, factor := topic.Partitions, topic.ReplicationFactor
	if partitions == Default {
		partitions = c.settings.NumPartitions
	}
	if factor == Default {
		factor = c.settings.ReplicationFactor(c.Size())
	}
	switch {
	case factor < 1:
		return nil, fmt.Errorf("%w: the replication factor must be at least 1, or -1 for the default, not %d", kerr.InvalidReplicationFactor, factor)
	case partitions < 1:
		return nil, fmt.Errorf("%w: the number of partitions must be at least 1, or -1 for the default, not %d", kerr.InvalidPartitions, partitions)
	case factor == 2 && c.Size() >= 3:
		// The majority of two is two, so they would survive no failure.
		factor = 3
	}
	return &clusterpb.Layout{Partitions: partitions, ReplicationFactor: int32(factor), DefaultFactor: topic.ReplicationFactor == Default}, nil
}

func assignedLayout(topic NewTopic) (*clusterpb.Layout, error) {
	if topic.Partitions != Default || topic.ReplicationFactor != Default {
		return nil, fmt.Errorf("%w: with an assignment, the number of partitions and the replication factor must be -1", kerr.InvalidRequest)
	}
	ordered := make([]*clusterpb.Replicas, len(topic.Assignments))
	for _, a := range topic.Assignments {
		if a.Partition < 0 || int(a.Partition) >= len(ordered) || ordered[a.Partition] != nil {
			return nil, fmt.Errorf("%w: the assignment must have each partition from 0 to %d once, and has a stray %d",
				kerr.InvalidReplicaAssignment, len(ordered)-1, a.Partition)
		}
		ordered[a.Partition] = &clusterpb.Replicas{Nodes: a.Replicas}
	}
	return &clusterpb.Layout{Partitions: int32(len(ordered)), ReplicationFactor: int32(len(ordered[0].Nodes)), Assignments: ordered}, nil
}

func alreadyExists(name string) error {
	return fmt.Errorf("%w: Topic '%s' already exists.", kerr.TopicAlreadyExists, name) //nolint:staticcheck // Kafka's wording, which scripts match
}

func (p *planner) create(creation *clusterpb.Creation) (id [16]byte, err error) {
	token := token(creation.Token)
	existing := p.image.Topic(creation.Name)
	if existing != nil && tokenOf(existing.ID) == token {
		p.touch(existing)
		return existing.ID, nil
	}
	// An attempt that was held up must not bring back a topic deleted since.
	if id, deleted := p.findTombstone(token); deleted {
		return id, nil
	}
	if existing != nil {
		p.touch(existing)
		return id, alreadyExists(creation.Name)
	}
	if p.request.Seen < p.image.forgotten {
		return id, fmt.Errorf("%w: the request was made on metadata that is long out of date", kerr.RequestTimedOut)
	}
	if other := p.collision(creation.Name); other != "" {
		return id, fmt.Errorf("%w: topic %q collides with topic %q, because '.' and '_' count as the same", kerr.InvalidTopicException, creation.Name, other)
	}
	id = topicID(token, p.nextVersion())
	if err := p.extend(Topic{ID: id, Name: creation.Name, Internal: creation.Internal, Configs: creation.Configs, DefaultFactor: creation.Layout.DefaultFactor}, creation.Layout); err != nil {
		return id, err
	}
	if p.byCollisionKey != nil {
		p.byCollisionKey[collisionKey(creation.Name)] = creation.Name
	}
	return id, nil
}

func (p *planner) findTombstone(t token) (id [16]byte, found bool) {
	if p.tombstoned == nil {
		p.tombstoned = map[token][16]byte{}
		for _, s := range p.image.shards {
			for i := len(s.tombstones) - 1; i >= 0 && s.tombstones[i].version > p.request.Seen; i-- {
				p.tombstoned[tokenOf(s.tombstones[i].topic)] = s.tombstones[i].topic
			}
		}
	}
	id, found = p.tombstoned[t]
	return id, found
}

// collision is the topic whose name is too much like this one, or empty.
func (p *planner) collision(name string) string {
	if !strings.ContainsAny(name, "._") {
		return ""
	}
	if p.byCollisionKey == nil {
		p.byCollisionKey = make(map[string]string, len(p.image.byName))
		for other := range p.image.byName {
			p.byCollisionKey[collisionKey(other)] = other
		}
	}
	return p.byCollisionKey[collisionKey(name)]
}
