package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
)

func (b *Broker) listConfigResources(_ context.Context, client protocol.Client, request *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if response.ErrorCode = protocol.ErrorCode(b.authorizeCluster(client, clusterDescribeConfigs)); response.ErrorCode != 0 {
		return response
	}
	if request.Version == 0 { // lists only client metrics subscriptions, and there are none
		return response
	}
	kinds := distinct(request.ResourceTypes)
	if len(kinds) == 0 {
		kinds = []int8{int8(kmsg.ConfigResourceTypeGroupConfig), int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeTopic)}
	}
	image := b.cluster.Image()
	for _, kind := range kinds {
		add := func(name string) {
			response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: kind})
		}
		switch kmsg.ConfigResourceType(kind) {
		case kmsg.ConfigResourceTypeTopic:
			for _, topic := range image.Topics() {
				add(topic.Name)
			}
		case kmsg.ConfigResourceTypeBroker:
			for _, node := range b.cluster.Brokers() {
				add(cluster.NodeResource(node.ID).Name)
			}
		case kmsg.ConfigResourceTypeGroupConfig:
			for _, resource := range image.Configured() {
				if resource.Kind == kmsg.ConfigResourceTypeGroupConfig {
					add(resource.Name)
				}
			}
		case kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeClientMetrics: // there are none
		default:
			response.ErrorCode, response.ConfigResources = kerr.UnsupportedVersion.Code, nil
			return response
		}
	}
	return response
}
