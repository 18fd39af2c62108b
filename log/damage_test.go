package log

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"splav/disk"
	"splav/disk/crashfs"
	"splav/protocol"
	"splav/segment"
)

func logFile(base int64) string { return segment.Name(testDir, base, segment.LogSuffix) }

func (r *replica) damagedOffsets() (words []string) {
	for _, damage := range r.Damage() {
		words = append(words, fmt.Sprintf("%d-%d", damage.From, damage.To))
	}
	return words
}

func TestFirstReadFindsDamageAndTheRestIsServed(t *testing.T) {
	r := newReplica(t, Config{})
	size := r.fill(10, 100)
	r.restart()
	must(t, r.fs.FlipBit(logFile(0), 5*size-3))

	found, err := r.Read(0, 1<<20, true)
	must(t, err)
	_, next := decode(t, drain(t, found))
	equal(t, "the read ends at", next, 4)
	_, readErr := r.Read(4, 1<<20, true)
	_, exportErr := r.Export(4, 1<<20)
	_, _, timeErr := r.OffsetForTime(epoch.UnixMilli() + 4)
	r.seal(r.snapshot()[0])
	_, compactErr := r.Compact(t.Context(), Compaction{Below: 10, Now: epoch})
	for _, err := range []error{readErr, exportErr, timeErr, compactErr} {
		if !errors.Is(err, disk.ErrDamaged) || !strings.Contains(err.Error(), "offsets 4 to 4 are corrupt or missing in "+logFile(0)) {
			t.Errorf("error: %v", err)
		}
	}
	r.fill(1, 100)
	equal(t, "records after the damage", len(r.records(5, 1<<20)), 6)
	equal(t, "bytes kept", r.Bytes(), 11*size)
}

func TestMissingAndShortSegmentsAreFoundAtOpen(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*replica)
		want  string
	}{
		"first missing":  {func(r *replica) { must(t, r.fs.Remove(logFile(0))) }, "[0-3]"},
		"middle missing": {func(r *replica) { must(t, r.fs.Remove(logFile(3))) }, "[3-6]"},
		"last missing":   {func(r *replica) { must(t, r.fs.Remove(logFile(6))) }, "[6-8]"},
		"all missing":    {func(r *replica) { must(t, r.fs.Remove(testDir)) }, "[0-3 3-6 6-8]"},
		"middle short":   {func(r *replica) { cutFile(t, r.fs, logFile(3), 50_000) }, "[5-6]"},
		"last short":     {func(r *replica) { cutFile(t, r.fs, logFile(6), 30_000) }, "[7-8]"},
	} {
		t.Run(name, func(t *testing.T) {
			r, source := newReplica(t, Config{SegmentBytes: 70_000}), newReplica(t, Config{SegmentBytes: 50_000})
			r.fill(8, 20_000)
			source.fill(9, 20_000)
			must(t, r.checkpoint())
			c.spoil(r)
			r.reopen(r.fs.Kill())
			equal(t, "damage", fmt.Sprint(r.damagedOffsets()), c.want)
			r.fill(1, 20_000)
			r.restart()
			equal(t, "damage after an append and a restart", fmt.Sprint(r.damagedOffsets()), c.want)
			must(t, r.Repair(t.Context(), source.source(30_000)))
			r.restart()
			sameRecords(t, r.all(), source.all())
		})
	}
}

func TestAnyFlippedBitIsFoundAndRepaired(t *testing.T) {
	source := newReplica(t, Config{SegmentBytes: 30_000})
	size := source.fill(40, 2000)
	want := source.all()
	rapid.Check(t, func(t *rapid.T) {
		r := newReplica(t, Config{SegmentBytes: 20 * size})
		r.fill(40, 2000)
		if rapid.Bool().Draw(t, "index saved") {
			must(t, r.Tidy())
		}
		r.restart()
		offset := rapid.Int64Range(0, 39).Draw(t, "batch")
		must(t, r.fs.FlipBit(logFile(offset/20*20), offset%20*size+rapid.Int64Range(0, 80).Draw(t, "byte")))
		if _, err := r.Read(offset, 1, true); !errors.Is(err, disk.ErrDamaged) {
			t.Fatalf("read: %v", err)
		}
		r.scrub()
		if damage := r.Damage(); len(damage) != 1 || damage[0].From > offset || damage[0].To <= offset {
			t.Fatalf("damage: %v", damage)
		}
		must(t, r.Repair(context.Background(), source.source(5000)))
		sameRecords(t, r.all(), want)
	})
}

func TestScrubFindsRotInWhatThisProcessWrote(t *testing.T) {
	r := newReplica(t, Config{})
	size := r.fill(30, 2000)
	must(t, r.fs.FlipBit(logFile(0), 30*size-1))
	r.scrub()
	equal(t, "damage", fmt.Sprint(r.damagedOffsets()), "[29-30]")
	if _, err := r.Read(29, 1<<20, true); !errors.Is(err, disk.ErrDamaged) {
		t.Fatalf("a read at the tail: %v", err)
	}
	must(t, r.AdvanceStart(30))
	equal(t, "damage before the start", len(r.Damage()), 0)
}

func TestUnreadableSectorIsDamageWhileItLasts(t *testing.T) {
	r, source := newReplica(t, Config{}), newReplica(t, Config{})
	r.fill(3, 10)
	source.fill(3, 10)
	failReads := func(op crashfs.Op) error {
		if op.Kind == crashfs.Read && op.Name == logFile(0) {
			return syscall.EIO
		}
		return nil
	}
	r.fs.Inject(failReads)
	r.scrub()
	equal(t, "damage", fmt.Sprint(r.damagedOffsets()), "[0-3]")
	r.fs.Inject(nil)
	r.scrub()
	equal(t, "damage once it reads again", len(r.Damage()), 0)
	r.fs.Inject(failReads)
	r.scrub()
	must(t, r.Repair(t.Context(), source.source(1000)))
	r.fs.Inject(nil)
	sameRecords(t, r.all(), source.all())
}

func TestReplicasDamagedInDifferentPlacesRepairEachOther(t *testing.T) {
	a, b := newReplica(t, Config{}), newReplica(t, Config{})
	size := a.fill(10, 100)
	b.fill(10, 100)
	want := a.all()
	must(t, errors.Join(a.fs.FlipBit(logFile(0), 3*size-1), b.fs.FlipBit(logFile(0), 4*size-1)))
	a.scrub()
	b.scrub()
	must(t, a.Repair(t.Context(), b.source(1<<20)))
	must(t, b.Repair(t.Context(), a.source(1<<20)))
	sameRecords(t, a.all(), want)
	sameRecords(t, b.all(), want)
}

func TestRepairBringsNoDeletedKeyBack(t *testing.T) {
	build := func(purged bool) *replica {
		r := newReplica(t, Config{SegmentBytes: 150})
		r.put("a=1", "b=1", "c=1", "d=1", "a=", "e=1", "f=1")
		if purged {
			r.compact(0, Compaction{})
			r.compact(0, Compaction{})
		}
		return r
	}
	for name, c := range map[string]struct {
		r, source *replica
		file      int64
	}{
		"we purged the tombstone, the source has the value":  {build(true), build(false), 0},
		"we have the value, the source purged the tombstone": {build(false), build(true), 4},
	} {
		t.Run(name, func(t *testing.T) {
			must(t, c.r.fs.FlipBit(logFile(c.file), 64))
			c.r.scrub()
			equal(t, "damaged stretches", len(c.r.Damage()), 1)
			must(t, c.r.Repair(t.Context(), c.source.source(1)))
			for range 3 {
				equal(t, "latest values", latestValues(c.r.all()), "map[b:1 c:2 d:3 e:5 f:6]")
				c.r.compact(0, Compaction{})
				c.r.restart()
			}
			equal(t, "log", c.r.pairs(), "1:b=1 2:c=1 3:d=1 5:e=1 6:f=1")
		})
	}
}

func TestCrashInRepairLosesNothing(t *testing.T) {
	source := newReplica(t, Config{SegmentBytes: 7000})
	size := source.fill(12, 3000)
	for seed := range uint64(4) {
		for step := 1; ; step++ {
			r := &replica{t: stepFailer{t, seed, step}, config: Config{SegmentBytes: 6 * size}}
			r.reopen(crashfs.New(crashfs.Plan{Seed: seed}))
			r.fill(9, 3000)
			must(t, r.checkpoint())
			r.fill(2, 3000) // so the repaired segment reaches beyond the checkpoint
			must(t, errors.Join(r.fs.FlipBit(logFile(0), 100), r.fs.FlipBit(logFile(6), 100)))
			r.scrub()
			r.fs.CrashAfter(step)
			err := r.Repair(t.Context(), source.source(5000))
			crashed := r.fs.Crashed()
			r.reopen(r.fs.Reboot())
			r.fill(3, 3000)
			r.scrub()
			if !crashed {
				must(t, err)
				equal(r.t, "damage after a finished repair", len(r.Damage()), 0)
			}
			must(r.t, r.Repair(t.Context(), source.source(5000)))
			r.restart()
			sameRecords(r.t, r.all(), source.all())
			if !crashed {
				break
			}
		}
	}
}

func TestInspectTellsATornTailFromDamage(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 1000})
	size := r.fill(7, 100)
	must(t, r.checkpoint())
	r.fill(2, 100)
	inspect := func(state *State) string {
		var offsets []int64
		report, err := Inspect(r.fs, testDir, state, func(_ string, batch protocol.Batch) error {
			offsets = append(offsets, batch.BaseOffset())
			return nil
		})
		must(t, err)
		return fmt.Sprintf("%v damage %d torn %d gaps %d", offsets, len(report.Damage), len(report.Torn), report.Gaps)
	}
	equal(t, "sound", inspect(&r.state), "[0 1 2 3 4 5 6 7 8] damage 0 torn 0 gaps 0")
	cutFile(t, r.fs, logFile(5), 4*size-1)
	must(t, r.fs.FlipBit(logFile(0), 2*size-1))
	r.fs.CrashAfter(1) // so that any change fails
	equal(t, "with the state", inspect(&r.state), "[0 2 3 4 5 6 7] damage 1 torn 1 gaps 0")
	equal(t, "without", inspect(nil), "[0 2 3 4 5 6 7] damage 2 torn 0 gaps 0")
	r.fs.CrashAfter(0)
	must(t, r.fs.Remove(logFile(5)))
	equal(t, "a file is missing", inspect(&r.state), "[0 2 3 4] damage 2 torn 0 gaps 0")
}

func TestInspectKnowsCompactionFromDamage(t *testing.T) {
	r := newReplica(t, Config{})
	r.put("a=1", "b=1", "b=2")
	r.compact(0, Compaction{})
	r.put("c=1")
	for _, state := range []*State{nil, &r.state} {
		report, err := Inspect(r.fs, testDir, state, nil)
		must(t, err)
		equal(t, "records, gaps and damage", fmt.Sprint(report.Records, report.Gaps, report.Damage), "3 1 []")
	}
}
