package broker

import (
	"context"

	"splav/cluster"
	"splav/protocol"
	"splav/schema"
)

// checkSchemas refuses a batch whose records lack the ids that its topic asks for.
func (b *Broker) checkSchemas(ctx context.Context, topic *cluster.Topic, batch protocol.Batch) error {
	if !schema.Guards(topic) {
		return nil
	}
	b.decompressing <- struct{}{}
	claims, err := schema.Claims(topic, batch)
	<-b.decompressing
	if err != nil {
		return err
	}
	return b.schemas.Admit(ctx, claims)
}
