package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

func (b *Broker) adminRoutes() []protocol.Route {
	return []protocol.Route{
		handle(kmsg.DeleteRecords, versions{0, 2}, b.deleteRecords),
		handle(kmsg.AlterConfigs, versions{0, 2}, b.alterConfigs),
		handle(kmsg.DescribeLogDirs, versions{1, 5}, b.describeLogDirs),
		handle(kmsg.ElectLeaders, versions{0, 2}, b.electLeaders),
		handle(kmsg.IncrementalAlterConfigs, versions{0, 1}, b.incrementalAlterConfigs),
		handle(kmsg.DescribeQuorum, versions{0, 2}, b.describeQuorum),
		handle(kmsg.ListConfigResources, versions{0, 1}, b.listConfigResources),
		handle(kmsg.DescribeTopicPartitions, versions{0, 0}, b.describeTopicPartitions),
	}
}
