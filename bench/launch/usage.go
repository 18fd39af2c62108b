package launch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Usage is what running processes have taken from the machine.
type Usage struct {
	// CPU is user and system time since they started. It leaves out kernel
	// threads that write back the page cache for them.
	CPU time.Duration
	// ResidentBytes is their memory now, without the page cache.
	ResidentBytes int64
	// WrittenBytes is what they have sent to disk, or left in the page cache to
	// be sent. It is zero where the system does not count it.
	WrittenBytes int64
}

// Usage reads the running node's usage.
func (n *Node) Usage() (Usage, error) {
	pid := n.PID()
	if pid == 0 {
		return Usage{}, fmt.Errorf("node %d is not running:\n%s", n.id, n.LogTail())
	}
	return processUsage(pid)
}

// Usage adds up the usage of all nodes, which must be running.
func (c *Cluster) Usage() (Usage, error) {
	var total Usage
	for _, n := range c.nodes {
		usage, err := n.Usage()
		if err != nil {
			return Usage{}, err
		}
		total.CPU += usage.CPU
		total.ResidentBytes += usage.ResidentBytes
		total.WrittenBytes += usage.WrittenBytes
	}
	return total, nil
}

// EvictPageCache writes out the nodes' files and drops them from memory, so
// that the next read goes to disk. Beyond Linux it is errors.ErrUnsupported.
func (c *Cluster) EvictPageCache() error {
	for _, n := range c.nodes {
		err := filepath.WalkDir(n.dataDir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				err = evictFile(name)
			}
			if os.IsNotExist(err) {
				return nil // the node deleted it meanwhile
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
