package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// OS is the machine's file system. What it creates is private to the user.
var OS FS = osFS{}

const (
	filePermissions      = 0o600
	directoryPermissions = 0o700
)

type osFS struct{}

func (osFS) Open(name string, mode Mode) (File, error) {
	flags := os.O_RDWR
	if mode&ReadOnly != 0 {
		flags = os.O_RDONLY
	}
	if mode&Create != 0 {
		flags |= os.O_CREATE
	}
	if mode&Direct != 0 {
		flags |= directFlag
	}
	file, err := os.OpenFile(name, flags, filePermissions)
	if mode&Direct != 0 && errors.Is(err, unix.EINVAL) { // this file system has no direct I/O
		flags &^= directFlag
		file, err = os.OpenFile(name, flags, filePermissions)
	}
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, fd: int(file.Fd()), direct: flags&directFlag != 0}, nil
}

func (osFS) Size(name string) (int64, error) {
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (osFS) List(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (osFS) MkdirAll(dir string) error    { return os.MkdirAll(dir, directoryPermissions) }
func (osFS) Rename(from, to string) error { return os.Rename(from, to) }
func (osFS) Remove(name string) error     { return os.RemoveAll(name) }
func (osFS) SyncDir(dir string) error     { return withName(dir, (*os.File).Sync) }

func (osFS) Link(existing, name string) error { return os.Link(existing, name) }

func (osFS) Links(name string) (int, error) {
	var status unix.Stat_t
	if err := unix.Stat(name, &status); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return int(status.Nlink), nil
}

func (osFS) SyncAll(names []string) error {
	return syncAll(slices.Compact(slices.Sorted(slices.Values(names))))
}

func (osFS) Space(dir string) (Space, error) {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	unit := uint64(volume.Bsize)
	return Space{FreeBytes: int64(volume.Bavail * unit), TotalBytes: int64(volume.Blocks * unit)}, nil
}

func (osFS) Lock(name string) (io.Closer, error) {
	lock := flock.New(name, flock.SetPermissions(filePermissions))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("%s: %w", name, ErrLocked)
	}
	return lock, nil
}

func withName(name string, use func(*os.File) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// withEach calls use for each of the names that still exists.
func withEach(names []string, use func(*os.File) error) error {
	for _, name := range names {
		if err := withName(name, use); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
