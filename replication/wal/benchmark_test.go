package wal

import (
	"path/filepath"
	"testing"

	"splav/disk"
)

// BenchmarkAppend is one synced write to the real disk.
func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct {
		name   string
		bytes  int
		placed bool
	}{{"200B", 200, false}, {"64KiB", 64 << 10, false}, {"1MiB", 1 << 20, false}, {"1MiB placed", 1 << 20, true}} {
		b.Run(c.name, func(b *testing.B) {
			options := Options{FS: disk.OS, Dir: filepath.Join(b.TempDir(), "wal"), MaxFileBytes: 16 << 20, MaxSpareFiles: 4}
			if err := Create(options, Position{}); err != nil {
				b.Fatal(err)
			}
			l, err := Open(options, Position{})
			if err != nil {
				b.Fatal(err)
			}
			defer l.Close()
			file, parts := &lentFile{fs: disk.OS, name: filepath.Join(b.TempDir(), "lent")}, [][]byte{make([]byte, c.bytes)}
			b.SetBytes(int64(c.bytes))
			b.ReportAllocs()
			for index := uint64(1); b.Loop(); index++ {
				draft := Draft{Position: Position{index, 1}, Parts: parts}
				if c.placed {
					draft.Placed = []Placement{file.placement(0, c.bytes/disk.BlockBytes)}
				}
				if err := l.Append([]Draft{draft}); err != nil {
					b.Fatal(err)
				}
				if l.Evict(index); index%64 == 0 {
					if err := l.Recycle(index, 0); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
