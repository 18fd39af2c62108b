package broker

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/auth"
	"splav/protocol"
)

func (b *Broker) listGroups(ctx context.Context, client protocol.Client, request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	listings, err := b.groups.List(ctx)
	response := kmsg.NewPtrListGroupsResponse()
	response.ErrorCode = protocol.ErrorCode(err)
	hasState, hasType := groupFilter(request.StatesFilter), groupFilter(request.TypesFilter)
	seesAll := b.allows(client, clusterDescribe, auth.ClusterName)
	for _, listing := range b.withQueues(listings) {
		if hasState(listing.State) && hasType(listing.Type) && (seesAll || b.allows(client, groupDescribe, listing.ID)) {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: listing.ID, ProtocolType: listing.ProtocolType, GroupState: listing.State, GroupType: listing.Type,
			})
		}
	}
	return response
}

// groupFilter matches the given names in any case, or everything if there are none.
func groupFilter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
