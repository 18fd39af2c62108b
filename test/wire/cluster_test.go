package wire

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// cluster is one test's way to a set of nodes.
type cluster struct {
	t       *testing.T
	brokers []string
}

// run starts a subtest on the same nodes.
func (c cluster) run(name string, test func(*testing.T, cluster)) {
	c.t.Run(name, func(t *testing.T) { test(t, cluster{t, c.brokers}) })
}

func (c cluster) dial() *conn {
	c.t.Helper()
	return dial(c.t, c.brokers[0])
}

func (c cluster) dialEach() []*conn {
	c.t.Helper()
	var conns []*conn
	for _, address := range c.brokers {
		conns = append(conns, dial(c.t, address))
	}
	return conns
}

// metadata asks over a connection of its own, so it may be called in a loop.
func (c cluster) metadata(topics ...string) *kmsg.MetadataResponse {
	c.t.Helper()
	node := c.dial()
	defer node.socket.Close()
	return call(node, metadataRequest(topics...))
}

func (c cluster) nodeIDs() []int32 {
	c.t.Helper()
	var ids []int32
	for _, broker := range c.metadata().Brokers {
		ids = append(ids, broker.NodeID)
	}
	slices.Sort(ids)
	return ids
}

// dialedNode is the id of the node that dial connects to.
func (c cluster) dialedNode() int32 {
	c.t.Helper()
	brokers := c.metadata().Brokers
	return brokers[slices.IndexFunc(brokers, func(broker kmsg.MetadataResponseBroker) bool {
		return hostPort(broker.Host, broker.Port) == c.brokers[0]
	})].NodeID
}

func (c cluster) address(node int32) (string, error) {
	c.t.Helper()
	for _, broker := range c.metadata().Brokers {
		if broker.NodeID == node {
			return hostPort(broker.Host, broker.Port), nil
		}
	}
	return "", fmt.Errorf("node %d is not in Metadata", node)
}

func hostPort(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// topic is a topic that a test made.
type topic struct {
	cluster
	name string
	id   [16]byte
}

// newTopic creates a topic whose partitions have a replica on every node and
// the same leader, so that one request can address them all. Each config is
// written name=value.
func (c cluster) newTopic(partitions int32, configs ...string) topic {
	c.t.Helper()
	spec := topicSpec(target.UniqueName(c.t), -1, -1, configs...)
	replicas := c.nodeIDs()
	for partition := range partitions {
		spec.ReplicaAssignment = append(spec.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas})
	}
	created := c.dial().createTopic(spec)
	wantCode(c.t, "CreateTopics", created.ErrorCode, nil)
	made := topic{c, spec.Topic, created.TopicID}
	made.wantUsable(partitions)
	return made
}

// through is the topic as reached through other nodes, or by a subtest.
func (tp topic) through(c cluster) topic { return topic{c, tp.name, tp.id} }

// wantUsable checks that every node knows the topic and its leaders serve it.
func (tp topic) wantUsable(partitions int32) {
	tp.t.Helper()
	for _, node := range tp.dialEach() {
		atOnce(tp.t, func() error {
			described := node.describeTopic(tp.name)
			return cmp.Or(
				codeDiffers("Metadata", described.ErrorCode, nil),
				differs("topic id", described.TopicID, tp.id),
				differs("partitions", int32(len(described.Partitions)), partitions))
		})
	}
	for partition := range partitions {
		atOnce(tp.t, func() error {
			_, err := tp.servingLeader(partition)
			return err
		})
	}
}

func (tp topic) partition(index int32) kmsg.MetadataResponseTopicPartition {
	tp.t.Helper()
	described := only(tp.t, tp.metadata(tp.name).Topics)
	for _, partition := range described.Partitions {
		if partition.Partition == index {
			return partition
		}
	}
	return kmsg.MetadataResponseTopicPartition{ErrorCode: kerr.UnknownTopicOrPartition.Code, Leader: -1}
}

// servingLeader returns the address of the leader that Metadata names, if that
// node is among the test's brokers and agrees.
func (tp topic) servingLeader(partition int32) (string, error) {
	tp.t.Helper()
	described := tp.partition(partition)
	address, err := tp.address(described.Leader)
	if err != nil {
		return "", err
	}
	if !slices.Contains(tp.brokers, address) {
		return "", fmt.Errorf("the leader, %s, is not one of %v", address, tp.brokers)
	}
	node := dial(tp.t, address)
	defer node.socket.Close()
	req := listOffsetsRequest(tp, partition, latest)
	req.Topics[0].Partitions[0].CurrentLeaderEpoch = described.LeaderEpoch
	return address, codeDiffers("ListOffsets at the leader", call(node, req).Topics[0].Partitions[0].ErrorCode, nil)
}

// leader connects to a partition's leader, waiting for one if need be.
func (tp topic) leader(partition int32) *conn {
	tp.t.Helper()
	var address string
	eventually(tp.t, func() (err error) {
		address, err = tp.servingLeader(partition)
		return err
	})
	return dial(tp.t, address)
}

// unknown is a topic that was never created.
func (c cluster) unknown() topic {
	return topic{c, target.UniqueName(c.t), [16]byte{0xde, 0xad, 15: 1}}
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func (c *conn) describeTopic(name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	return only(c.t, call(c, metadataRequest(name)).Topics)
}

func topicSpec(name string, partitions int32, replicas int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		spec.Configs = append(spec.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return spec
}

func (c *conn) createTopic(spec kmsg.CreateTopicsRequestTopic) kmsg.CreateTopicsResponseTopic {
	c.t.Helper()
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, spec)
	return only(c.t, call(c, req).Topics)
}

func (c *conn) deleteTopic(name string) kmsg.DeleteTopicsResponseTopic {
	c.t.Helper()
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames = []string{name}
	req.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}
	return only(c.t, call(c, req).Topics)
}

func createPartitionsRequest(name string, count int32) *kmsg.CreatePartitionsRequest {
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}
	return req
}

// wantAbsent checks that no node knows a topic.
func (c cluster) wantAbsent(name string) {
	c.t.Helper()
	for _, node := range c.dialEach() {
		atOnce(c.t, func() error {
			return codeDiffers("Metadata", node.describeTopic(name).ErrorCode, kerr.UnknownTopicOrPartition)
		})
	}
}
