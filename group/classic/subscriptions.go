package classic

import "github.com/twmb/franz-go/pkg/kbin"

const consumerProtocolType = "consumer"

// subscriptions are the topics that the present generation of consumers reads.
type subscriptions struct {
	known  bool
	topics map[string]struct{}
}

// MayRead tells whether members read the topic, or might for all we can tell.
func (g *Group) MayRead(topic string) bool {
	if !g.subscribed.known {
		return g.state != Empty
	}
	_, subscribed := g.subscribed.topics[topic]
	return subscribed
}

// readSubscriptions parses only what every version of a consumer's metadata
// starts with: an int16 version and an array of topic names.
func (g *Group) readSubscriptions() {
	g.subscribed = subscriptions{}
	if g.protocolType != consumerProtocolType {
		return
	}
	topics := map[string]struct{}{}
	for _, m := range g.members {
		reader := kbin.Reader{Src: m.metadata(g.protocol)}
		reader.Int16()
		for count := reader.ArrayLen(); count > 0 && reader.Ok(); count-- {
			// No copy: the group owns the metadata and never writes to it.
			topics[reader.UnsafeString()] = struct{}{}
		}
		if !reader.Ok() {
			return
		}
	}
	g.subscribed = subscriptions{known: true, topics: topics}
}
