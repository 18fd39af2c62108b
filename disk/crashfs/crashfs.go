// Package crashfs is a disk.FS in memory that forgets what was not synced, for tests.
//
// After a power cut each unsynced 4 KiB block holds one of the contents it had
// since the last sync, a file has one of the lengths it had, and each unsynced
// creation, rename and removal is kept or dropped on its own. A rename is atomic.
package crashfs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"

	"splav/disk"
)

// ErrCrashed is what every operation returns after a crash.
var ErrCrashed = errors.New("crashfs: crashed")

const defaultCapacityBytes = 1 << 40

// Plan says when to crash, and how.
type Plan struct {
	// CrashAt is the mutating operation that fails, counted from 1. Zero is never.
	CrashAt int
	// Seed decides what survives a Reboot.
	Seed uint64
}

// Kind is a class of operation.
type Kind string

// The kinds of operation. All but Open and Read mutate.
const (
	Open     Kind = "open"
	Read     Kind = "read" // also Size, List and Space
	Create   Kind = "create"
	Write    Kind = "write"
	Allocate Kind = "allocate"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
	Mkdir    Kind = "mkdir"
	Rename   Kind = "rename"
	Link     Kind = "link"
	Remove   Kind = "remove"
	SyncDir  Kind = "syncdir"
)

// Op is an operation that is about to happen.
type Op struct {
	Kind Kind
	Name string
}

// Mutates reports whether the operation counts towards Plan.CrashAt.
func (op Op) Mutates() bool { return op.Kind != Open && op.Kind != Read }

// volume is what outlives a process.
type volume struct {
	mu            sync.Mutex
	root          *node
	capacityBytes int64
	usedBytes     int64
}

// FS is one process's view of a volume. Relative names start at the root.
type FS struct {
	*volume
	plan      Plan
	steps     int
	crashed   bool
	inject    func(Op) error
	locks     map[string]bool
	openFiles int
}

var _ disk.FS = (*FS)(nil)

// New returns an empty file system.
func New(plan Plan) *FS {
	return attach(&volume{root: newDirectory(), capacityBytes: defaultCapacityBytes}, plan)
}

func attach(v *volume, plan Plan) *FS { return &FS{volume: v, plan: plan, locks: map[string]bool{}} }

// Crash cuts the power now.
func (f *FS) Crash() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = true
}

// CrashAfter makes the nth mutating operation from now the one that fails. Zero is never.
func (f *FS) CrashAfter(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.steps, f.plan.CrashAt = 0, n
}

// Crashed reports whether operations have begun to fail with ErrCrashed.
func (f *FS) Crashed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashed
}

// Reboot cuts the power and returns what the disk holds afterwards, with no crash planned.
func (f *FS) Reboot() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = true
	random := rand.New(rand.NewPCG(f.plan.Seed, uint64(f.steps)))
	after := &volume{capacityBytes: f.capacityBytes}
	after.root = newPowerCut(random, after).survivor(f.root)
	return attach(after, Plan{Seed: random.Uint64()})
}

// Kill ends the process and returns the next one's view: nothing is lost, but
// what was unsynced still is.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = true
	return attach(f.volume, Plan{Seed: f.plan.Seed})
}

// Inject has hook called before every operation, until it is replaced or nil.
// The hook may sleep, to make the disk slow, and may return an error such as
// syscall.EIO. A write that fails is half done, and the blocks of a Sync that
// fails stay unsynced until they are written again.
func (f *FS) Inject(hook func(Op) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inject = hook
}

// SetCapacity makes files fail to grow, with ENOSPC, once their lengths add up to bytes.
func (f *FS) SetCapacity(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.capacityBytes = bytes
}

// UsedBytes is what counts against the capacity. Unlike Space, it cannot be made to fail.
func (f *FS) UsedBytes() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.usedBytes
}

// FlipBit rots the byte at offset, in the cache and on the disk alike.
func (f *FS) FlipBit(name string, offset int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.find(name)
	if err == nil && (n.isDirectory() || offset < 0 || offset >= n.size) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return &fs.PathError{Op: "flip", Path: name, Err: err}
	}
	n.flip(offset)
	return nil
}

// OpenFiles is the number of files opened and not yet closed.
func (f *FS) OpenFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.openFiles
}

// do runs one operation under the lock.
func (f *FS) do(op Op, apply func() error) error { return f.attempt(op, apply, func() {}) }

// attempt is do for an operation that leaves a trace when it is made to fail.
func (f *FS) attempt(op Op, apply func() error, failed func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if hook := f.inject; hook != nil && !f.crashed {
		f.mu.Unlock()
		err = hook(op)
		f.mu.Lock()
	}
	if f.crashed {
		return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: ErrCrashed}
	}
	if op.Mutates() {
		if f.steps++; f.steps == f.plan.CrashAt {
			f.crashed, err = true, ErrCrashed
		}
	}
	if err != nil {
		failed()
	} else if err = apply(); err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: err}
}
