package broker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
	"splav/protocol"
	"splav/settings"
)

// alterConfigs replaces all that is set on each resource.
func (b *Broker) alterConfigs(ctx context.Context, client protocol.Client, request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	resources := make([]kmsg.IncrementalAlterConfigsRequestResource, len(request.Resources))
	for i, resource := range request.Resources {
		resources[i].ResourceType, resources[i].ResourceName = resource.ResourceType, resource.ResourceName
		for _, config := range resource.Configs {
			resources[i].Configs = append(resources[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{
				Name: config.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: config.Value,
			})
		}
	}
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, result := range b.alter(ctx, client, resources, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return response
}

func (b *Broker) incrementalAlterConfigs(ctx context.Context, client protocol.Client, request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	response.Resources = b.alter(ctx, client, request.Resources, false, request.ValidateOnly)
	return response
}

func (b *Broker) alter(
	ctx context.Context, client protocol.Client, resources []kmsg.IncrementalAlterConfigsRequestResource, replace, validateOnly bool,
) []kmsg.IncrementalAlterConfigsResponseResource {
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()

	mentions := map[cluster.Resource]int{}
	for _, r := range resources {
		mentions[cluster.Resource{Kind: r.ResourceType, Name: r.ResourceName}]++
	}
	errs := make([]error, len(resources))
	var alterations []cluster.Alteration
	var asked []int
	for i, r := range resources {
		a := cluster.Alteration{Resource: cluster.Resource{Kind: r.ResourceType, Name: r.ResourceName}, Replace: replace}
		if errs[i] = b.authorizeConfigs(client, kmsg.ACLOperationAlterConfigs, a.Resource); errs[i] != nil {
			continue
		}
		if mentions[a.Resource] > 1 {
			errs[i] = fmt.Errorf("%w: the resource is named more than once", kerr.InvalidRequest)
		} else if a.Edits, errs[i] = configEdits(r.Configs); errs[i] == nil {
			errs[i] = b.vetDeadLetters(client, &a)
		}
		if errs[i] == nil {
			alterations, asked = append(alterations, a), append(asked, i)
		}
	}
	for at, err := range b.cluster.AlterConfigs(ctx, alterations, validateOnly) {
		errs[asked[at]] = err
	}
	results := make([]kmsg.IncrementalAlterConfigsResponseResource, len(resources))
	for i, r := range resources {
		results[i] = kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: protocol.ErrorCode(errs[i]), ErrorMessage: protocol.ErrorMessage(errs[i]),
		}
	}
	return results
}

func configEdits(configs []kmsg.IncrementalAlterConfigsRequestResourceConfig) (edits []settings.Edit, _ error) {
	seen := map[string]bool{}
	for _, config := range configs {
		edit := settings.Edit{Name: config.Name, Op: config.Op}
		switch {
		case seen[config.Name]:
			return nil, fmt.Errorf("%w: config %.100q is named more than once", kerr.InvalidRequest, config.Name)
		case config.Value != nil:
			edit.Value = *config.Value
		case config.Op != kmsg.IncrementalAlterConfigOpDelete:
			return nil, fmt.Errorf("%w: config %.100q has a null value", kerr.InvalidRequest, config.Name)
		}
		seen[config.Name], edits = true, append(edits, edit)
	}
	return edits, nil
}
