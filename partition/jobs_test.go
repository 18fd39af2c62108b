package partition

import (
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue/ledger/ledgerpb"
)

func TestAChangeToJobsThatANewEpochOvertakesIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startNodes(t, 3, neverCheckpointed, nil, definition(orders, plain))
		c.write(orders, "job=1")
		const group = "workers"
		ctx, old := t.Context(), c.partition(orders)
		epoch, err := old.LeaderEpoch()
		must(t, err)
		must(t, old.ChangeJobs(ctx, epoch, &ledgerpb.Change{Group: []byte(group), Kind: &ledgerpb.Change_OpenAt{}}))
		accept := &ledgerpb.Change{Group: []byte(group), Kind: &ledgerpb.Change_Update{Update: &ledgerpb.Update{Settled: []int64{0, 1}}}}

		calledOff := definition(orders, plain)
		calledOff.BaseEpoch++
		must(t, old.Shard().Reconcile(ctx, 2, []Definition{calledOff}, nil))
		old.retired.Store(nil) // as a proposer sees it while that Reconcile is in the log, and not yet applied
		wantError(t, "a change behind the new epoch", old.ChangeJobs(ctx, epoch, accept), kerr.FencedLeaderEpoch)
		p := c.partition(orders)
		if next := p.Jobs().NextUnsettled(group, 0); next != 0 {
			t.Fatalf("the old epoch settled the jobs before offset %d", next)
		}

		must(t, p.ChangeJobs(ctx, epoch+1, accept))
		if next := p.Jobs().NextUnsettled(group, 0); next != 1 {
			t.Fatalf("the first unsettled offset is %d, want 1", next)
		}
	})
}
