package broker

import (
	"context"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

func (b *Broker) apiVersions(_ context.Context, _ protocol.Client, request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if response.ErrorCode = protocol.ErrorCode(b.checkGreeting(request)); response.ErrorCode != 0 {
		return response
	}
	listFeatures(response, request.Version)
	if request.ClientSoftwareName == protocol.OwnSoftwareName && b.httpURL != "" {
		response.UnknownTags.Set(protocol.HTTPURLTag, []byte(b.httpURL))
	}
	for _, route := range b.routes() {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{
			ApiKey: route.Key.Int16(), MinVersion: route.MinVersion, MaxVersion: route.MaxVersion,
		})
	}
	return response
}

// checkGreeting checks what a client says of itself, and of whom it meant to reach.
func (b *Broker) checkGreeting(request *kmsg.ApiVersionsRequest) error {
	switch {
	case request.Version >= 3 && (!softwareName.MatchString(request.ClientSoftwareName) || !softwareName.MatchString(request.ClientSoftwareVersion)):
		return kerr.InvalidRequest
	case request.Version < 5:
		return nil
	case (request.ClusterID == nil) != (request.NodeID == -1):
		return kerr.InvalidRequest
	case request.ClusterID != nil && (*request.ClusterID != b.cluster.ID() || request.NodeID != b.cluster.Self()):
		return kerr.RebootstrapRequired
	}
	return nil
}
