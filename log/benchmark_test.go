package log

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"splav/disk"
	"splav/protocol"
)

func openOnDisk(b *testing.B) *Log {
	l, err := NewStore(disk.OS, 0, nil).Open(filepath.Join(b.TempDir(), "log"), State{}, Config{SegmentBytes: 64 << 20})
	must(b, err)
	b.Cleanup(l.Close)
	return l
}

func BenchmarkAppend(b *testing.B) {
	for _, valueBytes := range []int{100, 16 << 10, 1 << 20} {
		b.Run(fmt.Sprint(valueBytes), func(b *testing.B) {
			l, batch := openOnDisk(b), batchOf(0, record{value: strings.Repeat("v", valueBytes)})
			b.SetBytes(int64(len(batch)))
			b.ReportAllocs()
			for written := 0; b.Loop(); written += len(batch) {
				l.Append(batch, 1, protocol.NoTimestamp, epoch)
				must(b, l.Flush())
				if written > 256<<20 {
					must(b, errors.Join(l.AdvanceStart(l.End()), l.Tidy()))
					written = 0
				}
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const batches = 20_000
	l, batch := openOnDisk(b), batchOf(0, record{value: strings.Repeat("v", 1000)})
	for range batches {
		l.Append(batch, 1, protocol.NoTimestamp, epoch)
		must(b, l.Flush())
	}
	for name, offset := range map[string]func() int64{
		"tail":     func() int64 { return batches - 1 },
		"anywhere": func() int64 { return rand.Int64N(batches) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				found, err := l.Read(offset(), 1<<20, true)
				must(b, err)
				must(b, found.Close())
			}
		})
	}
}
