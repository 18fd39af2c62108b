//go:build !linux

package launch

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

func processUsage(pid int) (Usage, error) {
	output, err := exec.Command("ps", "-o", "rss=,time=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return Usage{}, fmt.Errorf("ps: %w", err)
	}
	var kibibytes int64
	var minutes, seconds float64
	if _, err := fmt.Sscanf(string(output), "%d %f:%f", &kibibytes, &minutes, &seconds); err != nil {
		return Usage{}, fmt.Errorf("read %q from ps: %w", output, err)
	}
	return Usage{CPU: time.Duration((60*minutes + seconds) * float64(time.Second)), ResidentBytes: kibibytes << 10}, nil
}

func evictFile(string) error {
	return fmt.Errorf("%w: evicting a file from the page cache needs Linux", errors.ErrUnsupported)
}
