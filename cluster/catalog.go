package cluster

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster/clusterpb"
)

// Current is an Image with every change that was committed before the call.
func (c *Cluster) Current(ctx context.Context) (*Image, error) { return c.refresh(ctx) }

// Restoring reports whether a topic is still being filled from a backup.
func (t *Topic) Restoring() bool { return t.restoring }

// Catalog is what a backup keeps of an image. It has the topics for which epochs
// has the leader epochs of the partitions, and nothing that concerns one node.
func (c *Cluster) Catalog(image *Image, epochs map[[16]byte][]int32) *clusterpb.Catalog {
	catalog := &clusterpb.Catalog{ClusterId: c.ID(), Version: image.version, NextProducerId: image.nextProducerID, Tables: encodeTables(image)}
	for _, topic := range image.Topics() {
		if epochs[topic.ID] == nil {
			continue
		}
		kept := &clusterpb.Topic{Id: topic.ID[:], Name: topic.Name, Internal: topic.Internal, Configs: topic.Configs, DefaultFactor: topic.DefaultFactor}
		kept.FormerSizes = encodeSizes(topic.FormerSizes)
		for index, epoch := range epochs[topic.ID] {
			kept.Partitions = append(kept.Partitions, &clusterpb.Partition{Replicas: topic.Partitions[index].Replicas, BaseEpoch: epoch})
		}
		catalog.Topics = append(catalog.Topics, kept)
	}
	for _, resource := range image.Configured() {
		if resource == AllNodes || resource.Kind != kmsg.ConfigResourceTypeBroker {
			catalog.Configs = append(catalog.Configs, encodeConfigs(resource, image.configs[resource]))
		}
	}
	return catalog
}
