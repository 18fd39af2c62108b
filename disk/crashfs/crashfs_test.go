package crashfs

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"

	"splav/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put writes a block for each letter.
func put(t *testing.T, f *FS, name, letters string) disk.File {
	t.Helper()
	file, err := f.Open(name, disk.Create)
	must(t, err)
	for i := range len(letters) {
		_, err := file.WriteAt(bytes.Repeat([]byte{letters[i]}, disk.BlockBytes), int64(i)*disk.BlockBytes)
		must(t, err)
	}
	return file
}

// show renders the root, with a letter for each block and "." for zeros.
func show(t *testing.T, f *FS) (text string) {
	names, err := f.List("/")
	must(t, err)
	for _, name := range names {
		n, err := f.find(name)
		must(t, err)
		text += name + ":"
		for offset, first := int64(0), []byte{0}; offset < n.size; offset += disk.BlockBytes {
			n.read(first, offset)
			text += string(max(first[0], '.'))
		}
	}
	return text
}

func TestWhatAPowerCutCanLeave(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(*FS)
		want string
	}{
		"nothing unsynced": {func(*FS) {}, "[f:aa]"},
		"overwrite":        {func(f *FS) { put(t, f, "f", "bb") }, "[f:aa f:ab f:ba f:bb]"},
		"growth":           {func(f *FS) { put(t, f, "f", "aab") }, "[f:aa f:aa. f:aab]"},
		"truncation":       {func(f *FS) { must(t, put(t, f, "f", "").Truncate(disk.BlockBytes)) }, "[f:a f:a. f:aa]"},
		"unsynced name":    {func(f *FS) { must(t, put(t, f, "g", "b").Sync()) }, "[f:aa f:aag:b]"},
		"rename":           {func(f *FS) { must(t, f.Rename("f", "g")) }, "[f:aa g:aa]"},
		"removal":          {func(f *FS) { must(t, f.Remove("f")) }, "[ f:aa]"},
		"sync after a failed one": {func(f *FS) {
			file := put(t, f, "f", "b")
			f.Inject(func(Op) error { return syscall.EIO })
			if err := file.Sync(); !errors.Is(err, syscall.EIO) {
				t.Fatal(err)
			}
			f.Inject(nil)
			must(t, file.Sync())
		}, "[f:aa f:ba]"},
	} {
		outcomes := map[string]bool{}
		for seed := range uint64(100) {
			f := New(Plan{Seed: seed})
			put(t, f, "f", "aa")
			must(t, f.SyncAll([]string{"f", "/"}))
			c.act(f)
			outcome := show(t, f.Reboot())
			if again := show(t, f.Reboot()); again != outcome {
				t.Fatalf("%s: seed %d gave %s, then %s", name, seed, outcome, again)
			}
			outcomes[outcome] = true
		}
		if got := fmt.Sprint(slices.Sorted(maps.Keys(outcomes))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestKillKeepsTheCacheAndFreesLocks(t *testing.T) {
	f := New(Plan{CrashAt: 3})
	_, err := f.Lock("lock")
	must(t, err)
	file := put(t, f, "f", "a")
	if err := file.Sync(); !errors.Is(err, ErrCrashed) || !f.Crashed() {
		t.Fatalf("the third operation: %v", err)
	}
	next := f.Kill()
	if _, err := file.Size(); !errors.Is(err, ErrCrashed) {
		t.Errorf("the old handle: %v", err)
	}
	if _, err := next.Lock("lock"); err != nil || show(t, next) != "f:alock:" {
		t.Errorf("%s, %v", show(t, next), err)
	}
}

func TestCapacityCountsLengthsButZerosTakeNoMemory(t *testing.T) {
	f := New(Plan{})
	f.SetCapacity(1 << 30)
	big, small := put(t, f, "big", ""), put(t, f, "small", "")
	must(t, big.Allocate(1<<30))
	must(t, big.WritePartsAt([][]byte{make([]byte, 1<<20)}, 0))
	if n := big.(*file).node; len(n.blocks)+len(n.unsynced) > 0 {
		t.Errorf("%d blocks are stored", len(n.blocks))
	}
	if err := small.Allocate(1); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("a full disk: %v", err)
	}
	must(t, errors.Join(f.Remove("big"), small.Allocate(1)))
}

func TestDirectNeedsAlignment(t *testing.T) {
	file, err := New(Plan{}).Open("f", disk.Create|disk.Direct)
	must(t, err)
	memory := make([]byte, 1<<16) // large allocations start on a page
	must(t, file.WritePartsAt([][]byte{memory[:4096]}, 4096))
	_, fromOddAddress := file.WriteAt(memory[1:4097], 0)
	for name, err := range map[string]error{
		"offset":  file.WritePartsAt([][]byte{memory[:4096]}, 512),
		"length":  file.WritePartsAt([][]byte{memory[:512]}, 0),
		"address": fromOddAddress,
	} {
		if !errors.Is(err, errMisaligned) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
