package group

import (
	"sync/atomic"

	"github.com/google/uuid"

	"splav/cluster"
	"splav/group/consumer"
	"splav/group/consumer/assignor"
	"splav/settings"
)

// metadata is what consumer groups need to know of the cluster.
type metadata interface {
	topics() *consumer.Catalog
}

func consumerConfig(s *settings.Broker, source metadata) consumer.Config {
	node := s.ConsumerGroups
	return consumer.Config{
		Assignors: node.Assignors,
		MaxSize:   node.MaxSize,
		Migration: node.Migration,
		Timing: func(string) consumer.Timing {
			return consumer.Timing{
				SessionTimeout:     node.SessionTimeout.Default,
				HeartbeatInterval:  node.HeartbeatInterval.Default,
				AssignmentInterval: node.AssignmentInterval.Default,
			}
		},
		Topics:   source.topics,
		UniqueID: uuid.NewString,
	}
}

// clusterMetadata makes one catalog for each image that a group asks about.
type clusterMetadata struct {
	cluster *cluster.Cluster
	latest  atomic.Pointer[imageCatalog]
}

type imageCatalog struct {
	image   *cluster.Image
	catalog *consumer.Catalog
}

func (c *clusterMetadata) topics() *consumer.Catalog {
	latest := c.latest.Load()
	image := c.cluster.Image()
	if latest != nil && latest.image == image {
		return latest.catalog
	}
	var topics []assignor.Topic
	for _, topic := range image.Topics() {
		topics = append(topics, assignor.Topic{ID: topic.ID, Name: topic.Name, Partitions: int32(len(topic.Partitions))})
	}
	catalog := consumer.NewCatalog(topics)
	c.latest.CompareAndSwap(latest, &imageCatalog{image, catalog})
	return catalog
}
