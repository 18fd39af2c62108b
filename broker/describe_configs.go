package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/settings"
)

func (b *Broker) describeConfigs(_ context.Context, client protocol.Client, request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsResponse {
	type resourceKey struct {
		kind kmsg.ConfigResourceType
		name string
	}
	resources := distinctBy(request.Resources, func(r kmsg.DescribeConfigsRequestResource) resourceKey {
		return resourceKey{r.ResourceType, r.ResourceName}
	})
	response := kmsg.NewPtrDescribeConfigsResponse()
	for _, resource := range resources {
		entries, err := b.configEntries(client, resource.ResourceType, resource.ResourceName)
		described := kmsg.DescribeConfigsResponseResource{
			ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err),
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
		}
		for _, entry := range entries {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, entry.Name) {
				described.Configs = append(described.Configs, describeConfig(entry, request))
			}
		}
		response.Resources = append(response.Resources, described)
	}
	return response
}

func (b *Broker) configEntries(client protocol.Client, kind kmsg.ConfigResourceType, name string) ([]settings.Entry, error) {
	resource, current := cluster.Resource{Kind: kind, Name: name}, b.cluster.Settings()
	if err := cmp.Or(b.authorizeConfigs(client, kmsg.ACLOperationDescribeConfigs, resource), b.cluster.CheckResource(resource)); err != nil {
		return nil, err
	}
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		if err := cluster.ValidateTopicName(name); err != nil {
			return nil, err
		}
		topic := b.cluster.Image().Topic(name)
		if topic == nil {
			return nil, fmt.Errorf("%w: topic %q does not exist", kerr.UnknownTopicOrPartition, name)
		}
		return current.DescribeTopic(topic.Configs, len(topic.Partitions[0].Replicas)), nil
	case kmsg.ConfigResourceTypeBroker:
		if resource == cluster.AllNodes {
			return current.DescribeClusterWide(), nil
		}
		return current.Describe(b.cluster.Size()), nil
	default:
		return current.DescribeGroup(b.cluster.Image().Configs(resource)), nil
	}
}

func describeConfig(entry settings.Entry, request *kmsg.DescribeConfigsRequest) kmsg.DescribeConfigsResponseResourceConfig {
	config := kmsg.DescribeConfigsResponseResourceConfig{
		Name: entry.Name, Value: entry.Value, ReadOnly: entry.ReadOnly, Source: entry.Source, ConfigType: entry.Type,
		IsSensitive: entry.Type == kmsg.ConfigTypePassword,
	}
	if request.IncludeDocumentation {
		config.Documentation = &entry.Doc
	}
	if request.IncludeSynonyms {
		for _, synonym := range entry.Synonyms {
			config.ConfigSynonyms = append(config.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: synonym.Name, Value: synonym.Value, Source: synonym.Source,
			})
		}
	}
	return config
}
