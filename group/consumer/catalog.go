package consumer

import "splav/group/consumer/assignor"

// Catalog is the cluster's topics at one moment. It never changes, so a group
// sees by the pointer alone that there is nothing new.
type Catalog struct {
	byName map[string]assignor.Topic
	names  map[[16]byte]string
}

// NewCatalog indexes topics.
func NewCatalog(topics []assignor.Topic) *Catalog {
	c := &Catalog{make(map[string]assignor.Topic, len(topics)), make(map[[16]byte]string, len(topics))}
	for _, topic := range topics {
		c.byName[topic.Name], c.names[topic.ID] = topic, topic.Name
	}
	return c
}
