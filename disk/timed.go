package disk

import "time"

// Timed is fs, and tells observe how long each sync of a file or a directory
// took. SyncAll, whose time grows with the work, is told apart as bulk.
func Timed(fs FS, observe func(took time.Duration, bulk bool)) FS { return &timedFS{fs, observe} }

type timedFS struct {
	FS
	observe func(time.Duration, bool)
}

func (t *timedFS) since(start time.Time, bulk bool) { t.observe(time.Since(start), bulk) }

func (t *timedFS) Open(name string, mode Mode) (File, error) {
	file, err := t.FS.Open(name, mode)
	if err != nil {
		return nil, err
	}
	return &timedFile{file, t}, nil
}

func (t *timedFS) SyncDir(dir string) error {
	defer t.since(time.Now(), false)
	return t.FS.SyncDir(dir)
}

func (t *timedFS) SyncAll(names []string) error {
	defer t.since(time.Now(), true)
	return t.FS.SyncAll(names)
}

type timedFile struct {
	File
	fs *timedFS
}

func (t *timedFile) Sync() error {
	defer t.fs.since(time.Now(), false)
	return t.File.Sync()
}
