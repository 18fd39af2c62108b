package wal

import (
	"errors"
	"math"

	"splav/disk"
)

// unlimitedRoom is a log's room until it is told otherwise.
const unlimitedRoom = math.MaxInt64 / 2

// SetRoom makes do with a disk that is filling: new files take a quarter of bytes
// at most, and spare ones four times bytes in all.
func (l *Log) SetRoom(bytes int64) (err error) {
	l.room.Store(bytes)
	l.mu.Lock()
	keep := min(len(l.spares), l.maxSpares())
	excess := l.spares[keep:]
	l.spares = l.spares[:keep:keep]
	l.mu.Unlock()
	for _, spare := range excess {
		err = errors.Join(err, l.options.FS.Remove(spare))
	}
	return err
}

// FileBytes is the size that files grow to at present.
func (l *Log) FileBytes() int64 {
	quarter := l.room.Load() / 4 / disk.BlockBytes * disk.BlockBytes
	return min(max(quarter, minFileBytes), l.options.MaxFileBytes)
}

func (l *Log) maxSpares() int {
	return int(min(int64(l.options.MaxSpareFiles), 4*l.room.Load()/l.options.MaxFileBytes))
}
