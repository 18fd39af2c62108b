package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MakeDir creates a directory and its parents, durably. It syncs parents that
// exist too, as a process that was killed may have made them without syncing.
func MakeDir(files FS, dir string) error {
	if err := files.MkdirAll(dir); err != nil {
		return err
	}
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err := files.SyncDir(filepath.Dir(dir))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
			return nil // not ours to read or write, so we made nothing here or above
		}
		if err != nil {
			return err
		}
	}
	return nil
}
