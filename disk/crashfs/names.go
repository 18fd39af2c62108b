package crashfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"splav/disk"
)

func elements(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

func (v *volume) find(name string) (*node, error) {
	n := v.root
	for _, element := range elements(name) {
		if n = n.child(element); n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func (v *volume) findDirectory(name string) (*node, error) {
	n, err := v.find(name)
	if err == nil && !n.isDirectory() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

func (v *volume) findParent(name string) (parent *node, base string, err error) {
	dir, base := path.Split(path.Clean("/" + name))
	parent, err = v.findDirectory(dir)
	return parent, base, err
}

func (v *volume) findFile(name string, create bool) (*node, error) {
	parent, base, err := v.findParent(name)
	if err != nil {
		return nil, err
	}
	n := parent.child(base)
	switch {
	case n == nil && !create:
		return nil, syscall.ENOENT
	case n == nil:
		n = newFile()
		parent.link(base, n, &change{})
	case n.isDirectory():
		return nil, syscall.EISDIR
	}
	return n, nil
}

// Open implements disk.FS.
func (f *FS) Open(name string, mode disk.Mode) (disk.File, error) {
	op := Op{Open, name}
	if mode&disk.Create != 0 {
		op.Kind = Create
	}
	var opened disk.File
	err := f.do(op, func() error {
		n, err := f.findFile(name, op.Kind == Create)
		if err == nil {
			opened = &file{fs: f, node: n, name: name, mode: mode}
			f.openFiles++
		}
		return err
	})
	return opened, err
}

// Size implements disk.FS.
func (f *FS) Size(name string) (size int64, err error) {
	err = f.do(Op{Read, name}, func() error {
		n, err := f.find(name)
		if err == nil {
			size = n.size
		}
		return err
	})
	return size, err
}

// List implements disk.FS.
func (f *FS) List(dir string) (names []string, err error) {
	err = f.do(Op{Read, dir}, func() error {
		n, err := f.findDirectory(dir)
		if err == nil {
			names = n.names()
		}
		return err
	})
	return names, err
}

// MkdirAll implements disk.FS.
func (f *FS) MkdirAll(dir string) error {
	return f.do(Op{Mkdir, dir}, func() error {
		n := f.root
		for _, element := range elements(dir) {
			if n.child(element) == nil {
				n.link(element, newDirectory(), &change{})
			}
			if n = n.child(element); !n.isDirectory() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// Rename implements disk.FS. Like os.Rename, it does not replace a directory.
func (f *FS) Rename(from, to string) error {
	return f.do(Op{Rename, from}, func() error {
		source, oldName, err := f.findParent(from)
		if err != nil {
			return err
		}
		target, newName, err := f.findParent(to)
		if err != nil {
			return err
		}
		moved, replaced := source.child(oldName), target.child(newName)
		switch {
		case moved == nil:
			return syscall.ENOENT
		case moved == replaced:
			return nil
		case replaced != nil && (replaced.isDirectory() || moved.isDirectory()):
			return syscall.EEXIST
		case replaced != nil:
			f.release(replaced)
		}
		both := &change{}
		source.link(oldName, nil, both)
		target.link(newName, moved, both)
		return nil
	})
}

// Link implements disk.FS.
func (f *FS) Link(existing, name string) error {
	return f.do(Op{Link, name}, func() error {
		n, err := f.findFile(existing, false)
		if err != nil {
			return err
		}
		parent, base, err := f.findParent(name)
		if err != nil {
			return err
		}
		if parent.child(base) != nil {
			return syscall.EEXIST
		}
		n.nameCount++
		parent.link(base, n, &change{})
		return nil
	})
}

// Links implements disk.FS.
func (f *FS) Links(name string) (count int, err error) {
	err = f.do(Op{Read, name}, func() error {
		n, err := f.findFile(name, false)
		if err == nil {
			count = n.nameCount
		}
		return err
	})
	return count, err
}

// Remove implements disk.FS. A directory's entries go one by one.
func (f *FS) Remove(name string) error {
	return f.do(Op{Remove, name}, func() error {
		if parent, base, err := f.findParent(name); err == nil && parent.child(base) != nil {
			f.unlink(parent, base)
		}
		return nil
	})
}

func (v *volume) unlink(parent *node, name string) {
	n := parent.child(name)
	for _, inner := range n.names() {
		v.unlink(n, inner)
	}
	v.release(n)
	parent.link(name, nil, &change{})
}

func (v *volume) release(n *node) {
	if n.nameCount--; n.nameCount == 0 {
		v.usedBytes -= n.size
	}
}

// SyncDir implements disk.FS.
func (f *FS) SyncDir(dir string) error {
	return f.do(Op{SyncDir, dir}, func() error {
		n, err := f.findDirectory(dir)
		if err == nil {
			n.sync()
		}
		return err
	})
}

// SyncAll implements disk.FS. Each name is a Sync of its own.
func (f *FS) SyncAll(names []string) error {
	for _, name := range names {
		err := f.syncNode(name, func() (*node, error) { return f.find(name) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f *FS) syncNode(name string, find func() (*node, error)) error {
	return f.attempt(Op{Sync, name}, func() error {
		n, err := find()
		if err == nil {
			n.sync()
		}
		return err
	}, func() {
		if n, err := find(); err == nil && !f.crashed {
			n.abandonUnsynced()
		}
	})
}

// Space implements disk.FS.
func (f *FS) Space(dir string) (space disk.Space, err error) {
	err = f.do(Op{Read, dir}, func() error {
		space = disk.Space{FreeBytes: max(0, f.capacityBytes-f.usedBytes), TotalBytes: f.capacityBytes}
		_, err := f.find(dir)
		return err
	})
	return space, err
}

// Lock implements disk.FS.
func (f *FS) Lock(name string) (io.Closer, error) {
	held := &lock{fs: f, name: path.Clean("/" + name)}
	err := f.do(Op{Open, name}, func() error {
		if f.locks[held.name] {
			return disk.ErrLocked
		}
		_, err := f.findFile(name, true)
		f.locks[held.name] = err == nil
		return err
	})
	if err != nil {
		return nil, err
	}
	return held, nil
}

type lock struct {
	fs   *FS
	name string
}

func (l *lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.name)
	return nil
}
