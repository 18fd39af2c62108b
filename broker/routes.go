package broker

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// maxRequestBytes caps every request but Produce, the only one with bulk data.
const maxRequestBytes = 4 << 20

// routes is the one list of what is served, by key. ApiVersions and
// docs/compatibility.md are made from it.
func (b *Broker) routes() []route {
	routes := append([]route{
		// Versions 0 to 2 are refused, but listed as Kafka lists them: without
		// version 0, librdkafka stops compressing.
		{protocol.Route{Key: kmsg.Produce, MinVersion: 0, MaxVersion: 13, MaxBytes: b.settings.SocketRequestMaxBytes, NewPipeline: b.newProducer}, []permission{topicWrite, transactionWrite}},
		{protocol.Route{Key: kmsg.Fetch, MinVersion: 4, MaxVersion: 18, MaxBytes: maxRequestBytes, Handle: b.fetch}, []permission{topicRead}},
		handle(kmsg.ListOffsets, versions{1, 11}, b.listOffsets, topicDescribe),
		handle(kmsg.Metadata, versions{0, 13}, b.metadata, topicDescribe, topicCreate, clusterCreate),
		handle(kmsg.ApiVersions, versions{0, 5}, b.apiVersions, nothing),
		handle(kmsg.CreateTopics, versions{2, 7}, b.createTopics, topicCreate, clusterCreate),
		handle(kmsg.DeleteTopics, versions{1, 6}, b.deleteTopics, topicDelete, clusterDelete),
		handle(kmsg.InitProducerID, versions{0, 5}, b.initProducerID, transactionWrite, topicWrite, clusterIdempotentWrite),
		handle(kmsg.OffsetForLeaderEpoch, versions{2, 4}, b.offsetForLeaderEpoch, topicDescribe, clusterAction),
		handle(kmsg.DescribeConfigs, versions{1, 4}, b.describeConfigs, topicDescribeConfigs, groupDescribeConfigs, clusterDescribeConfigs),
		handle(kmsg.CreatePartitions, versions{0, 3}, b.createPartitions, topicAlter),
		handle(kmsg.DescribeCluster, versions{0, 2}, b.describeCluster, nothing),
	}, b.groupRoutes()...)
	routes = append(routes, b.shareRoutes()...)
	routes = append(routes, b.transactionRoutes()...)
	routes = append(routes, b.connectionRoutes()...)
	routes = append(routes, b.adminRoutes()...)
	routes = append(routes, b.accessRoutes()...)
	for i := range routes {
		routes[i].MaxBytes = min(routes[i].MaxBytes, b.settings.SocketRequestMaxBytes)
	}
	slices.SortFunc(routes, func(a, b route) int { return cmp.Compare(a.Key, b.Key) })
	return routes
}

// route is a served API, with the permissions that its handler checks.
type route struct {
	protocol.Route
	needs []permission
}

func protocolRoutes(routes []route) []protocol.Route {
	served := make([]protocol.Route, len(routes))
	for i, r := range routes {
		served[i] = r.Route
	}
	return served
}

type versions struct{ min, max int16 }

// handle makes the route of a request that is answered before the next is read.
func handle[Request kmsg.Request, Response kmsg.Response](
	key kmsg.Key, served versions, handler func(context.Context, protocol.Client, Request) Response, needs ...permission,
) route {
	return route{needs: needs, Route: protocol.Route{
		Key: key, MinVersion: served.min, MaxVersion: served.max, MaxBytes: maxRequestBytes,
		Handle: func(ctx context.Context, client protocol.Client, request kmsg.Request) protocol.Reply {
			return protocol.Reply{Body: handler(ctx, client, request.(Request))}
		},
	}}
}
