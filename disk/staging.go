package disk

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePageBytes = 2 << 20

// staging is one huge page for direct writes to go through. From ordinary memory
// the device gets a list of scattered 4 KiB pages, and may be half as fast.
type staging struct{ page []byte }

var stagings sync.Pool

func borrowStaging() (*staging, error) {
	if s, ok := stagings.Get().(*staging); ok {
		return s, nil
	}
	mapped, err := unix.Mmap(-1, 0, 2*hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(mapped))) % hugePageBytes
	s := &staging{page: mapped[skip : skip+hugePageBytes]}
	adviseHugePage(s.page)
	runtime.AddCleanup(s, func(mapped []byte) { _ = unix.Munmap(mapped) }, mapped)
	return s, nil
}

func (f *osFile) writeStaged(parts [][]byte, offset int64) error {
	s, err := borrowStaging()
	if err != nil {
		return err
	}
	defer stagings.Put(s)
	filled := 0
	for _, part := range parts {
		for len(part) > 0 {
			copied := copy(s.page[filled:], part)
			if part, filled = part[copied:], filled+copied; filled < len(s.page) {
				continue
			}
			if _, err := f.WriteAt(s.page, offset); err != nil {
				return err
			}
			offset, filled = offset+int64(filled), 0
		}
	}
	_, err = f.WriteAt(s.page[:filled], offset)
	return err
}
