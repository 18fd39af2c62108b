// Package disk is the one door to storage. Everything splav keeps goes through
// FS, so that tests can put a file system that crashes in its place.
//
// Callers assume only this much: a file's bytes are durable once Sync returns,
// and a name (created, renamed or removed) once SyncDir of its directory
// returns. Until then a power cut may keep any part of either, or none.
package disk

import (
	"errors"
	"io"
)

// ErrDamaged is wrapped by every error that means synced data is wrong or missing.
var ErrDamaged = errors.New("damaged data")

// BlockBytes is the unit in which a disk is assumed to tear writes, and the
// alignment that Direct files need.
const BlockBytes = 4096

// Mode says how a file is opened. The zero Mode reads and writes a file that exists.
type Mode uint8

const (
	// Create makes the file if it is missing.
	Create Mode = 1 << iota
	// ReadOnly refuses writes.
	ReadOnly
	// Direct bypasses the page cache where the file system can. Offsets and lengths
	// must be multiples of BlockBytes, and so must addresses, except in WritePartsAt.
	Direct
)

// FS is a file system. A missing name gives an error that wraps fs.ErrNotExist.
type FS interface {
	Open(name string, mode Mode) (File, error)
	// Size is the length of a file, without opening it.
	Size(name string) (int64, error)
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	MkdirAll(dir string) error
	Rename(from, to string) error
	// Link gives a file one more name, and Links counts its names.
	Link(existing, name string) error
	Links(name string) (int, error)
	// Remove deletes a file or a whole directory. A missing name is no error.
	Remove(name string) error
	SyncDir(dir string) error
	// SyncAll makes the named files and directories durable, in the cheapest way
	// for their number. Names that no longer exist are skipped.
	SyncAll(names []string) error
	// Space reports on the volume that holds dir.
	Space(dir string) (Space, error)
	// Lock claims name for this process, or fails at once with ErrLocked.
	Lock(name string) (io.Closer, error)
}

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("locked by another process")

// Space is the size of a volume and how much of it can still be written.
type Space struct{ FreeBytes, TotalBytes int64 }

// File is an open file, safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// WritePartsAt writes the parts end to end, without joining them first.
	WritePartsAt(parts [][]byte, offset int64) error
	// SendTo copies a range to w; to a socket, without passing through memory.
	SendTo(w io.Writer, offset, length int64) error
	// Allocate reserves space, and grows the file with zeros to at least size.
	Allocate(size int64) error
	Truncate(size int64) error
	Size() (int64, error)
	// Sync makes the file's bytes and length durable. After it fails, what was
	// written since the last success is unknown, and calling it again proves nothing.
	Sync() error
}
