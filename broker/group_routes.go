package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) groupRoutes() []route {
	return []route{
		handle(kmsg.FindCoordinator, versions{0, 6}, b.findCoordinator, groupDescribe, transactionDescribe),
		handle(kmsg.JoinGroup, versions{0, 9}, b.joinGroup, groupRead),
		handle(kmsg.SyncGroup, versions{0, 5}, b.syncGroup, groupRead),
		handle(kmsg.Heartbeat, versions{0, 4}, b.heartbeat, groupRead),
		handle(kmsg.LeaveGroup, versions{0, 5}, b.leaveGroup, groupRead),
		handle(kmsg.OffsetCommit, versions{1, 10}, b.offsetCommit, groupRead, topicRead),
		handle(kmsg.OffsetFetch, versions{1, 10}, b.offsetFetch, groupDescribe, topicDescribe),
		handle(kmsg.OffsetDelete, versions{0, 0}, b.offsetDelete, groupDelete, topicRead),
		handle(kmsg.ListGroups, versions{0, 5}, b.listGroups, groupDescribe, clusterDescribe),
		handle(kmsg.DescribeGroups, versions{0, 6}, b.describeGroups, groupDescribe),
		handle(kmsg.DeleteGroups, versions{0, 3}, b.deleteGroups, groupDelete),
		handle(kmsg.ConsumerGroupHeartbeat, versions{0, 1}, b.consumerGroupHeartbeat, groupRead, topicDescribe),
		handle(kmsg.ConsumerGroupDescribe, versions{0, 1}, b.consumerGroupDescribe, groupDescribe, topicDescribe),
	}
}

// memberHost spells an address as Java prints it, which tools expect.
func memberHost(client protocol.Client) string { return "/" + client.Host }

func textOrEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
