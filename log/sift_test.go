package log

import (
	"context"
	"slices"
	"testing"
)

func neededIf(needed func(offset int64) bool) func(first, limit, most int64) int64 {
	return func(first, limit, most int64) (count int64) {
		for offset := first; offset < limit; offset++ {
			if needed(offset) {
				count++
			}
		}
		return min(count, most)
	}
}

func TestSiftingKeepsWhatIsNeededThroughEveryCrash(t *testing.T) {
	needed := func(offset int64) bool { return offset == 1 || offset == 40 || offset >= 90 }
	for step := 0; ; step++ {
		r := newReplica(t, Config{SegmentBytes: 16 << 10})
		for range 30 {
			r.write(batchOf(0, slices.Repeat([]record{{value: string(make([]byte, 500))}}, 4)...))
		}
		must(t, r.checkpoint())
		unneeded := func(r record) bool { return !needed(r.offset) }
		want, before := slices.DeleteFunc(r.all(), unneeded), r.Bytes()
		sifting := Sifting{Below: r.End(), Needed: neededIf(needed)}
		r.fs.CrashAfter(step)
		sifted, err := r.Sift(context.Background(), sifting)
		crashed := r.fs.Crashed()
		if !crashed {
			must(t, err)
			again, err := r.Sift(context.Background(), sifting)
			if !sifted || again || err != nil || r.Bytes() > before/3 {
				t.Fatalf("sifted: %v, and again: %v, %v; %d of %d bytes are left", sifted, again, err, r.Bytes(), before)
			}
		}
		r.Close()
		r.reopen(r.fs.Reboot())
		sameRecords(t, slices.DeleteFunc(r.all(), unneeded), want)
		if !crashed {
			return
		}
	}
}

func TestSiftingStaysBelowTheCheckpoint(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 4 << 10})
	r.fill(40, 500)
	want := r.all()
	_, err := r.Sift(context.Background(), Sifting{Below: 20, Needed: neededIf(func(int64) bool { return false })})
	must(t, err)
	sameRecords(t, r.records(20, 1<<20), want[20:])
	if left := len(r.all()); left >= 30 {
		t.Errorf("%d records are left", left)
	}
}

func TestSiftingMergesSmallSegments(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 4 << 10})
	r.fill(80, 500)
	must(t, r.checkpoint())
	r.Close()
	r.config.SegmentBytes = 64 << 20 // so they are as small as those that a slow log rolls by age
	r.reopen(r.fs)
	want, before := r.all()[:1], len(r.snapshot())
	sifting := Sifting{Below: r.End(), Needed: neededIf(func(offset int64) bool { return offset == 0 })}
	for _, expected := range []bool{true, false} {
		if sifted, err := r.Sift(context.Background(), sifting); sifted != expected || err != nil {
			t.Fatalf("sifted: %v, want %v: %v", sifted, expected, err)
		}
	}
	if left := len(r.snapshot()); before < 10 || left > 2 || r.Bytes() > 6<<10 {
		t.Errorf("%d of %d segments are left, with %d bytes", left, before, r.Bytes())
	}
	sameRecords(t, r.all()[:1], want)
}
