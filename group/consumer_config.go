package group

import (
	"sync/atomic"

	"github.com/google/uuid"

	"splav/cluster"
	"splav/group/consumer"
	"splav/group/consumer/assignor"
	"splav/settings"
)

func consumerConfig(node settings.ConsumerGroups, topics func() *consumer.Catalog, own func(group string) settings.Group) consumer.Config {
	return consumer.Config{
		Assignors: node.Assignors,
		MaxSize:   node.MaxSize,
		Migration: node.Migration,
		Timing:    func(group string) consumer.Timing { return consumer.Timing(own(group)) },
		Topics:    topics,
		UniqueID:  uuid.NewString,
	}
}

// catalogs makes one catalog for each image that a group asks about.
type catalogs struct {
	cluster *cluster.Cluster
	latest  atomic.Pointer[imageCatalog]
}

type imageCatalog struct {
	image   *cluster.Image
	catalog *consumer.Catalog
}

func (c *catalogs) current() *consumer.Catalog {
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
