package broker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/quota"
)

// ipEntity has only a quota on new connections, which is not served.
const ipEntity = "ip"

func (b *Broker) describeClientQuotas(_ context.Context, client protocol.Client, request *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	response := kmsg.NewPtrDescribeClientQuotasResponse()
	if err := cmp.Or(b.authorizeCluster(client, clusterDescribeConfigs), checkQuotaFilter(request.Components)); err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.ErrorCode(err), protocol.ErrorMessage(err)
		return response
	}
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for entity, rates := range b.quotas.All() {
		parts := map[string]quota.Name{quota.User: entity.User, quota.ClientID: entity.ClientID}
		if !matchesQuotaFilter(parts, request) {
			continue
		}
		var entry kmsg.DescribeClientQuotasResponseEntry
		for kind, name := range parts {
			if name.Default {
				entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind})
			} else if name.Text != "" {
				entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: &name.Text})
			}
		}
		for key, rate := range map[string]float64{quota.ProduceRate: rates.Produce, quota.FetchRate: rates.Fetch} {
			if rate > 0 {
				entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: rate})
			}
		}
		response.Entries = append(response.Entries, entry)
	}
	return response
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	seen := map[string]bool{}
	for _, c := range components {
		switch exact := c.MatchType == kmsg.QuotasMatchTypeExact; {
		case c.EntityType == "" || seen[c.EntityType]:
			return fmt.Errorf("%w: an entity type is empty or repeated", kerr.InvalidRequest)
		case c.EntityType != quota.User && c.EntityType != quota.ClientID && c.EntityType != ipEntity:
			return fmt.Errorf("%w: there is no entity type %.100q", kerr.UnsupportedVersion, c.EntityType)
		case exact != (c.Match != nil) || !exact && c.MatchType != kmsg.QuotasMatchTypeDefault && c.MatchType != kmsg.QuotasMatchTypeAny:
			return fmt.Errorf("%w: a filter matches exactly, with a name, or else the default or any", kerr.InvalidRequest)
		}
		seen[c.EntityType] = true
	}
	if seen[ipEntity] && len(seen) > 1 {
		return fmt.Errorf("%w: an address cannot be combined with a user or a client id", kerr.InvalidRequest)
	}
	return nil
}

func matchesQuotaFilter(parts map[string]quota.Name, request *kmsg.DescribeClientQuotasRequest) bool {
	for _, c := range request.Components {
		name := parts[c.EntityType]
		if name == (quota.Name{}) || c.MatchType == kmsg.QuotasMatchTypeDefault && !name.Default || c.Match != nil && name != (quota.Name{Text: *c.Match}) {
			return false
		}
	}
	present := 0
	for _, name := range parts {
		if name != (quota.Name{}) {
			present++
		}
	}
	return !request.Strict || present == len(request.Components)
}

func (b *Broker) alterClientQuotas(ctx context.Context, client protocol.Client, request *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	denied := b.authorizeCluster(client, clusterAlterConfigs)
	errs, seen := make([]error, len(request.Entries)), map[quota.Entity]bool{}
	var changes []quota.Change
	for i, entry := range request.Entries {
		change, err := quotaChange(entry)
		if err == nil && seen[change.Entity] {
			err = fmt.Errorf("%w: the entity is repeated", kerr.InvalidRequest)
		}
		if errs[i] = cmp.Or(denied, err); errs[i] == nil {
			changes, seen[change.Entity] = append(changes, change), true
		}
	}
	var failure error
	if len(changes) > 0 && !request.ValidateOnly {
		failure = b.quotas.Alter(ctx, changes)
	}
	response := kmsg.NewPtrAlterClientQuotasResponse()
	for i, entry := range request.Entries {
		err := cmp.Or(errs[i], failure)
		answer := kmsg.AlterClientQuotasResponseEntry{ErrorCode: protocol.ErrorCode(err), ErrorMessage: protocol.ErrorMessage(err)}
		for _, part := range entry.Entity {
			answer.Entity = append(answer.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		response.Entries = append(response.Entries, answer)
	}
	return response
}

func quotaChange(entry kmsg.AlterClientQuotasRequestEntry) (quota.Change, error) {
	change := quota.Change{Rates: map[string]*float64{}}
	parts := map[string]*quota.Name{quota.User: &change.Entity.User, quota.ClientID: &change.Entity.ClientID}
	for _, part := range entry.Entity {
		name := parts[part.Type]
		switch {
		case name == nil || *name != quota.Name{}:
			return change, fmt.Errorf("%w: an entity is a user, a client-id, or one of each", kerr.InvalidRequest)
		case part.Name == nil:
			name.Default = true
		case *part.Name == "":
			return change, fmt.Errorf("%w: a name is empty", kerr.InvalidRequest)
		default:
			name.Text = *part.Name
		}
	}
	for _, op := range entry.Ops {
		if _, repeated := change.Rates[op.Key]; repeated {
			return change, fmt.Errorf("%w: %.100q is repeated", kerr.InvalidRequest, op.Key)
		}
		if change.Rates[op.Key] = &op.Value; op.Remove {
			change.Rates[op.Key] = nil
		}
	}
	return change, change.Check()
}
