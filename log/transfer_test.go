package log

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
	"splav/protocol"
)

func TestImportStopsAtTheTarget(t *testing.T) {
	source, follower := newReplica(t, Config{SegmentBytes: 1000}), newReplica(t, Config{SegmentBytes: 700})
	source.fill(30, 100)
	follower.fill(4, 100)
	must(t, pull(follower.Log, source.source(900), 25))
	follower.fill(5, 100)
	follower.restart()
	sameRecords(t, follower.all(), source.all())
}

func TestImportJumpsToAStartInsideABatch(t *testing.T) {
	source, follower := newReplica(t, Config{}), newReplica(t, Config{})
	source.put("a=0", "a=1")
	follower.put("a=0")
	source.write(batchOf(0, record{key: "a", value: "2"}, record{key: "a", value: "3"}))
	must(t, source.AdvanceStart(3))
	must(t, errors.Join(pull(follower.Log, source.source(1), 4), follower.Tidy()))
	follower.restart()
	equal(t, "log", follower.pairs(), "3:a=3")
}

func TestImportFollowsGaps(t *testing.T) {
	source, follower := newReplica(t, Config{}), newReplica(t, Config{})
	source.put("a=0", "b=1", "a=2", "a=3", "a=4")
	source.compact(0, Compaction{})
	must(t, pull(follower.Log, source.source(1), 3))
	follower.restart()
	follower.put("a=3", "a=4")
	equal(t, "log", follower.pairs(), "1:b=1 3:a=3 4:a=4")

	third := newReplica(t, Config{})
	must(t, pull(third.Log, follower.source(1), 5))
	equal(t, "a copy of the copy", third.pairs(), follower.pairs())
}

func TestLaggingReplicaCannotKeepADeletedKey(t *testing.T) {
	source, follower := newReplica(t, Config{}), newReplica(t, Config{})
	source.put("a=1", "b=1", "a=", "c=1")
	follower.put("a=1", "b=1")
	source.compact(0, Compaction{})
	source.compact(0, Compaction{})
	if err := pull(follower.Log, source.source(1), 4); !errors.Is(err, ErrPurged) {
		t.Fatalf("import: %v", err)
	}
	staged, err := follower.store.Stage("/staged", 0, Config{})
	must(t, err)
	must(t, pull(staged, source.source(1), 4))
	equal(t, "the old log", follower.pairs(), "0:a=1 1:b=1")
	follower.Log = staged
	equal(t, "the staged log", follower.pairs(), "1:b=1 3:c=1")
	state, _ := staged.Checkpoint()
	equal(t, "purged below", state.PurgedBelow, 3)
}

func TestStageForgetsWhatTheDirectoryHeld(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 1})
	r.put("a=0", "a=1", "a=2")
	must(t, errors.Join(r.AdvanceStart(2), r.Tidy()))
	r.Close()
	var err error
	r.Log, err = r.store.Stage(testDir, 0, r.config)
	must(t, err)
	r.put("b=0")
	must(t, r.checkpoint())
	r.reopen(r.fs.Reboot())
	equal(t, "log", r.pairs(), "0:b=0")
}

func TestImportRefusesBadTransfers(t *testing.T) {
	source := newReplica(t, Config{})
	size := source.fill(3, 10)
	good, err := source.Export(0, 1000)
	must(t, err)
	for name, spoil := range map[string]func([]byte) []byte{
		"flipped bit":    func(b []byte) []byte { b[len(b)-1] ^= 1; return b },
		"cut short":      func(b []byte) []byte { return b[:len(b)-1] },
		"missing batch":  func(b []byte) []byte { return slices.Delete(b, int(size), int(2*size)) },
		"repeated batch": func(b []byte) []byte { return slices.Concat(b[:size], b) },
	} {
		follower, bad := newReplica(t, Config{}), good
		bad.Batches = spoil(slices.Clone(good.Batches))
		if err := follower.Import(bad, 3, epoch); !errors.Is(err, disk.ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
		equal(t, name+": end", follower.End(), 0)
	}
	if err := pull(newReplica(t, Config{}).Log, source.source(1000), 4); !errors.Is(err, ErrOutOfRange) {
		t.Errorf("a target beyond the source: %v", err)
	}
}

func TestCrashInCatchUpGoesBackToTheOldState(t *testing.T) {
	source := newReplica(t, Config{})
	source.fill(20, 3000)
	must(t, source.AdvanceStart(8))
	for step := 1; ; step++ {
		r := &replica{t: stepFailer{t, 0, step}, config: Config{SegmentBytes: 10_000}}
		r.reopen(crashfs.New(crashfs.Plan{Seed: uint64(step)}))
		r.fill(5, 3000)
		must(t, r.checkpoint())
		r.fs.CrashAfter(step)
		_ = pull(r.Log, source.source(7000), 20) == nil && r.Tidy() == nil && r.checkpoint() == nil
		crashed := r.fs.Crashed()
		r.reopen(r.fs.Reboot())
		r.scrub()
		equal(r.t, "damage", fmt.Sprint(r.Damage()), "[]")
		must(r.t, pull(r.Log, source.source(7000), 20))
		sameRecords(r.t, r.all(), source.all())
		if !crashed {
			return
		}
	}
}

// The copy begins when a later tombstone is purged already, and so takes that purge as its own.
func TestResumedCopyCannotMissACommitMarker(t *testing.T) {
	source, follower := newReplica(t, Config{}), newReplica(t, Config{})
	source.write(protocol.NewTransactionalBatch(7, 0, []protocol.Record{{Key: []byte("k"), Value: []byte("old")}}),
		protocol.Marker{ProducerID: 7, Commit: true}.Batch(0))
	source.put("gone=", "z=1")
	source.compact(0, Compaction{})
	source.compact(0, Compaction{})
	must(t, pull(follower.Log, source.source(1), 1))

	source.put("k=new")
	source.write(protocol.Marker{ProducerID: 8, Commit: true}.Batch(0)) // makes a purge due again
	source.compact(0, Compaction{})
	source.compact(0, Compaction{})
	equal(t, "the source's batches", len(source.batches()), 3)
	if err := pull(follower.Log, source.source(1), source.End()); !errors.Is(err, ErrPurged) {
		t.Fatalf("the copy has a transaction without its marker: %v", err)
	}
}
