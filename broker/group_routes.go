package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) groupRoutes() []protocol.Route {
	return []protocol.Route{
		handle(kmsg.FindCoordinator, versions{0, 6}, b.findCoordinator),
		handle(kmsg.JoinGroup, versions{0, 9}, b.joinGroup),
		handle(kmsg.SyncGroup, versions{0, 5}, b.syncGroup),
		handle(kmsg.Heartbeat, versions{0, 4}, b.heartbeat),
		handle(kmsg.LeaveGroup, versions{0, 5}, b.leaveGroup),
		handle(kmsg.OffsetCommit, versions{1, 10}, b.offsetCommit),
		handle(kmsg.OffsetFetch, versions{1, 10}, b.offsetFetch),
		handle(kmsg.OffsetDelete, versions{0, 0}, b.offsetDelete),
		handle(kmsg.ListGroups, versions{0, 5}, b.listGroups),
		handle(kmsg.DescribeGroups, versions{0, 6}, b.describeGroups),
		handle(kmsg.DeleteGroups, versions{0, 3}, b.deleteGroups),
		handle(kmsg.ConsumerGroupHeartbeat, versions{0, 1}, b.consumerGroupHeartbeat),
		handle(kmsg.ConsumerGroupDescribe, versions{0, 1}, b.consumerGroupDescribe),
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
