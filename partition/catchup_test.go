package partition

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"splav/disk"
)

var errCut = errors.New("the connection is cut")

func failPull(nth int) func(int) error {
	return func(pulls int) error {
		if pulls == nth {
			return errCut
		}
		return nil
	}
}

// checkpointed is a replica with all of the script so far in its checkpoint.
func checkpointed(t *testing.T, s *script) *replica {
	r := newReplica(t, s, 0)
	r.applyAll(t)
	must(t, r.checkpoint())
	must(t, r.upkeep())
	return r
}

func (s *script) fill(id ID, batches int) {
	for i := range batches {
		s.append(id, batchOf(fmt.Sprint("key", i%2, "=", len(s.entries))))
	}
}

func TestCatchUpPullsOnlyWhatIsMissing(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain), definition(accounts, compacted))
	s.append(orders, batchOf("large="+strings.Repeat("x", 100_000)))
	s.append(accounts, batchOf("large="+strings.Repeat("x", 100_000)))
	r := checkpointed(t, s)
	s.fill(orders, 10)
	s.fill(accounts, 10)
	must(t, r.catchUp(checkpointed(t, s)))
	if r.pulledBytes > 10_000 {
		t.Errorf("pulled %d bytes", r.pulledBytes)
	}
	endsAs(t, r, outcomeOf(t, s))
}

func TestCatchUpTakesManyPartitionsInFewCalls(t *testing.T) {
	source := busyShard(t, maxPullWants+100)
	r := newReplica(t, source.script, 0)
	must(t, r.catchUp(source))
	if r.pulls != 2 {
		t.Errorf("%d calls", r.pulls)
	}
	endsAs(t, r, describe(t, source.machine))
}

func TestAnInterruptedCatchUpGoesOnWhereItStopped(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain))
	for range 3 {
		s.append(orders, batchOf("large="+strings.Repeat("x", maxPullBytes*2/3)))
	}
	source, r := checkpointed(t, s), newReplica(t, s, 0)
	r.beforePull = failPull(3)
	if err := r.catchUp(source); !errors.Is(err, errCut) {
		t.Fatal(err)
	}
	must(t, r.start(r.disk.Reboot()))
	r.pulledBytes = 0
	must(t, r.catchUp(source))
	if r.pulledBytes > maxPullBytes {
		t.Errorf("pulled %d bytes for the last batch", r.pulledBytes)
	}
	endsAs(t, r, describe(t, source.machine))
}

func TestCatchUpReplacesALogThatMissedAPurgedTombstone(t *testing.T) {
	s := new(script)
	s.define(1, definition(accounts, compacted))
	s.append(accounts, batchOf("closed=1"))
	r := checkpointed(t, s)
	s.append(accounts, batchOf("closed"))
	s.fill(accounts, 10)
	source := checkpointed(t, s)
	if kept := strings.Join(contents(t, source.partition(accounts)), " "); strings.Contains(kept, "closed") {
		t.Fatalf("the source still has %s", kept)
	}
	must(t, r.catchUp(source))
	if dir := r.partition(accounts).log.Dir(); filepath.Ext(dir) != ".1" {
		t.Errorf("the log is still in %s", dir)
	}
	endsAs(t, r, outcomeOf(t, s))
}

// The replica pulls from a source that has purged beyond the manifest, applies the
// record but not its tombstone, and falls behind again.
func TestARecordAppliedBelowAPurgeDoesNotOutliveItsTombstone(t *testing.T) {
	s := new(script)
	s.define(1, definition(accounts, compacted))
	s.fill(accounts, 3)
	source, r := checkpointed(t, s), newReplica(t, s, 0)
	s.append(accounts, batchOf("closed=1"))
	beforeTombstone := len(s.entries)
	s.append(accounts, batchOf("closed"))
	s.fill(accounts, 10)
	r.beforePull = func(int) error {
		source.applyAll(t)
		return errors.Join(source.checkpoint(), source.upkeep())
	}
	must(t, r.catchUp(source))
	_, err := r.applyTo(beforeTombstone)
	must(t, err)
	must(t, r.catchUp(source))
	endsAs(t, r, outcomeOf(t, s))
}

func TestCatchUpFromASourceThatHasMovedOn(t *testing.T) {
	s := new(script)
	s.define(1, definition(orders, plain), definition(scratch, plain))
	s.fill(orders, 2)
	s.fill(scratch, 2)
	r := checkpointed(t, s)
	s.fill(orders, 5)
	s.fill(scratch, 5)
	source := checkpointed(t, s)

	s.fill(orders, 8)
	s.moveStart(orders, 12)
	s.fill(scratch, 1)
	s.delete(2, scratch)
	source.applyAll(t)
	must(t, source.upkeep())

	must(t, r.catchUp(source))
	if r.partition(scratch) != nil {
		t.Error("the deleted partition is held")
	}
	endsAs(t, r, describe(t, source.machine))
}

func TestASourceThatLostItsStateIsNotTakenForADeletion(t *testing.T) {
	source := busyShard(t, 1)
	must(t, source.Recover(nil))
	if err := newReplica(t, source.script, 0).catchUp(source); err == nil {
		t.Fatal("caught up to nothing")
	}
}

func TestCatchUpDoesNotCopyDamage(t *testing.T) {
	source := busyShard(t, 1)
	must(t, source.disk.FlipBit(firstSegment(source.partition(orders)), 65))
	if err := newReplica(t, source.script, 0).catchUp(source); !errors.Is(err, disk.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func firstSegment(p *Partition) string {
	return filepath.Join(p.log.Dir(), "00000000000000000000.log")
}
