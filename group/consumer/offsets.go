package consumer

import (
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/group/classic"
)

// AdmitCommit decides whether the caller, whose Generation is its member epoch,
// may commit. A commit may race with the heartbeat that raises the epoch, so an
// older one passes for partitions that the member has had ever since.
// knowsEpochs is false for requests too old to have come from such a member.
func (g *Group) AdmitCommit(caller classic.Caller, knowsEpochs bool, partitions iter.Seq[Partition]) error {
	if caller.Generation < 0 && g.Idle() {
		return nil // a tool, or a consumer that assigns itself partitions
	}
	m, err := g.find(caller.MemberID, nil)
	switch {
	case err != nil:
		return err
	case m.classic == nil && !knowsEpochs:
		return fmt.Errorf("%w: a member of the consumer protocol must commit with version 9 or later", kerr.UnsupportedVersion)
	case g.isAt(m, caller.Generation):
		return nil
	case caller.Generation > m.epoch:
		return stale(m, caller.Generation)
	}
	for p := range partitions {
		h, has := findHolding(m.assigned, p)
		if !has {
			h, has = findHolding(m.revoked, p)
		}
		if !has || caller.Generation < h.since {
			return stale(m, caller.Generation)
		}
	}
	return nil
}

// AdmitFetch decides whether one who says it is a member may fetch offsets.
func (g *Group) AdmitFetch(memberID string, epoch int32) error {
	m, err := g.find(memberID, nil)
	if err == nil && !g.isAt(m, epoch) {
		return stale(m, epoch)
	}
	return err
}

// AdmitOffsetDelete never refuses: the topics that members read are always known.
func (g *Group) AdmitOffsetDelete() error { return nil }

func (g *Group) isAt(m *member, epoch int32) bool { return epoch == m.epoch || g.mayBeAt(m, epoch) }

func stale(m *member, epoch int32) error {
	if m.classic != nil {
		return kerr.IllegalGeneration
	}
	return fmt.Errorf("%w: the member is at epoch %d, not %d", kerr.StaleMemberEpoch, m.epoch, epoch)
}
