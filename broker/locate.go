package broker

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// firstVersionWithTopicIDs is where both Produce and Fetch stop naming topics.
const firstVersionWithTopicIDs = 13

// topicName is a topic as a client calls it: by name or by id.
type topicName struct {
	byID bool
	name string
	id   [16]byte
}

// permittedTopic looks a topic up for a client that needs a permission on it. A
// name gets the same refusal whether the topic exists or not; an id cannot be guessed.
func (b *Broker) permittedTopic(client protocol.Client, p permission, image *cluster.Image, called topicName) (topic *cluster.Topic, _ error) {
	if !called.byID {
		topic = image.Topic(called.name)
	} else if topic = image.TopicByID(called.id); topic != nil {
		called.name = topic.Name
	} else {
		return nil, kerr.UnknownTopicID
	}
	if err := b.authorize(client, p, called.name); err != nil {
		return nil, err
	}
	if topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return topic, nil
}

// ledPartition returns a partition that this node leads in the epoch the client believes current.
func (b *Broker) ledPartition(topic *cluster.Topic, index, currentLeaderEpoch int32) (*partition.Partition, error) {
	led, err := b.cluster.Local(topic, index)
	if err != nil {
		return nil, err
	}
	return led, led.CheckEpoch(currentLeaderEpoch)
}

// leaderHint tells a client that err sent away where to go, sparing it a Metadata
// request. It adds the leader to nodes, which the reply must list.
func (b *Broker) leaderHint(topic *cluster.Topic, index int32, err error, nodes *[]cluster.Node) (leader, epoch int32) {
	fenced := errors.Is(err, kerr.FencedLeaderEpoch)
	if !fenced && !errors.Is(err, kerr.NotLeaderForPartition) || topic == nil || index < 0 || int(index) >= len(topic.Partitions) {
		return -1, -1
	}
	topic = b.cluster.AfterHandOver(topic, index)
	_, notHere := b.cluster.Local(topic, index)
	leadership := b.cluster.Leadership(topic.Partitions[index])
	node, known := b.cluster.Image().Node(leadership.Leader)
	// Pointing at ourselves while we are not ready would make clients retry without a pause.
	if !known || node.ID == b.cluster.Self() && !fenced && notHere != nil {
		return -1, -1
	}
	if !lists(*nodes, node.ID) {
		*nodes = append(*nodes, node)
	}
	return leadership.Leader, leadership.Epoch
}

// barriers proves, once per shard, that this node still led after a request
// arrived. A deposed leader that does not know it yet would otherwise report an
// end of the log that the cluster has already passed.
type barriers map[*partition.Shard]error

func (done barriers) pass(ctx context.Context, led *partition.Partition) error {
	err, passed := done[led.Shard()]
	if !passed {
		err = led.Barrier(ctx)
		done[led.Shard()] = err
	}
	return err
}
