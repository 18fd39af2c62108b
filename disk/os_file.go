package disk

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxPartsPerWrite = 1024 // IOV_MAX
	maxSendBytes     = 1 << 30
)

// osFile guards its descriptor itself, as syscall.RawConn would allocate on every write.
type osFile struct {
	*os.File
	inUse  sync.RWMutex
	fd     int // -1 once closed
	direct bool
}

func (f *osFile) Close() error {
	f.inUse.Lock()
	defer f.inUse.Unlock()
	f.fd = -1
	return f.File.Close()
}

// call runs a system call on the descriptor, which cannot be closed meanwhile.
func (f *osFile) call(op string, systemCall func(fd int) error) error {
	f.inUse.RLock()
	defer f.inUse.RUnlock()
	if f.fd < 0 {
		return &fs.PathError{Op: op, Path: f.Name(), Err: fs.ErrClosed}
	}
	err := systemCall(f.fd)
	for errors.Is(err, unix.EINTR) {
		err = systemCall(f.fd)
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: f.Name(), Err: err}
	}
	return nil
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *osFile) WritePartsAt(parts [][]byte, offset int64) error {
	if f.direct {
		return f.writeStaged(parts, offset)
	}
	for len(parts) > 0 {
		var written int
		err := f.call("pwritev", func(fd int) (err error) {
			written, err = unix.Pwritev(fd, parts[:min(len(parts), maxPartsPerWrite)], offset)
			return err
		})
		if err != nil {
			return err
		}
		offset += int64(written)
		for len(parts) > 0 && written >= len(parts[0]) {
			written -= len(parts[0])
			parts = parts[1:]
		}
		if written > 0 { // the write stopped inside a part
			rest := parts[0][written:]
			if _, err := f.WriteAt(rest, offset); err != nil {
				return err
			}
			offset += int64(len(rest))
			parts = parts[1:]
		}
	}
	return nil
}

// socket is a connection whose descriptor may be written to directly.
type socket interface {
	net.Conn
	syscall.Conn
}

func (f *osFile) SendTo(w io.Writer, offset, length int64) error {
	to, ok := w.(socket)
	if !ok {
		return CopyRange(w, f, offset, length)
	}
	raw, err := to.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Write(func(socketFD uintptr) (done bool) {
		sendErr = f.call("sendfile", func(fd int) error {
			for length > 0 {
				position := offset // explicit, so that readers can share the descriptor
				sent, err := unix.Sendfile(int(socketFD), fd, &position, int(min(length, maxSendBytes)))
				if sent > 0 { // darwin reports progress together with EAGAIN
					offset, length = offset+int64(sent), length-int64(sent)
				}
				if err != nil {
					return err
				}
				if sent == 0 {
					return io.ErrUnexpectedEOF
				}
			}
			return nil
		})
		return !errors.Is(sendErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return sendErr
}

func (f *osFile) growTo(size int64) error {
	current, err := f.Size()
	if err != nil || current >= size {
		return err
	}
	return f.Truncate(size)
}

// CopyRange is SendTo through memory.
func CopyRange(w io.Writer, from io.ReaderAt, offset, length int64) error {
	_, err := io.CopyN(w, io.NewSectionReader(from, offset, length), length)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
