package partition

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/partition/partitionpb"
)

// LogEnd stands for the end of the log in a Deletion.
const LogEnd = -1

// Deletion asks for a partition's records before an offset to go.
type Deletion struct {
	Partition *Partition
	Before    int64

	// Start is where the log starts afterwards, unless there is an Err.
	Start int64
	Err   error
}

// DeleteRecords fills in the results of deletions from this shard. The new starts
// are committed, so no later leader has an earlier one.
func (s *Shard) DeleteRecords(ctx context.Context, deletions []*Deletion) {
	term, err := s.leading()
	if err == nil {
		err = s.Barrier(ctx) // a deposed leader would take an old end for the present one
	}
	for some := range slices.Chunk(deletions, maxChangesPerEntry) {
		var moves []*partitionpb.MoveStarts_Move
		for _, d := range some {
			if d.Err = err; err == nil {
				if move := d.plan(); move != nil {
					moves = append(moves, move)
				}
			}
		}
		if len(moves) > 0 {
			err = s.change(ctx, term, &partitionpb.Change{Kind: &partitionpb.Change_MoveStarts{MoveStarts: &partitionpb.MoveStarts{Moves: moves}}})
		}
		for _, d := range some {
			if d.Err == nil {
				d.Err = err
			}
		}
	}
}

// plan sets the result that its move, if one is needed, will bring about.
func (d *Deletion) plan() *partitionpb.MoveStarts_Move {
	p := d.Partition
	bounds, err := p.Offsets()
	before := d.Before
	if before == LogEnd {
		before = bounds.End
	}
	switch config := p.config.Load(); {
	case err != nil:
		d.Err = err
	case config.Compact && !config.Delete:
		d.Err = fmt.Errorf("%w: records of %s cannot be deleted while its cleanup.policy is compact alone", kerr.PolicyViolation, p)
	case before < 0 || before > bounds.End:
		d.Err = fmt.Errorf("%w: %s ends at offset %d, and has no offset %d", kerr.OffsetOutOfRange, p, bounds.End, before)
	case before > max(bounds.Start, p.removableBelow()):
		d.Err = fmt.Errorf("%w: %s is a queue, and has unsettled jobs from offset %d on; cancel them, or reset its groups past them",
			kerr.PolicyViolation, p, max(bounds.Start, p.removableBelow()))
	}
	if d.Start = max(bounds.Start, before); d.Err != nil || d.Start == bounds.Start {
		return nil
	}
	return &partitionpb.MoveStarts_Move{Id: saveID(p.id), Start: before}
}
