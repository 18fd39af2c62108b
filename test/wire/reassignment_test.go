package wire

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *conn) reassign(name string, partition int32, replicas []int32) int16 {
	c.t.Helper()
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
	}}
	reply := call(c, request)
	wantCode(c.t, "AlterPartitionReassignments", reply.ErrorCode, nil)
	return reply.Topics[0].Partitions[0].ErrorCode
}

func exerciseReassignment(key kmsg.Key) func(*testing.T, cluster, int16) {
	return func(t *testing.T, c cluster, version int16) {
		tp, node := c.newTopic(1), c.dial().pin(key, version)
		ids := c.nodeIDs()
		last := ids[len(ids)-1:]
		wantCode(t, "unknown partition", node.reassign(tp.name, 1, last), kerr.UnknownTopicOrPartition)
		wantCode(t, "unknown broker", node.reassign(tp.name, 0, []int32{999}), kerr.InvalidReplicaAssignment)
		wantCode(t, "a broker twice", node.reassign(tp.name, 0, slices.Repeat(last, 2)), kerr.InvalidReplicaAssignment)
		wantCode(t, "no brokers", node.reassign(tp.name, 0, []int32{}), kerr.InvalidReplicaAssignment)
		wantCode(t, "nothing to cancel", node.reassign(tp.name, 0, nil), kerr.NoReassignmentInProgress)
		wantCode(t, "to one broker", node.reassign(tp.name, 0, last), nil)
		list := &kmsg.ListPartitionReassignmentsRequest{
			TimeoutMillis: forever, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: tp.name, Partitions: []int32{0}}},
		}
		eventually(t, func() error { return differs("topics moving", len(call(node, list).Topics), 0) })
		eventually(t, func() error { return differs("on the one broker", slices.Equal(tp.partition(0).Replicas, last), true) })
	}
}
