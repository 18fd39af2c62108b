package crashfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"unsafe"

	"splav/buffer"
	"splav/disk"
)

var errMisaligned = errors.New("direct I/O needs memory, offset and length aligned to 4096 bytes")

type file struct {
	fs     *FS
	node   *node
	name   string
	mode   disk.Mode
	closed bool
}

func (f *file) check(writes bool, offset int64, parts ...[]byte) error {
	switch {
	case f.closed:
		return fs.ErrClosed
	case writes && f.mode&disk.ReadOnly != 0:
		return syscall.EBADF
	case offset < 0:
		return syscall.EINVAL
	case f.mode&disk.Direct == 0:
		return nil
	}
	for _, part := range parts {
		address := uintptr(unsafe.Pointer(unsafe.SliceData(part)))
		if len(part) > 0 && (address|uintptr(len(part))|uintptr(offset))%disk.BlockBytes != 0 {
			return errMisaligned
		}
	}
	return nil
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.do(Op{Read, f.name}, func() error {
		if err := f.check(false, offset, p); err != nil {
			return err
		}
		n = int(min(int64(len(p)), max(0, f.node.size-offset)))
		f.node.read(p[:n], offset)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.write(p, offset, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) WritePartsAt(parts [][]byte, offset int64) error {
	joined := bytes.Join(parts, nil)
	aligned := buffer.Get(len(joined))
	defer aligned.Release()
	return f.write(joined, offset, aligned.Bytes)
}

// write holds memory, which is as long as joined, to the rules of direct I/O.
func (f *file) write(joined []byte, offset int64, memory []byte) error {
	write := func(p []byte) error {
		if err := f.check(true, offset, memory); err != nil || len(p) == 0 {
			return err
		}
		if err := f.resize(max(f.node.size, offset+int64(len(p)))); err != nil {
			return err
		}
		f.node.write(p, offset)
		return nil
	}
	return f.fs.attempt(Op{Write, f.name}, func() error { return write(joined) }, func() {
		// The kernel copies whole pages, so a failed write stops at the edge of one.
		middle := (offset + int64(len(joined)/2)) / disk.BlockBytes * disk.BlockBytes
		_ = write(joined[:max(0, middle-offset)]) // the injected error is the one to report
	})
}

func (f *file) resize(size int64) error {
	if err := f.check(true, size); err != nil {
		return err
	}
	if growth := size - f.node.size; f.node.nameCount > 0 {
		if growth > 0 && f.fs.usedBytes+growth > f.fs.capacityBytes {
			return syscall.ENOSPC
		}
		f.fs.usedBytes += growth
	}
	f.node.resize(size)
	return nil
}

func (f *file) SendTo(w io.Writer, offset, length int64) error {
	return disk.CopyRange(w, f, offset, length)
}

func (f *file) Allocate(size int64) error {
	return f.fs.do(Op{Allocate, f.name}, func() error { return f.resize(max(size, f.node.size)) })
}

func (f *file) Truncate(size int64) error {
	return f.fs.do(Op{Truncate, f.name}, func() error { return f.resize(size) })
}

func (f *file) Size() (size int64, err error) {
	err = f.fs.do(Op{Read, f.name}, func() error {
		size = f.node.size
		return f.check(false, 0)
	})
	return size, err
}

func (f *file) Sync() error {
	return f.fs.syncNode(f.name, func() (*node, error) { return f.node, f.check(false, 0) })
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.name, Err: fs.ErrClosed}
	}
	f.closed = true
	f.fs.openFiles--
	return nil
}
