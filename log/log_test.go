package log

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk/crashfs"
	"splav/protocol"
	"splav/segment"
)

func countOps(files *crashfs.FS) map[crashfs.Kind]int {
	counts := map[crashfs.Kind]int{}
	files.Inject(func(op crashfs.Op) error { counts[op.Kind]++; return nil })
	return counts
}

func TestEmptyLogHasNoFiles(t *testing.T) {
	r := newReplica(t, Config{})
	must(t, errors.Join(r.Flush(), r.AdvanceStart(7), r.Tidy()))
	r.restart()
	if _, err := r.fs.List(testDir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("listing the directory: %v", err)
	}
	r.put("a=1")
	equal(t, "log", r.pairs(), "7:a=1")
}

func TestFileHoldsStampedBatchesAndNothingElse(t *testing.T) {
	r := newReplica(t, Config{})
	small, large := batchOf(0, record{value: "a"}, record{value: "b"}), batchOf(0, record{value: strings.Repeat("c", 9000)})
	original := bytes.Clone(large)
	r.put("first=1")
	ops := countOps(r.fs)
	equal(t, "base offset", r.Append(small, 5, protocol.NoTimestamp, epoch), 1)
	equal(t, "base offset", r.Append(large, 6, 4711, epoch), 3)
	equal(t, "end before the flush", r.End(), 1)
	must(t, r.Flush())
	equal(t, "operations", fmt.Sprint(ops), "map[write:1]")
	equal(t, "the caller's batch is unchanged", bytes.Equal(large, original), true)

	file, err := r.fs.Open(testDir+"/00000000000000000000.log", 0)
	must(t, err)
	var content bytes.Buffer
	must(t, file.SendTo(&content, 0, r.Bytes()))
	records, _ := decode(t, content.Bytes())
	sameRecords(t, records[1:], []record{{1, 0, "", "a"}, {2, 0, "", "b"}, {3, 4711, "", strings.Repeat("c", 9000)}})
	equal(t, "leader epoch", protocol.Batch(content.Bytes()[content.Len()-len(large):]).LeaderEpoch(), 6)
}

func TestRollsBySizeAndAge(t *testing.T) {
	batch := batchOf(0, record{value: "v"})
	r := newReplica(t, Config{SegmentBytes: int64(2 * len(batch)), SegmentAge: time.Hour})
	r.write(batch, batch, batch)
	r.restart()
	r.Append(batch, 1, protocol.NoTimestamp, epoch.Add(time.Hour+time.Millisecond))
	must(t, r.Flush())
	r.write(batchOf(0, record{value: strings.Repeat("v", 1000)}), batch)
	var bases []int64
	for _, name := range r.files(".log") {
		base, _, _ := segment.ParseName(name)
		bases = append(bases, base)
	}
	equal(t, "segments", fmt.Sprint(bases), "[0 2 3 4 5]")
}

func TestReadLimits(t *testing.T) {
	r := newReplica(t, Config{})
	batch := batchOf(0, record{value: "a"}, record{value: "b"})
	size := len(batch)
	r.write(batch, batch, batch, batch)
	must(t, r.AdvanceStart(1))
	for _, c := range []struct {
		offset     int64
		maxBytes   int
		atLeastOne bool
		want       string
	}{
		{1, 1, true, "[0 1]"},
		{1, size - 1, false, "[]"},
		{3, size, false, "[2 3]"},
		{2, 3*size - 1, true, "[2 3 4 5]"},
		{7, 1 << 30, false, "[6 7]"},
		{8, 1 << 30, true, "[]"},
	} {
		found, err := r.Read(c.offset, c.maxBytes, c.atLeastOne)
		must(t, err)
		records, _ := decode(t, drain(t, found))
		offsets := []int64{}
		for _, r := range records {
			offsets = append(offsets, r.offset)
		}
		equal(t, fmt.Sprintf("%+v", c), fmt.Sprint(offsets), c.want)
	}
	for _, offset := range []int64{-1, 0, 9} {
		if _, err := r.Read(offset, 100, true); !errors.Is(err, ErrOutOfRange) {
			t.Errorf("offset %d: %v", offset, err)
		}
	}
}

func TestOpeningAndTailReadsScanNothing(t *testing.T) {
	r := newReplica(t, Config{})
	r.fill(100, 4000)
	must(t, r.checkpoint())
	next := r.fs.Kill()
	ops := countOps(next)
	r.reopen(next)
	equal(t, "operations to open", fmt.Sprint(ops), "map[read:2]") // a listing and a size
	r.fill(3, 10)
	clear(ops)
	found, err := r.Read(101, 1<<20, true)
	must(t, err)
	equal(t, "operations to find the tail", len(ops), 0)
	records, _ := decode(t, drain(t, found))
	equal(t, "records", len(records), 2)
}

func TestTimeLookUpInEveryCodec(t *testing.T) {
	for codec := range codecs {
		r := newReplica(t, Config{})
		r.write(batchOf(codec, record{timestamp: 2}, record{timestamp: 8}, record{timestamp: 4}), batchOf(codec, record{timestamp: 6}, record{timestamp: 8}))
		r.restart()
		look := func(timestamp int64) string {
			match, found, err := r.OffsetForTime(timestamp)
			must(t, err)
			return fmt.Sprint(match.Offset, match.Timestamp, found)
		}
		equal(t, "time 3", look(3), "1 8 true")
		equal(t, "time 9", look(9), "0 0 false")
		must(t, r.AdvanceStart(2))
		equal(t, "time 3 from offset 2", look(3), "2 4 true")
		equal(t, "time 5 from offset 2", look(5), "3 6 true")
	}
}

func TestRetentionStart(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 1})
	var size int64
	for _, age := range []time.Duration{5 * time.Hour, 2 * time.Hour, 4 * time.Hour} {
		batch := batchOf(0, record{timestamp: epoch.Add(-age).UnixMilli(), value: "v"})
		r.write(batch)
		size = int64(len(batch))
	}
	r.write(batchOf(0, record{timestamp: protocol.NoTimestamp, value: "v"})) // ages from its append
	for _, c := range []struct {
		retention Retention
		after     time.Duration
		want      int64
	}{
		{Retention{Age: -1, Bytes: -1}, 99 * time.Hour, 0},
		{Retention{Age: 5 * time.Hour, Bytes: -1}, 0, 0},
		{Retention{Age: 3 * time.Hour, Bytes: -1}, 0, 1},
		{Retention{Age: time.Hour, Bytes: -1}, 0, 3},
		{Retention{Age: time.Hour, Bytes: -1}, 2 * time.Hour, 4},
		{Retention{Age: -1, Bytes: 2 * size}, 0, 2},
		{Retention{Age: -1, Bytes: 2*size + 1}, 0, 1},
		{Retention{Age: -1, Bytes: 0}, 0, 4},
	} {
		equal(t, fmt.Sprintf("%+v", c), r.RetentionStart(c.retention, epoch.Add(c.after)), c.want)
	}
}

func TestRetentionFreesAFullDisk(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 5000})
	r.fill(10, 2000)
	r.fs.SetCapacity(1)
	must(t, errors.Join(r.AdvanceStart(10), r.Tidy()))
	equal(t, "files", fmt.Sprint(r.files("")), "[00000000000000000010.deleted]")
}

func TestOpensAtAStateFromBeforeRetention(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 1})
	r.put("a=0", "a=1")
	must(t, r.checkpoint())
	replay := func() {
		r.put("a=2", "a=3", "a=4")
		must(t, errors.Join(r.AdvanceStart(4), r.Tidy()))
	}
	replay()
	r.reopen(r.fs.Reboot())
	equal(t, "start, end and damage", fmt.Sprint(r.Start(), r.End(), r.Damage()), "2 2 []")
	replay()
	equal(t, "log", r.pairs(), "4:a=4")
	equal(t, "segments", len(r.files(".log")), 1)
}

func TestRecordsOutliveRetentionAndCompaction(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 1})
	const count = 50
	var unsent []protocol.Records
	for offset := range int64(count) {
		r.put(fmt.Sprint("a=", offset))
		found, err := r.Read(offset, 1000, true)
		must(t, err)
		unsent = append(unsent, found)
	}
	must(t, r.AdvanceStart(count/2))
	r.compact(0, Compaction{})
	equal(t, "log", r.pairs(), "49:a=49")
	if open := r.fs.OpenFiles(); open > 4 {
		t.Fatalf("%d files are open", open)
	}
	for offset, found := range unsent {
		records, _ := decode(t, drain(t, found))
		equal(t, "value", records[0].value, fmt.Sprint(offset))
	}
	equal(t, "retired files", len(r.files(segment.RetiredSuffix)), 0)
	r.Close()
	equal(t, "open files", r.fs.OpenFiles(), 0)
}

// stalled is a consumer that does not read until it is closed.
type stalled chan struct{}

func (s stalled) Write(p []byte) (int, error) { <-s; return len(p), nil }

func TestStalledConsumersLeaveDescriptorsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, Config{SegmentBytes: 1})
		r.fill(20, 100)
		consumer := make(stalled)
		var sends sync.WaitGroup
		for offset := range int64(20) {
			found, err := r.Read(offset, 1000, true)
			must(t, err)
			sends.Go(func() {
				if _, err := found.WriteTo(consumer); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		r.fill(5, 100)
		equal(t, "records", len(r.all()), 25)
		equal(t, "open files", r.fs.OpenFiles(), 4)
		close(consumer)
		sends.Wait()
	})
}

func TestReadsDoNotWaitForASlowWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, Config{})
		r.put("a=1")
		proceed := make(chan struct{})
		r.fs.Inject(func(op crashfs.Op) error {
			if op.Kind == crashfs.Write {
				<-proceed
			}
			return nil
		})
		go r.put("b=2")
		synctest.Wait()
		equal(t, "log during the write", r.pairs(), "0:a=1")
		close(proceed)
		synctest.Wait()
		equal(t, "log after it", r.pairs(), "0:a=1 1:b=2")
	})
}

func TestFailedWriteStopsAppendsButNotReads(t *testing.T) {
	r := newReplica(t, Config{})
	r.put("a=1")
	r.fs.SetCapacity(1)
	for range 2 {
		r.Append(batchOf(0, record{value: "v"}), 1, protocol.NoTimestamp, epoch)
		if err := r.Flush(); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("flush: %v", err)
		}
		r.fs.SetCapacity(1 << 20)
	}
	equal(t, "log", r.pairs(), "0:a=1")
}

func TestCheckpointNamesStayDirtyUntilSynced(t *testing.T) {
	r := newReplica(t, Config{})
	dirty := func() string { _, names := r.Checkpoint(); return fmt.Sprint(names) }
	r.put("a=1")
	for range 2 {
		equal(t, "new log", dirty(), "[/topic-0/00000000000000000000.log /topic-0 /]")
	}
	must(t, r.checkpoint())
	equal(t, "idle log", dirty(), "[]")
	r.put("a=2")
	equal(t, "grown log", dirty(), "[/topic-0/00000000000000000000.log]")
}

func TestDeleteClosesAndRemoves(t *testing.T) {
	r := newReplica(t, Config{})
	r.put("a=1")
	unsent, err := r.Read(0, 100, true)
	must(t, err)
	must(t, r.Delete())
	_, readErr := r.Read(0, 100, true)
	_, sendErr := unsent.WriteTo(new(bytes.Buffer))
	r.Append(batchOf(0, record{value: "v"}), 1, protocol.NoTimestamp, epoch)
	for _, err := range []error{readErr, sendErr, r.Flush(), r.Tidy()} {
		equal(t, "closed", errors.Is(err, ErrClosed), true)
	}
	names, err := r.fs.List("/")
	must(t, err)
	equal(t, "names left", len(names), 0)
}

func TestReadersAndUpkeepRunBesideTheAppender(t *testing.T) {
	r := newReplica(t, Config{SegmentBytes: 2000})
	const total = 600
	done := make(chan struct{})
	var others sync.WaitGroup
	repeat := func(step func() error) {
		others.Go(func() {
			for {
				if err := step(); err != nil && !errors.Is(err, ErrOutOfRange) {
					t.Error(err)
					return
				}
				select {
				case <-done:
					return
				default:
					runtime.Gosched()
				}
			}
		})
	}
	repeat(func() error {
		_, err := r.Compact(t.Context(), Compaction{Below: r.End(), Now: epoch, DirtyRatio: 0.5})
		return errors.Join(err, r.Tidy())
	})
	repeat(func() error { _, _, err := r.Verify(0, 1<<20); return err })
	repeat(func() error { _, _, err := r.OffsetOfMaxTime(); return err })
	for _, behind := range []int64{1, 40} {
		repeat(func() error {
			found, err := r.Read(r.End()-behind, 1000, true)
			if err != nil {
				return err
			}
			records, next := decode(t, drain(t, found))
			if next > r.End() || slices.ContainsFunc(records, func(r record) bool { return r.value != fmt.Sprint(r.offset) }) {
				return fmt.Errorf("read %v", records)
			}
			return nil
		})
	}
	for offset := range int64(total) {
		r.put(fmt.Sprint(offset%7, "=", offset))
		must(t, r.AdvanceStart(offset-100))
		runtime.Gosched()
	}
	close(done)
	others.Wait()
	equal(t, "damage", len(r.Damage()), 0)
	equal(t, "latest values", latestValues(r.all()), "map[0:595 1:596 2:597 3:598 4:599 5:593 6:594]")
}

func TestReadSaysWhenMoreBatchesFollow(t *testing.T) {
	batch := batchOf(0, record{value: "v"})
	r := newReplica(t, Config{SegmentBytes: int64(2 * len(batch))})
	r.write(batch, batch, batch, batch)
	for _, c := range []struct {
		offset   int64
		maxBytes int
		want     bool
	}{{0, 1000, true}, {2, 1, true}, {2, len(batch), true}, {2, 1000, false}, {4, 1000, false}} {
		found, err := r.Read(c.offset, c.maxBytes, false)
		must(t, err)
		equal(t, fmt.Sprintf("%+v", c), found.(*segment.Range).Short(), c.want)
		must(t, found.Close())
	}
}
