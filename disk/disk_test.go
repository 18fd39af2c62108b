package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"splav/buffer"
	"splav/disk"
	"splav/disk/crashfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onBoth holds crashfs to the behaviour of the real file system.
func onBoth(t *testing.T, test func(t *testing.T, files disk.FS, dir string)) {
	t.Run("os", func(t *testing.T) { test(t, disk.OS, t.TempDir()) })
	t.Run("crashfs", func(t *testing.T) { test(t, crashfs.New(crashfs.Plan{}), "/") })
}

func create(t *testing.T, files disk.FS, name string, mode disk.Mode) disk.File {
	t.Helper()
	file, err := files.Open(name, disk.Create|mode)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func TestFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, files disk.FS, dir string) {
		file := create(t, files, filepath.Join(dir, "file"), 0)
		parts := slices.Repeat([][]byte{[]byte("ab"), nil, []byte("c")}, 1000) // more than one system call takes
		must(t, file.WritePartsAt(parts, 2))
		must(t, errors.Join(file.Truncate(3001), file.Allocate(10), file.Allocate(3003), file.Sync()))
		want := slices.Concat([]byte{0, 0}, bytes.Join(parts, nil)[:2999], []byte{0, 0})
		got := make([]byte, 4000)
		if n, err := file.ReadAt(got, 0); !errors.Is(err, io.EOF) || !bytes.Equal(got[:n], want) {
			t.Fatalf("read %d bytes, %v", n, err)
		}
		if err := file.SendTo(io.Discard, 3000, 4); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("sending beyond the end: %v", err)
		}
		if _, err := create(t, files, filepath.Join(dir, "file"), disk.ReadOnly).WriteAt(want, 0); err == nil {
			t.Error("wrote to a read-only file")
		}
	})
}

func TestDirectFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, files disk.FS, dir string) {
		file := create(t, files, filepath.Join(dir, "file"), disk.Direct)
		written, read := buffer.Get(disk.BlockBytes).Bytes, buffer.Get(disk.BlockBytes).Bytes
		copy(written, "direct")
		must(t, file.WritePartsAt([][]byte{written}, disk.BlockBytes))
		if _, err := file.ReadAt(read, disk.BlockBytes); err != nil || !bytes.Equal(read, written) {
			t.Fatalf("read %q, %v", read[:6], err)
		}
	})
}

func TestNames(t *testing.T) {
	onBoth(t, func(t *testing.T, files disk.FS, dir string) {
		inner := filepath.Join(dir, "outer", "inner")
		must(t, disk.MakeDir(files, inner))
		names := []string{inner, filepath.Join(inner, "missing")}
		for i := range 20 {
			names = append(names, filepath.Join(inner, fmt.Sprint(29-i)))
			create(t, files, names[len(names)-1], 0)
		}
		must(t, errors.Join(files.SyncAll(names), files.SyncAll(names[:3]), files.Rename(names[2], names[3]), files.Remove(names[1])))
		if listed, err := files.List(inner); err != nil || len(listed) != 19 || !slices.IsSorted(listed) {
			t.Fatalf("listed %v, %v", listed, err)
		}
		if space, err := files.Space(inner); err != nil || space.FreeBytes <= 0 || space.FreeBytes > space.TotalBytes {
			t.Errorf("space %+v, %v", space, err)
		}
		must(t, files.Remove(filepath.Join(dir, "outer")))
		_, openErr := files.Open(names[3], disk.Create)
		_, sizeErr := files.Size(names[3])
		_, listErr := files.List(inner)
		for _, err := range []error{openErr, sizeErr, listErr, files.SyncDir(inner), files.Rename(names[3], names[4])} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("a missing name: %v", err)
			}
		}
	})
}

func TestLock(t *testing.T) {
	onBoth(t, func(t *testing.T, files disk.FS, dir string) {
		for range 2 {
			held, err := files.Lock(filepath.Join(dir, "lock"))
			must(t, err)
			if _, err := files.Lock(filepath.Join(dir, "lock")); !errors.Is(err, disk.ErrLocked) {
				t.Fatalf("a second lock: %v", err)
			}
			must(t, held.Close())
		}
	})
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	must(t, errors.Join(disk.MakeDir(disk.OS, dir), disk.WriteRecord(disk.OS, filepath.Join(dir, "record"), 1, nil)))
	for _, name := range []string{dir, filepath.Join(dir, "record")} {
		info, err := os.Stat(name)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestSendToSocket(t *testing.T) {
	content := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	file := create(t, disk.OS, filepath.Join(t.TempDir(), "file"), 0)
	must(t, file.WritePartsAt([][]byte{content}, 0))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	sender, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer sender.Close()
	must(t, sender.(*net.TCPConn).SetWriteBuffer(64<<10))
	receiver, err := listener.Accept()
	must(t, err)
	defer receiver.Close()

	sent := make(chan error)
	go func() { sent <- file.SendTo(sender, 7, int64(len(content)-9)) }()
	got := make([]byte, len(content)-9)
	_, err = io.ReadFull(receiver, got)
	must(t, errors.Join(err, <-sent))
	if !bytes.Equal(got, content[7:len(content)-2]) {
		t.Fatal("other bytes arrived")
	}
	if err := file.SendTo(sender, int64(len(content)-1), 2); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("sending beyond the end: %v", err)
	}
	must(t, sender.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
	for err = nil; err == nil; {
		err = file.SendTo(sender, 0, int64(len(content)))
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("sending to a peer that does not read: %v", err)
	}
}

func TestRecordIsOldOrNewAfterEveryCrash(t *testing.T) {
	older, newer := bytes.Repeat([]byte("old"), 5000), bytes.Repeat([]byte("new"), 3000)
	for seed := range uint64(20) {
		for step, crashed := 1, true; crashed; step++ {
			files := crashfs.New(crashfs.Plan{Seed: seed})
			must(t, errors.Join(disk.MakeDir(files, "/a/b"), disk.WriteRecord(files, "/a/b/record", 1, older)))
			files.CrashAfter(step)
			crashed = disk.WriteRecord(files, "/a/b/record", 1, newer) != nil
			got, err := disk.ReadRecord(files.Reboot(), "/a/b/record", 1)
			if err != nil || !bytes.Equal(got, newer) && (!crashed || !bytes.Equal(got, older)) {
				t.Fatalf("seed %d, step %d: %.9q, %v", seed, step, got, err)
			}
		}
	}
}

func TestRecordErrors(t *testing.T) {
	files := crashfs.New(crashfs.Plan{})
	if _, err := disk.ReadRecord(files, "record", 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing: %v", err)
	}
	must(t, disk.WriteRecord(files, "record", 2, []byte("body")))
	if _, err := disk.ReadRecord(files, "record", 1); !errors.Is(err, disk.ErrVersion) || errors.Is(err, disk.ErrDamaged) {
		t.Errorf("another version: %v", err)
	}
	for offset := range int64(16) {
		must(t, files.FlipBit("record", offset))
		if _, err := disk.ReadRecord(files, "record", 2); !errors.Is(err, disk.ErrDamaged) {
			t.Errorf("byte %d flipped: %v", offset, err)
		}
		must(t, files.FlipBit("record", offset))
	}
}

func FuzzDecodeRecord(f *testing.F) {
	f.Add(disk.EncodeRecord(1, []byte("body")))
	f.Fuzz(func(t *testing.T, record []byte) {
		if body, err := disk.DecodeRecord(record, 1); err == nil && !bytes.Equal(disk.EncodeRecord(1, body), record) {
			t.Fatalf("accepted %x", record)
		}
	})
}
