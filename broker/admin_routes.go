package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (b *Broker) adminRoutes() []route {
	return []route{
		handle(kmsg.DeleteRecords, versions{0, 2}, b.deleteRecords, topicDelete),
		handle(kmsg.AlterConfigs, versions{0, 2}, b.alterConfigs, topicAlterConfigs, groupAlterConfigs, clusterAlterConfigs, topicWrite, topicRead),
		handle(kmsg.DescribeLogDirs, versions{1, 5}, b.describeLogDirs, clusterDescribe),
		handle(kmsg.ElectLeaders, versions{0, 2}, b.electLeaders, clusterAlter),
		handle(kmsg.AlterPartitionAssignments, versions{0, 1}, b.alterPartitionReassignments, clusterAlter),
		handle(kmsg.ListPartitionReassignments, versions{0, 0}, b.listPartitionReassignments, clusterDescribe),
		handle(kmsg.IncrementalAlterConfigs, versions{0, 1}, b.incrementalAlterConfigs, topicAlterConfigs, groupAlterConfigs, clusterAlterConfigs, topicWrite, topicRead),
		handle(kmsg.DescribeQuorum, versions{0, 2}, b.describeQuorum, clusterDescribe),
		handle(kmsg.ListConfigResources, versions{0, 1}, b.listConfigResources, clusterDescribeConfigs),
		handle(kmsg.DescribeTopicPartitions, versions{0, 0}, b.describeTopicPartitions, topicDescribe),
	}
}
