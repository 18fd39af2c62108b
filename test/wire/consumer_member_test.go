package wire

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/target"
)

// consumer is a member under the consumer protocol (KIP-848). Its generation is its member epoch.
type consumer struct {
	*member
	topics   []string
	regex    *string
	assignor *string
	// owned is its last assignment, which its next heartbeat acknowledges.
	owned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (g group) newConsumer(topics ...string) *consumer {
	g.t.Helper()
	c := &consumer{member: g.newMember(), topics: append([]string{}, topics...)}
	c.id, c.generation = target.UniqueName(g.t), 0
	return c
}

// beatRequest says all that the member knows.
func (c *consumer) beatRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: c.group, MemberID: c.id, MemberEpoch: c.generation, InstanceID: c.instance,
		RebalanceTimeoutMillis: c.rebalanceMillis, SubscribedTopicNames: c.topics, SubscribedTopicRegex: c.regex,
		ServerAssignor: c.assignor, Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, c.owned...),
	}
}

// quietBeat says that nothing has changed.
func (c *consumer) quietBeat(epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	c.t.Helper()
	return call(c.conn, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: c.group, MemberID: c.id, MemberEpoch: epoch, InstanceID: c.instance, RebalanceTimeoutMillis: -1,
	})
}

// beat sends a heartbeat that must succeed, and does as it is told.
func (c *consumer) beat() {
	c.t.Helper()
	reply := call(c.conn, c.beatRequest())
	wantCode(c.t, "ConsumerGroupHeartbeat", reply.ErrorCode, nil)
	c.id, c.generation, c.owned = *reply.MemberID, reply.MemberEpoch, nil
	for _, topic := range reply.Assignment.Topics {
		c.owned = append(c.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
	}
}

func (c *consumer) partitions(tp topic) []int32 {
	for _, topic := range c.owned {
		if topic.TopicID == tp.id {
			return slices.Sorted(slices.Values(topic.Partitions))
		}
	}
	return nil
}

// beatUntil returns as soon as the member has that many partitions of the topic.
func (c *consumer) beatUntil(tp topic, count int) {
	c.t.Helper()
	eventually(c.t, func() error {
		c.beat()
		return differs("partitions", len(c.partitions(tp)), count)
	})
}

func (g group) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	g.t.Helper()
	return only(g.t, call(g.conn, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{g.name}}).Groups)
}

// converge has the members send heartbeats until they share that many partitions
// in a stable group. No partition may have two owners on the way.
func (g group) converge(partitions int, members ...*consumer) {
	g.t.Helper()
	eventually(g.t, func() error {
		var owners map[string]string
		for _, c := range members {
			c.beat()
			owners = map[string]string{}
			for _, owner := range members {
				for _, topic := range owner.owned {
					for _, index := range topic.Partitions {
						key := fmt.Sprint(topic.TopicID, index)
						wantEqual(g.t, "the other owner of a partition", owners[key], "")
						owners[key] = owner.id
					}
				}
			}
		}
		if err := differs("state", g.describeConsumers().State, "Stable"); err != nil {
			return err
		}
		return differs("owned partitions", len(owners), partitions)
	})
}

func (c *consumer) fetchCode(epoch int32) int16 {
	c.t.Helper()
	asked := kmsg.OffsetFetchRequestGroup{Group: c.group, MemberID: &c.id, MemberEpoch: epoch}
	return only(c.t, call(c.conn, &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{asked}}).Groups).ErrorCode
}
