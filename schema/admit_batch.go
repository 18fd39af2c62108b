package schema

import (
	"context"

	"splav/cluster"
	"splav/protocol"
)

// AdmitBatch checks an uncompressed batch that reaches a topic other than by a produce request.
func (r *Registry) AdmitBatch(ctx context.Context, topic *cluster.Topic, batch protocol.Batch) error {
	if !Guards(topic) {
		return nil
	}
	claims, err := Claims(topic, batch)
	if err != nil {
		return err
	}
	return r.Admit(ctx, claims)
}
