package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"splav/disk"
	"splav/disk/crashfs"
)

const testDir = "data/wal"

func testOptions(fs disk.FS) Options {
	return Options{FS: fs, Dir: testDir, MaxFileBytes: 8 * disk.BlockBytes, MaxSpareFiles: 2}
}

// state is what a log promises: its vote, and its entries after the checkpoint.
type state struct {
	vote       Vote
	checkpoint Position
	entries    []Entry
}

func (s state) last() Position {
	if len(s.entries) == 0 {
		return s.checkpoint
	}
	return s.entries[len(s.entries)-1].Position
}

func (s state) equal(other state) bool {
	return s.vote == other.vote && slices.EqualFunc(s.entries, other.entries, func(a, b Entry) bool {
		return a.Position == b.Position && a.Type == b.Type && bytes.Equal(a.Data, b.Data)
	})
}

func readState(t *testing.T, l *Log, checkpoint Position) state {
	t.Helper()
	if !l.Holds(checkpoint) {
		t.Fatalf("the log does not lead through its checkpoint %v", checkpoint)
	}
	s := state{vote: l.Vote(), checkpoint: checkpoint}
	for s.last() != l.Last() {
		read, err := l.Read(s.last().Index+1, l.Last().Index, 10_000)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := DecodeEntries(s.last().Index+1, bytes.Join(read.Encoded, nil))
		if err != nil || !(state{entries: decoded}).equal(state{entries: read.Entries}) {
			t.Fatalf("Encoded and Entries differ: %v", err)
		}
		s.entries = append(s.entries, decoded...)
		read.Release()
	}
	return s
}

// exercise runs seeded operations until one fails. It returns the state before
// that one and the state it would have made; a crash may leave either.
func exercise(t *testing.T, fs *crashfs.FS, seed uint64, steps int) (before, after state) {
	random := rand.New(rand.NewPCG(seed, 0))
	l, err := Open(testOptions(fs), Position{})
	term, lent := uint64(1), &lenders{fs: fs}
	for step := 0; err == nil && step < steps; step++ {
		before, after.entries = after, slices.Clone(after.entries)
		switch choice := random.IntN(20); {
		case choice < 11:
			if choice < 2 && len(after.entries) > 0 {
				term++
				after.entries = after.entries[:random.IntN(len(after.entries))]
				l.TruncateFrom(after.last().Index + 1)
			}
			var drafts []Draft
			for range 1 + random.IntN(3) {
				data := bytes.Repeat([]byte{byte(step)}, random.IntN(1<<random.IntN(16)))
				for i := 0; i < len(data); i += 1000 {
					data[i] = byte(i / 1000)
				}
				entry := Entry{Position{after.last().Index + 1, term}, uint8(step), data}
				after.entries = append(after.entries, entry)
				drafts = append(drafts, Draft{entry.Position, entry.Type, [][]byte{data[:len(data)/2], data[len(data)/2:]}, lent.place(random, len(data))})
			}
			if choice%2 == 0 {
				err = l.Append(drafts)
			} else if err = l.AppendUnsynced(drafts, func(error) {}); err == nil {
				err = l.AwaitSynced(after.last().Index)
			}
		case choice < 13:
			after.vote = Vote{CurrentTerm: uint64(step), Term: uint64(step), Candidate: fmt.Sprint(step)}
			err = l.SaveVote(after.vote)
		case choice < 14:
			err = l.Seal()
			l.Evict(l.Last().Index)
		case choice < 17 && len(after.entries) > 0:
			covered := 1 + random.IntN(len(after.entries))
			after.checkpoint, after.entries = after.entries[covered-1].Position, after.entries[covered:]
			before = after
			if choice == 16 {
				time.Sleep(2 * busyFileAge)
				err = l.Purge(after.checkpoint.Index)
			} else {
				err = errors.Join(l.Recycle(after.checkpoint.Index, 0), l.ReturnFiles(after.checkpoint.Index, 0))
			}
		default:
			if choice == 19 { // A catch-up, to a checkpoint that is not in the log.
				term++
				after.checkpoint, after.entries = Position{after.checkpoint.Index + 1 + random.Uint64N(5), term}, nil
				before = after
			}
			_ = l.Close()
			l, err = Open(testOptions(fs), after.checkpoint)
		}
		if err == nil && !fs.Crashed() && !readState(t, l, after.checkpoint).equal(after) {
			t.Fatalf("seed %d, step %d: the log differs from the model", seed, step)
		}
	}
	if err == nil {
		before = after
	}
	return before, after
}

func newDisk(t *testing.T, seed uint64) *crashfs.FS {
	t.Helper()
	fs := crashfs.New(crashfs.Plan{Seed: seed})
	if err := Create(testOptions(fs), Position{}); err != nil {
		t.Fatal(err)
	}
	return fs
}

func mustOpen(t *testing.T, fs disk.FS, checkpoint Position) *Log {
	t.Helper()
	l, err := Open(testOptions(fs), checkpoint)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestLogFollowsItsModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(50) {
			fs := newDisk(t, seed)
			_, want := exercise(t, fs, seed, 200)
			if !readState(t, mustOpen(t, fs.Reboot(), want.checkpoint), want.checkpoint).equal(want) {
				t.Fatalf("seed %d: the log differs after a reboot", seed)
			}
		}
	})
}

func TestSyncedWritesSurviveEveryCrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(6) {
			for step := 1; ; step++ {
				fs := newDisk(t, seed<<32|uint64(step))
				fs.CrashAfter(step)
				before, after := exercise(t, fs, seed, 50)
				if !fs.Crashed() {
					break
				}
				got := readState(t, mustOpen(t, fs.Reboot(), after.checkpoint), after.checkpoint)
				// A truncation may also be durable without the entries that follow it.
				truncated := got.vote == before.vote && len(got.entries) < len(after.entries) &&
					len(got.entries) < len(before.entries) && after.entries[len(got.entries)].Term > before.last().Term &&
					got.equal(state{vote: got.vote, entries: after.entries[:len(got.entries)]})
				if !got.equal(before) && !got.equal(after) && !truncated {
					t.Fatalf("seed %d, crash at step %d: ends at %v, want %v or %v", seed, step, got.last(), before.last(), after.last())
				}
			}
		}
	})
}

func appendEntries(t *testing.T, l *Log, count int) {
	t.Helper()
	for range count {
		if err := l.Append([]Draft{{Position: Position{l.Last().Index + 1, 1}, Parts: [][]byte{[]byte("record")}}}); err != nil {
			t.Fatal(err)
		}
	}
}

// The killed process leaves writes in the page cache, which the next one builds on.
func TestWritesAfterAKillSurviveAPowerCut(t *testing.T) {
	const entries = 8 // enough to start a second file
	for seed := range uint64(8) {
		for step, reached := 1, true; reached; step++ {
			fs := newDisk(t, seed)
			l, next, left := mustOpen(t, fs, Position{}), fs, step
			fs.Inject(func(crashfs.Op) error {
				if left--; left == 0 {
					next = fs.Kill()
				}
				return nil
			})
			for index := range uint64(entries) {
				_ = l.Append([]Draft{{Position: Position{index + 1, 1}}})
			}
			reached = next != fs
			fs.Inject(nil)
			l = mustOpen(t, next, Position{})
			appendEntries(t, l, 1)
			after, err := Open(testOptions(next.Reboot()), Position{})
			if err != nil || after.Last() != l.Last() {
				t.Fatalf("seed %d, killed at step %d: entry %d is lost: %v", seed, step, l.Last().Index, err)
			}
		}
	}
}

func sealedLog(t *testing.T) (*crashfs.FS, state) {
	t.Helper()
	fs := newDisk(t, 0)
	l := mustOpen(t, fs, Position{})
	appendEntries(t, l, 14)
	if err := errors.Join(l.SaveVote(Vote{2, 2, "candidate"}), l.Seal()); err != nil {
		t.Fatal(err)
	}
	want := readState(t, l, Position{})
	return fs.Reboot(), want
}

func TestRotIsNeverTakenForATornWrite(t *testing.T) {
	found := 0
	for sequence := uint64(1); sequence <= 3; sequence++ {
		for block := range int64(8) {
			fs, want := sealedLog(t)
			if err := fs.FlipBit(fileName(testDir, sequence, liveSuffix), block*disk.BlockBytes+frameHeaderBytes-1); err != nil {
				t.Fatal(err)
			}
			l, err := Open(testOptions(fs), Position{})
			if errors.Is(err, disk.ErrDamaged) {
				found++
			} else if err != nil || !readState(t, l, Position{}).equal(want) {
				t.Fatalf("rot in file %d, block %d, lost data silently: %v", sequence, block, err)
			}
		}
	}
	if found < 15 {
		t.Fatalf("only %d damaged frames were reported", found)
	}
}

func TestMissingFileIsDamage(t *testing.T) {
	for sequence := uint64(1); sequence <= 3; sequence++ {
		fs, _ := sealedLog(t)
		if err := fs.Remove(fileName(testDir, sequence, liveSuffix)); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(testOptions(fs), Position{}); !errors.Is(err, disk.ErrDamaged) {
			t.Errorf("without file %d: %v", sequence, err)
		}
	}
}

func TestRotIsFoundOnRead(t *testing.T) {
	fs, _ := sealedLog(t)
	l := mustOpen(t, fs, Position{})
	if err := fs.FlipBit(fileName(testDir, 1, liveSuffix), disk.BlockBytes+40); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Read(1, 1, 1); !errors.Is(err, disk.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestFailedSyncIsFinalAndLeavesNoEntry(t *testing.T) {
	fs := newDisk(t, 0)
	l := mustOpen(t, fs, Position{})
	appendEntries(t, l, 1)
	fs.Inject(func(op crashfs.Op) error {
		if op.Kind == crashfs.Sync {
			return syscall.EIO
		}
		return nil
	})
	draft := []Draft{{Position: Position{2, 1}}}
	first := l.Append(draft)
	fs.Inject(nil)
	if second := l.Append(draft); !errors.Is(first, syscall.EIO) || !errors.Is(second, syscall.EIO) {
		t.Fatalf("got %v, then %v", first, second)
	}
	if last := mustOpen(t, fs.Kill(), Position{}).Last(); last.Index != 1 {
		t.Fatalf("the log ends at %v", last)
	}
}

func TestFilesAreRecycledAndPurged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := newDisk(t, 0)
		l := mustOpen(t, fs, Position{})
		for range 20 {
			appendEntries(t, l, 6)
			if err := l.Recycle(l.Last().Index, 0); err != nil {
				t.Fatal(err)
			}
		}
		if names, _ := fs.List(testDir); len(names) > 3 {
			t.Fatalf("the log keeps %v", names)
		}
		time.Sleep(2 * busyFileAge)
		if err := l.Purge(l.Last().Index); err != nil {
			t.Fatal(err)
		}
		names, _ := fs.List(testDir)
		if len(names) != 1 || !strings.HasSuffix(names[0], liveSuffix) || l.Base() != l.Last() {
			t.Fatalf("after a purge the log keeps %v, from %v", names, l.Base())
		}
	})
}

func FuzzReplayFrame(f *testing.F) {
	draft := Draft{Position{1, 1}, 0, [][]byte{[]byte("record")}, nil}
	f.Add(uint8(kindEntries), draft.appendTo(order.AppendUint64(nil, 1)))
	f.Add(uint8(kindVote), Vote{1, 1, "candidate"}.appendTo(nil))
	f.Add(uint8(kindOpening), opening{1, 1, Vote{}}.encode())
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		parseFrame(body, 1, 0)
		_, _ = decodeOpening(body)
		l := &Log{}
		if l.replayFrame(&frame{}, frameKind(kind), body) != nil {
			return
		}
		for _, s := range l.slots {
			if int(s.end) > frameHeaderBytes+len(body) || s.start+entryHeaderBytes > s.end {
				t.Fatalf("entry at %d-%d lies outside its frame", s.start, s.end)
			}
		}
	})
}
