package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"splav/disk"
	"splav/disk/crashfs"
)

// lentFile is created by its first link, so that the model's crashes reach that too.
type lentFile struct {
	fs      disk.FS
	name    string
	end     int64
	refuses bool
}

func (f *lentFile) Link(name string) error {
	if f.refuses {
		return errors.ErrUnsupported
	}
	handle, err := f.fs.Open(f.name, disk.Create)
	if err != nil {
		return err
	}
	return errors.Join(handle.Close(), f.fs.Link(f.name, name))
}

func (f *lentFile) placement(at, blocks int) Placement {
	p := Placement{At: at, Length: blocks * disk.BlockBytes, File: f, Offset: f.end, Written: new(atomic.Bool)}
	f.end += int64(p.Length)
	return p
}

type lenders struct {
	fs      disk.FS
	current *lentFile
	made    int
}

// place puts some stretches of an entry's data in a file, which its owner may delete at any time.
func (l *lenders) place(random *rand.Rand, dataBytes int) (placed []Placement) {
	if l.current == nil || random.IntN(8) == 0 {
		if l.current != nil {
			_ = l.fs.Remove(l.current.name) // it fails only after the crash
		}
		l.made++
		l.current = &lentFile{fs: l.fs, name: fmt.Sprint("lent", l.made), refuses: random.IntN(5) == 0}
	}
	for at := random.IntN(3000); at+disk.BlockBytes <= dataBytes; {
		p := l.current.placement(at, 1+random.IntN((dataBytes-at)/disk.BlockBytes))
		placed, at = append(placed, p), at+p.Length+random.IntN(2)*random.IntN(3000)
	}
	return placed
}

func appendPlaced(t *testing.T, fs *crashfs.FS) (*Log, Draft) {
	t.Helper()
	l, file := mustOpen(t, fs, Position{}), &lentFile{fs: fs, name: "lent"}
	draft := Draft{Position: Position{1, 1}, Parts: [][]byte{bytes.Repeat([]byte("records"), 100_000)}, Placed: []Placement{file.placement(100, 170)}}
	if err := l.Append([]Draft{draft}); err != nil {
		t.Fatal(err)
	}
	return l, draft
}

func TestPlacedBytesAreWrittenOnce(t *testing.T) {
	fs := newDisk(t, 1)
	l, draft := appendPlaced(t, fs)
	if size, _ := fs.Size("lent"); size != 170*disk.BlockBytes || l.FramedBytes() != disk.BlockBytes || !draft.Placed[0].Written.Load() {
		t.Errorf("the lent file has %d bytes, and the log %d", size, l.FramedBytes())
	}
	read := readState(t, mustOpen(t, fs.Reboot(), Position{}), Position{})
	if len(read.entries) != 1 || !bytes.Equal(read.entries[0].Data, draft.Parts[0]) {
		t.Error("the entry did not survive a power cut")
	}
}

func TestRotInALentFileIsDamage(t *testing.T) {
	fs := newDisk(t, 1)
	appendPlaced(t, fs)
	if err := fs.FlipBit("lent", 5000); err != nil {
		t.Fatal(err)
	}
	fs = fs.Kill()
	if _, err := Open(testOptions(fs), Position{}); !errors.Is(err, disk.ErrDamaged) {
		t.Errorf("Open: %v, want damage", err)
	}
	if rescued, err := Rescue(testOptions(fs), Position{}); err != nil || len(rescued.Entries) > 0 {
		t.Errorf("rescued %d entries: %v", len(rescued.Entries), err)
	}
	mustOpen(t, fs, Position{1, 1}) // A checkpoint needs none of it.
}

func TestALentFileIsReturnedOnceItIsCovered(t *testing.T) {
	fs := newDisk(t, 1)
	l, _ := appendPlaced(t, fs)
	for index, wantLent := range []bool{true, false} {
		if err := l.ReturnFiles(uint64(index), 0); err != nil {
			t.Fatal(err)
		}
		names, _ := fs.List(testDir)
		if isLent := slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, lentSuffix) }); isLent != wantLent {
			t.Errorf("with a checkpoint at %d the log has %v", index, names)
		}
	}
	if _, err := l.Read(1, 1, 1); !errors.Is(err, ErrNotFound) {
		t.Errorf("Read: %v, want ErrNotFound", err)
	}
}

func TestTheFileOfATruncatedEntryIsReturned(t *testing.T) {
	fs := newDisk(t, 1)
	l, file := mustOpen(t, fs, Position{}), &lentFile{fs: fs, name: "lent"}
	appendEntries(t, l, 5)
	if err := l.Append([]Draft{placedDraft(Position{6, 1}, file)}); err != nil {
		t.Fatal(err)
	}
	l.TruncateFrom(3)
	// Until it is replaced, a crash brings the entry back.
	for _, step := range []struct{ appended, names int }{{0, 2}, {1, 1}} {
		appendEntries(t, l, step.appended)
		if err := l.ReturnFiles(l.Last().Index, 0); err != nil {
			t.Fatal(err)
		}
		if names, _ := fs.Links("lent"); names != step.names {
			t.Errorf("with a checkpoint at %d the file has %d names, want %d", l.Last().Index, names, step.names)
		}
	}
}

func TestRescueLeavesOutWhatAReturnedEntryReplaced(t *testing.T) {
	fs := newDisk(t, 1)
	l, checkpoint := mustOpen(t, fs, Position{}), Position{2, 2}
	appendEntries(t, l, 5)
	l.TruncateFrom(2)
	if err := errors.Join(l.Append([]Draft{placedDraft(checkpoint, &lentFile{fs: fs, name: "lent"})}), l.ReturnFiles(2, 0)); err != nil {
		t.Fatal(err)
	}
	if rescued, err := Rescue(testOptions(fs), checkpoint); err != nil || len(rescued.Entries) > 0 || rescued.Stranded > 0 {
		t.Errorf("rescued %+v: %v", rescued, err)
	}
}

func placedDraft(at Position, file *lentFile) Draft {
	return Draft{Position: at, Parts: [][]byte{make([]byte, 2*disk.BlockBytes)}, Placed: []Placement{file.placement(100, 1)}}
}
