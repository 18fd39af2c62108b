package log

import (
	"context"
	"time"

	"splav/protocol"
	"splav/segment"
)

// restSlice bounds how long a rest holds up Close.
const restSlice = 20 * time.Millisecond

// scan is the log's scan, with the rests that Pace asks for.
func (r *cleaning) scan(ctx context.Context, s *segment.Segment, offset int64, visit func(protocol.Batch) error) error {
	if r.Pace == nil {
		return r.log.scan(ctx, s, offset, visit)
	}
	return r.log.scan(ctx, s, offset, func(batch protocol.Batch) error {
		for rest := r.Pace(len(batch)); rest > 0; rest -= restSlice {
			time.Sleep(min(rest, restSlice))
			if err := r.log.interrupted(ctx); err != nil {
				return err
			}
		}
		return visit(batch)
	})
}
