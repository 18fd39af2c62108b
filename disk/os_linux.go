package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	directFlag = unix.O_DIRECT

	// Past this many names, one flush of the whole volume is cheaper than one each.
	maxSingleSyncs = 16
)

func (f *osFile) Sync() error { return f.call("fdatasync", unix.Fdatasync) }

func (f *osFile) Allocate(size int64) error {
	if size == 0 {
		return nil
	}
	err := f.call("fallocate", func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, unix.EOPNOTSUPP) {
		return f.growTo(size)
	}
	return err
}

func syncAll(names []string) error {
	if len(names) <= maxSingleSyncs {
		return withEach(names, (*os.File).Sync)
	}
	synced := map[uint64]bool{}
	return withEach(names, func(file *os.File) error {
		if err := syncWithVolume(int(file.Fd()), synced); err != nil {
			return &fs.PathError{Op: "syncfs", Path: file.Name(), Err: err}
		}
		return nil
	})
}

func syncWithVolume(fd int, synced map[uint64]bool) error {
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil {
		return err
	}
	if !synced[status.Dev] {
		if err := unix.Syncfs(fd); err != nil {
			return err
		}
		synced[status.Dev] = true
	}
	// syncfs tells only one caller of a failed write-back, perhaps not the file's
	// owner. This asks the file itself, and costs no further flush.
	return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_AFTER)
}

// adviseHugePage is only advice: a kernel without huge pages uses small ones.
func adviseHugePage(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
