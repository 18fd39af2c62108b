package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// Version 0 of the first four was Kafka's preview, which no release serves any more.
func (b *Broker) shareRoutes() []route {
	return []route{
		handle(kmsg.ShareGroupHeartbeat, versions{1, 1}, b.shareGroupHeartbeat, groupRead, topicDescribe),
		handle(kmsg.ShareGroupDescribe, versions{1, 1}, b.shareGroupDescribe, groupDescribe, topicDescribe),
		handle(kmsg.ShareFetch, versions{1, 2}, b.shareFetch, groupRead, topicRead),
		handle(kmsg.ShareAcknowledge, versions{1, 2}, b.shareAcknowledge, groupRead, topicRead),
		handle(kmsg.DescribeShareGroupOffsets, versions{0, 1}, b.describeShareGroupOffsets, groupDescribe, topicDescribe),
		handle(kmsg.AlterShareGroupOffsets, versions{0, 0}, b.alterShareGroupOffsets, groupRead, topicRead),
		handle(kmsg.DeleteShareGroupOffsets, versions{0, 0}, b.deleteShareGroupOffsets, groupDelete, topicRead),
	}
}
