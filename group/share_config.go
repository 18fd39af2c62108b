package group

import (
	"splav/cluster"
	"splav/group/share"
	"splav/settings"
)

func shareConfig(c *cluster.Cluster, node *settings.Broker) share.Config {
	return share.Config{
		MaxSize: node.ShareGroups.MaxSize,
		Timing: func(id string) share.Timing {
			own, _ := node.ShareGroup(c.Image().Configs(cluster.GroupResource(id))) // usable even with an error
			return share.Timing{SessionTimeout: own.SessionTimeout, HeartbeatInterval: own.HeartbeatInterval}
		},
		Topic: func(name string) (share.Topic, bool) {
			topic := c.Image().Topic(name)
			if topic == nil {
				return share.Topic{}, false
			}
			return share.Topic{ID: topic.ID, Name: topic.Name, Partitions: int32(len(topic.Partitions))}, true
		},
		Deleted: func(id [16]byte) bool { return c.Image().Deleted(id) },
	}
}
