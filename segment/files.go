package segment

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"splav/buffer"
	"splav/disk"
)

// ErrClosed is returned by whatever still uses a segment after Close.
var ErrClosed = errors.New("the log is closed")

const copyBytes = 64 << 10

// Files lends descriptors to segments, and closes the one least recently used to
// stay under a limit. Nobody holds two at once, so waiting for one cannot deadlock.
type Files struct {
	fs    disk.FS
	mode  disk.Mode
	limit int

	mu      sync.Mutex
	changed sync.Cond
	open    int
	sending int  // files pinned by a send, which lasts as long as the peer likes
	idle    file // head of the ring of open, unused files; idle.next is the oldest
	retired int
}

// NewFiles keeps at most limit files open, each in the given mode.
func NewFiles(fs disk.FS, mode disk.Mode, limit int) *Files {
	files := &Files{fs: fs, mode: mode, limit: max(limit, 1)}
	files.changed.L = &files.mu
	files.idle.previous, files.idle.next = &files.idle, &files.idle
	return files
}

// file is a name that is opened on demand. Files.mu guards its fields.
type file struct {
	files          *Files
	name           string
	handle         disk.File
	previous, next *file
	users, senders int32
	holds          int32 // readers that may come back for the bytes
	create         bool
	busy           bool // being opened or renamed
	overhangs      bool // there may be bytes past the segment's end
	final          bool // and no more will come
	retired        bool
	closed         bool
}

func (f *file) use(do func(disk.File) error) error {
	handle, err := f.acquire()
	if err != nil {
		return err
	}
	defer f.release()
	return do(handle)
}

func (f *file) acquire() (disk.File, error) {
	files := f.files
	files.mu.Lock()
	defer files.mu.Unlock()
	for {
		switch {
		case f.closed:
			return nil, ErrClosed
		case f.handle != nil:
			f.leaveIdle()
			f.users++
			return f.handle, nil
		case !f.busy && (files.open < files.limit || files.idle.next != &files.idle):
			return f.open()
		}
		files.changed.Wait()
	}
}

func (f *file) open() (disk.File, error) {
	files := f.files
	var evicted, handle disk.File
	if files.open < files.limit {
		files.open++
	} else {
		oldest := files.idle.next
		oldest.leaveIdle()
		evicted, oldest.handle = oldest.handle, nil
	}
	mode := files.mode
	if f.create {
		mode |= disk.Create
	}
	err := f.whileBusy(func() (err error) {
		if evicted != nil {
			_ = evicted.Close() // a failed write-back is for the next sync to report
		}
		handle, err = files.fs.Open(f.name, mode)
		return err
	})
	if err != nil {
		files.open--
		return nil, err
	}
	f.handle, f.create = handle, false
	f.users++
	return handle, nil
}

// whileBusy drops the lock for a slow call, during which the name stays as it is.
func (f *file) whileBusy(do func() error) error {
	f.busy = true
	f.files.mu.Unlock()
	err := do()
	f.files.mu.Lock()
	f.busy = false
	f.files.changed.Broadcast()
	return err
}

func (f *file) leaveIdle() {
	if f.next != nil {
		f.previous.next, f.next.previous = f.next, f.previous
		f.previous, f.next = nil, nil
	}
}

func (f *file) release() {
	files := f.files
	files.mu.Lock()
	defer files.mu.Unlock()
	if f.users--; f.users > 0 {
		return
	}
	if f.closed {
		f.closeHandle()
		return
	}
	f.previous, f.next = files.idle.previous, &files.idle
	f.previous.next, f.next.previous = f, f
	files.changed.Broadcast()
}

func (f *file) closeHandle() {
	handle := f.handle
	f.leaveIdle()
	f.handle = nil
	f.files.mu.Unlock()
	_ = handle.Close() // a failed write-back is for the next sync to report
	f.files.mu.Lock()
	f.files.open--
	f.files.changed.Broadcast()
}

// close makes later uses fail. Those under way finish.
func (f *file) close() {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	f.closed = true
	for f.busy {
		f.files.changed.Wait()
	}
	if f.handle != nil && f.users == 0 {
		f.closeHandle()
	}
}

func (f *file) path() string {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	return f.name
}

func (f *file) rename(to string) error {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	for f.busy {
		f.files.changed.Wait()
	}
	err := f.whileBusy(func() error { return f.files.fs.Rename(f.name, to) })
	if err == nil {
		f.name = to
	}
	return err
}

func (f *file) hold() {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	f.holds++
}

func (f *file) letGo() error {
	f.files.mu.Lock()
	f.holds--
	last := f.retired && f.holds == 0
	f.files.mu.Unlock()
	if !last {
		return nil
	}
	f.close()
	return f.files.fs.Remove(f.path())
}

// retire frees the name now, and deletes the file once nobody holds it.
func (f *file) retire() error {
	f.files.mu.Lock()
	held := f.holds > 0
	f.holds++
	f.retired = true
	f.files.retired++
	aside := fmt.Sprintf("%s.%d%s", f.name, f.files.retired, RetiredSuffix)
	f.files.mu.Unlock()
	if held && f.rename(aside) != nil {
		// The holders lose their bytes rather than read those of the name's next owner.
		f.close()
		return f.files.fs.Remove(f.path())
	}
	return f.letGo()
}

func (f *file) readAt(p []byte, position int64) error {
	return f.use(func(handle disk.File) error {
		if n, err := handle.ReadAt(p, position); n < len(p) {
			return err
		}
		return nil
	})
}

// send copies a range to w. Peers that stop reading can pin only half of the
// descriptors: past that, bytes go through memory, with no descriptor held in between.
func (f *file) send(w io.Writer, position, length int64) error {
	if f.beginSend() {
		defer f.endSend()
		return f.use(func(handle disk.File) error { return handle.SendTo(w, position, length) })
	}
	scratch := buffer.Get(int(min(length, copyBytes)))
	defer scratch.Release()
	for sent := int64(0); sent < length; sent += copyBytes {
		part := scratch.Bytes[:min(length-sent, copyBytes)]
		if err := f.readAt(part, position+sent); err != nil {
			return err
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) beginSend() bool {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	if f.senders == 0 {
		if f.files.sending >= f.files.limit/2 {
			return false
		}
		f.files.sending++
	}
	f.senders++
	return true
}

func (f *file) endSend() {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	if f.senders--; f.senders == 0 {
		f.files.sending--
	}
}
