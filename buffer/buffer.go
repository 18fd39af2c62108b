// Package buffer lends byte slices, so that records pass from socket to disk
// without feeding the garbage collector.
package buffer

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	// Alignment is where every buffer of at least that size starts, as direct I/O needs.
	Alignment = 4096

	smallestClass = 8  // 256 B
	largestClass  = 24 // 16 MiB; larger buffers are rare, and left to the collector
)

var pools [largestClass + 1]sync.Pool

// Buffer is borrowed memory with arbitrary contents.
type Buffer struct {
	Bytes []byte
	whole []byte
}

// Get borrows a buffer whose Bytes has the given length.
func Get(length int) *Buffer {
	class := classOf(length)
	if class > largestClass {
		return &Buffer{Bytes: allocate(length)}
	}
	b, ok := pools[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{whole: allocate(1 << class)}
	}
	b.Bytes = b.whole[:length]
	return b
}

// Capacity is the memory that a buffer of the given length takes.
func Capacity(length int) int {
	if class := classOf(length); class <= largestClass {
		return 1 << class
	}
	return length
}

// Release gives the buffer back. Nothing may use it, or a slice of it, afterwards.
func (b *Buffer) Release() {
	if b.whole != nil {
		pools[classOf(len(b.whole))].Put(b)
	}
}

func classOf(length int) int {
	return max(smallestClass, bits.Len(uint(max(length, 1)-1)))
}

func allocate(length int) []byte {
	memory := make([]byte, length)
	if length < Alignment || misalignment(memory) == 0 {
		return memory
	}
	memory = make([]byte, length+Alignment)
	skip := (Alignment - misalignment(memory)) % Alignment
	return memory[skip : skip+length : skip+length]
}

func misalignment(memory []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % Alignment)
}
