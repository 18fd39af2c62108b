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
func (b *Broker) routes() []protocol.Route {
	routes := append([]protocol.Route{
		// Versions 0 to 2 are refused, but listed as Kafka lists them: without
		// version 0, librdkafka stops compressing.
		{Key: kmsg.Produce, MinVersion: 0, MaxVersion: 13, MaxBytes: b.settings.SocketRequestMaxBytes, NewPipeline: b.newProducer},
		{Key: kmsg.Fetch, MinVersion: 4, MaxVersion: 18, MaxBytes: maxRequestBytes, Handle: b.fetch},
		handle(kmsg.ListOffsets, versions{1, 11}, b.listOffsets),
		handle(kmsg.Metadata, versions{0, 13}, b.metadata),
		handle(kmsg.ApiVersions, versions{0, 5}, b.apiVersions),
		handle(kmsg.CreateTopics, versions{2, 7}, b.createTopics),
		handle(kmsg.DeleteTopics, versions{1, 6}, b.deleteTopics),
		handle(kmsg.InitProducerID, versions{0, 5}, b.initProducerID),
		handle(kmsg.OffsetForLeaderEpoch, versions{2, 4}, b.offsetForLeaderEpoch),
		handle(kmsg.DescribeConfigs, versions{1, 4}, b.describeConfigs),
		handle(kmsg.CreatePartitions, versions{0, 3}, b.createPartitions),
		handle(kmsg.DescribeCluster, versions{0, 2}, b.describeCluster),
	}, b.groupRoutes()...)
	routes = append(routes, b.transactionRoutes()...)
	routes = append(routes, b.adminRoutes()...)
	for i := range routes {
		routes[i].MaxBytes = min(routes[i].MaxBytes, b.settings.SocketRequestMaxBytes)
	}
	slices.SortFunc(routes, func(a, b protocol.Route) int { return cmp.Compare(a.Key, b.Key) })
	return routes
}

type versions struct{ min, max int16 }

// handle makes the route of a request that is answered before the next is read.
func handle[Request kmsg.Request, Response kmsg.Response](
	key kmsg.Key, served versions, handler func(context.Context, protocol.Client, Request) Response,
) protocol.Route {
	return protocol.Route{
		Key: key, MinVersion: served.min, MaxVersion: served.max, MaxBytes: maxRequestBytes,
		Handle: func(ctx context.Context, client protocol.Client, request kmsg.Request) protocol.Reply {
			return protocol.Reply{Body: handler(ctx, client, request.(Request))}
		},
	}
}
