package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// dynamicNames are the settings that may change while a node runs, beside the
// defaults of topic configs. They are the ones that Kafka lets change.
var dynamicNames = []string{
	SendRate, ReceiveRate, logDirsRate,
	"max.connections",
	"log.cleaner.backoff.ms", "log.cleaner.io.max.bytes.per.second", "producer.id.expiration.ms",
	"group.consumer.assignment.interval.ms", "transaction.partition.verification.enable",
	"num.network.threads", "num.io.threads", "num.recovery.threads.per.data.dir", "background.threads",
	"log.cleaner.threads", "log.cleaner.dedupe.buffer.size", "num.replica.fetchers",
}

func isDynamic(name string) bool {
	for _, names := range synonyms {
		// The others give the same default in minutes or hours.
		if names[0].name == name {
			return true
		}
	}
	return slices.Contains(dynamicNames, name)
}

// With returns the settings that the node started with, under those set at run
// time for the whole cluster, under those set for this node. Its errors wrap
// kerr.InvalidRequest, as Kafka's do.
func (b *Broker) With(clusterWide, own map[string]string) (*Broker, error) {
	all := map[string]string{}
	maps.Copy(all, b.static)
	for _, layer := range []map[string]string{clusterWide, own} {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			if _, known := find(brokerTable, name); known && !isDynamic(name) || strings.HasPrefix(name, listenerPrefix) {
				return nil, fmt.Errorf("%w: %s cannot change while a node runs; give it when the node starts", kerr.InvalidRequest, name)
			}
			all[name] = layer[name]
		}
	}
	next, err := NewBroker(all)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kerr.InvalidRequest, err)
	}
	next.static, next.clusterWide, next.own = b.static, clusterWide, own
	return next, nil
}
