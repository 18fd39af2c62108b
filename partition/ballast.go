package partition

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"splav/disk"
)

const (
	ballastName = "ballast"
	// maxBallastBytes, or a quarter of a smaller reserve, is enough to elect leaders,
	// take checkpoints and delete topics.
	maxBallastBytes = 16 << 20
	// upkeepShare of the reserve is left alone even by compaction, repair and catch-up.
	upkeepShare = 4
)

var errNoRoom = errors.New("the disk is nearly full")

// keepBallast holds some space in a file of zeros, and gives it up when anything
// fills the disk. Even deleting a topic takes a few writes first.
func (s *space) keepBallast(ctx context.Context) {
	for pause(ctx, spaceSampleAge) {
		s.trimBallast()
	}
}

// trimBallast ignores errors: it runs again shortly, and nothing depends on the file.
func (s *space) trimBallast() {
	volume, err := s.fs.Space(s.dir)
	if err != nil {
		return
	}
	name, reserve := filepath.Join(s.dir, ballastName), reserveOf(s.reserveBytes, volume.TotalBytes)
	wanted := min(reserve/4, maxBallastBytes)
	switch held, _ := s.fs.Size(name); {
	case held > 0 && volume.FreeBytes < wanted/2:
		s.logger.Warn("the disk is full; giving up the space kept for deleting topics", "bytes", held)
		_ = s.fs.Remove(name)
	case held < wanted && volume.FreeBytes >= reserve+wanted:
		if file, err := s.fs.Open(name, disk.Create); err == nil {
			_ = errors.Join(file.Allocate(wanted), file.Close())
		}
	}
}

// checkRoom is asked before upkeep writes bytes, so that it never takes what the
// write-ahead logs need.
func (s *space) checkRoom(bytes int) error {
	volume, err := s.fs.Space(s.dir)
	if floor := reserveOf(s.reserveBytes, volume.TotalBytes) / upkeepShare; err == nil && volume.FreeBytes-int64(bytes) < floor {
		return fmt.Errorf("%w: %d bytes are free, and %d must stay so", errNoRoom, volume.FreeBytes, floor)
	}
	return nil
}
