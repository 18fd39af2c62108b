package wire

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

func listsTopic(reply *kmsg.MetadataResponse, name string) bool {
	return slices.ContainsFunc(reply.Topics, func(listed kmsg.MetadataResponseTopic) bool { return *listed.Topic == name })
}

func sorted[T int32 | string](items []T) []T { return slices.Sorted(slices.Values(items)) }

func exerciseMetadata(t *testing.T, c cluster, version int16) {
	tp, nodes := c.newTopic(2), c.nodeIDs()
	node := c.dial().pin(kmsg.Metadata, version)
	reply := call(node, metadataRequest(tp.name))
	var addresses []string
	for _, broker := range reply.Brokers {
		addresses = append(addresses, hostPort(broker.Host, broker.Port))
	}
	wantEqual(t, "brokers", sorted(addresses), sorted(c.brokers))
	if version >= 1 {
		wantEqual(t, "the controller is a listed node", slices.Contains(nodes, reply.ControllerID), true)
	}
	described := only(t, reply.Topics)
	wantCode(t, "Metadata", described.ErrorCode, nil)
	wantEqual(t, "internal", described.IsInternal, false)
	if version >= 10 {
		wantEqual(t, "topic id", described.TopicID, tp.id)
	}
	wantEqual(t, "partitions", len(described.Partitions), 2)
	for _, partition := range described.Partitions {
		wantCode(t, "partition", partition.ErrorCode, nil)
		wantEqual(t, "leader", partition.Leader, nodes[0])
		wantEqual(t, "replicas", partition.Replicas, nodes)
		wantEqual(t, "ISR", sorted(partition.ISR), nodes)
		wantEqual(t, "offline replicas", partition.OfflineReplicas, nil)
	}

	// An empty list meant every topic until null took that meaning over.
	wantEqual(t, "listed for an empty list", listsTopic(call(node, metadataRequest()), tp.name), version == 0)
	if version >= 1 {
		wantEqual(t, "listed for null", listsTopic(call(node, kmsg.NewPtrMetadataRequest()), tp.name), true)
	}
}

func exerciseDescribeCluster(t *testing.T, c cluster, version int16) {
	clusterID := *c.metadata().ClusterID
	if clusterID == "" {
		t.Fatal("the cluster id is empty")
	}
	for _, node := range c.dialEach() {
		reply := call(node.pin(kmsg.DescribeCluster, version), kmsg.NewPtrDescribeClusterRequest())
		wantCode(t, "DescribeCluster", reply.ErrorCode, nil)
		wantEqual(t, "cluster id", reply.ClusterID, clusterID)
		wantEqual(t, "the controller is a listed node", slices.Contains(c.nodeIDs(), reply.ControllerID), true)
		var addresses []string
		for _, broker := range reply.Brokers {
			addresses = append(addresses, hostPort(broker.Host, broker.Port))
		}
		wantEqual(t, "brokers", sorted(addresses), sorted(c.brokers))
	}
}

func TestMetadataByTopicID(t *testing.T) {
	c := parallel(t)
	tp, node := c.newTopic(1), c.dial()
	byID := func(id [16]byte) kmsg.MetadataResponseTopic {
		return only(t, call(node, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}).Topics)
	}
	wantEqual(t, "name", byID(tp.id).Topic, &tp.name)
	unknown := byID(c.unknown().id)
	wantCode(t, "Metadata", unknown.ErrorCode, kerr.UnknownTopicID)
	wantEqual(t, "id", unknown.TopicID, c.unknown().id)
}

func TestMetadataCreatesTopicsOnlyWhenAllowed(t *testing.T) {
	c := parallel(t)
	allowing := func(name string) *kmsg.MetadataRequest {
		req := metadataRequest(name)
		req.AllowAutoTopicCreation = true
		return req
	}
	forbidden, allowed, implied := target.UniqueName(t), target.UniqueName(t), target.UniqueName(t)
	node := dial(t, c.brokers[len(c.brokers)-1])
	wantCode(t, "Metadata", node.describeTopic(forbidden).ErrorCode, kerr.UnknownTopicOrPartition)
	wantCode(t, "Metadata", only(t, call(node, allowing("illegal name")).Topics).ErrorCode, kerr.InvalidTopicException)
	call(node, allowing(allowed))
	// Before v4 a client could not forbid it.
	c.dial().pin(kmsg.Metadata, 3).describeTopic(implied)

	for _, name := range []string{allowed, implied} {
		var described kmsg.MetadataResponseTopic
		eventually(t, func() error {
			described = only(t, c.metadata(name).Topics)
			return codeDiffers("Metadata", described.ErrorCode, nil)
		})
		wantEqual(t, "partitions", len(described.Partitions), 1)
		tp := topic{c, name, described.TopicID}
		tp.leader(0).wantStored(tp, 0, batchOf("a"), 0)
	}
	c.wantAbsent(forbidden)
}
