package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/partition"
	"splav/protocol"
)

func (b *Broker) describeLogDirs(_ context.Context, client protocol.Client, request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	response := kmsg.NewPtrDescribeLogDirsResponse()
	if response.ErrorCode = protocol.ErrorCode(b.authorizeCluster(client, clusterDescribe)); response.ErrorCode != 0 {
		return response
	}
	image := b.cluster.Image()
	wanted := map[partition.ID]bool{}
	for _, requested := range request.Topics {
		if topic := image.Topic(requested.Topic); topic != nil {
			for _, index := range requested.Partitions {
				wanted[partition.ID{Topic: topic.ID, Index: index}] = true
			}
		}
	}
	usage, err := b.cluster.Usage()
	dir := kmsg.NewDescribeLogDirsResponseDir()
	if dir.Dir, dir.ErrorCode = usage.Dir, protocol.ErrorCode(err); err == nil {
		dir.TotalBytes, dir.UsableBytes = usage.TotalBytes, usage.FreeBytes
	}
	for _, topic := range image.Topics() {
		described := kmsg.DescribeLogDirsResponseDirTopic{Topic: topic.Name}
		for index := range int32(len(topic.Partitions)) {
			id := partition.ID{Topic: topic.ID, Index: index}
			if size, held := usage.Sizes[id]; held && (request.Topics == nil || wanted[id]) {
				described.Partitions = append(described.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: size})
			}
		}
		if len(described.Partitions) > 0 {
			dir.Topics = append(dir.Topics, described)
		}
	}
	response.Dirs = []kmsg.DescribeLogDirsResponseDir{dir}
	return response
}
