package launch

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

func processUsage(pid int) (Usage, error) {
	// This is the id that clock_getcpuclockid(3) returns. The clock counts
	// nanoseconds, where /proc counts hundredths of a second.
	clock := ^int32(pid)<<3 | 2
	var cpu unix.Timespec
	if err := unix.ClockGettime(clock, &cpu); err != nil {
		return Usage{}, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return Usage{}, err
	}
	var mappedPages, residentPages int64
	if _, err := fmt.Sscan(string(statm), &mappedPages, &residentPages); err != nil {
		return Usage{}, fmt.Errorf("read the memory of process %d: %w", pid, err)
	}
	return Usage{
		CPU:           time.Duration(cpu.Nano()),
		ResidentBytes: residentPages * int64(os.Getpagesize()),
		WrittenBytes:  writtenBytes(pid),
	}, nil
}

// writtenBytes is zero on a kernel built without I/O accounting.
func writtenBytes(pid int) (bytes int64) {
	counters, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	_, value, _ := strings.Cut(string(counters), "\nwrite_bytes:")
	_, _ = fmt.Sscan(value, &bytes)
	return bytes
}

func evictFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var system unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &system); err != nil {
		return err
	}
	if system.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%w: %s is on tmpfs, which has no disk", errors.ErrUnsupported, name)
	}
	// The kernel drops only clean pages.
	if err := file.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
