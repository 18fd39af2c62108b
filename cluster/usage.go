package cluster

import (
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/disk"
	"splav/partition"
)

// Usage is what this node's data directory holds.
type Usage struct {
	Dir string
	disk.Space
	// Sizes has the bytes of each replica's log.
	Sizes map[partition.ID]int64
}

// Usage has at least its Dir, also with an error.
func (c *Cluster) Usage() (usage Usage, err error) {
	if usage.Dir, err = filepath.Abs(c.host.Dir()); err == nil {
		usage.Space, err = c.store.Volume()
	}
	if err != nil {
		return Usage{Dir: c.host.Dir()}, fmt.Errorf("%w: %w", kerr.KafkaStorageError, err)
	}
	usage.Sizes = c.store.Sizes()
	return usage, nil
}
