package partition

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/protobuf/proto"

	"splav/disk"
	"splav/partition/partitionpb"
)

const (
	spaceMethod = "partition.space"

	// defaultReserveBytes, or a tenth of a smaller volume, stays free for the
	// write-ahead logs, coordinators and compaction.
	defaultReserveBytes = 1 << 30

	spaceSampleAge    = time.Second
	peerSpaceInterval = 250 * time.Millisecond
	peerSpaceTimeout  = time.Second
)

// space stops producers before any replica's disk is full. A follower counts as
// much as the leader, since it must store whatever the leader accepts; stop a
// full node, and the others go on without it.
type space struct {
	fs           disk.FS
	dir          string
	reserveBytes int64 // negative: by the size of the volume
	logger       *slog.Logger

	allowance atomic.Int64 // bytes to admit before looking again
	sampledAt atomic.Int64 // Unix nanoseconds
	low       atomic.Bool

	lowPeers atomic.Pointer[[]int32]
	wanted   chan struct{} // peers are asked only while producers write
	// peerAllowance is what may be admitted before askPeers, lest a fast producer outrun the polling.
	peerAllowance atomic.Int64
	askPeers      atomic.Pointer[func()]
}

func (s *space) admit(now time.Time, bytes int, replicas []int32) error {
	if len(replicas) > 1 {
		nudge(s.wanted)
		if ask := s.askPeers.Load(); ask != nil && s.lowPeers.Load() == nil && s.peerAllowance.Add(-int64(bytes)) < 0 {
			(*ask)()
		}
	}
	age := time.Duration(now.UnixNano() - s.sampledAt.Load())
	if (s.allowance.Add(-int64(bytes)) < 0 || age.Abs() > spaceSampleAge) && s.sample(now) {
		return fmt.Errorf("%w: the leader's disk is nearly full (splav.disk.reserve.bytes)", kerr.KafkaStorageError)
	}
	if low := s.lowPeers.Load(); low != nil {
		for _, node := range *low {
			if slices.Contains(replicas, node) {
				return fmt.Errorf("%w: the disk of node %d is nearly full (splav.disk.reserve.bytes)", kerr.KafkaStorageError, node)
			}
		}
	}
	return nil
}

// sample looks at the local disk. One that cannot be asked is left to fail on write.
func (s *space) sample(now time.Time) (low bool) {
	volume, err := s.fs.Space(s.dir)
	if err != nil {
		return false
	}
	reserve := reserveOf(s.reserveBytes, volume.TotalBytes)
	low = volume.FreeBytes < reserve
	// A byte is written twice, and other leaders write here too.
	s.allowance.Store((volume.FreeBytes - reserve) / 8)
	s.sampledAt.Store(now.UnixNano())
	switch was := s.low.Swap(low); {
	case low && !was:
		s.logger.Warn("the disk is nearly full; producers are refused", "free_bytes", volume.FreeBytes, "reserve_bytes", reserve)
	case was && !low:
		s.logger.Info("the disk has room again", "free_bytes", volume.FreeBytes)
	}
	return low
}

func reserveOf(setting, volumeBytes int64) int64 {
	if setting < 0 {
		return min(defaultReserveBytes, volumeBytes/10)
	}
	return setting
}

func (s *space) serve(context.Context, []byte) ([]byte, error) {
	low := s.sample(time.Now())
	return proto.Marshal(&partitionpb.SpaceReply{Low: low, AllowanceBytes: s.allowance.Load()})
}

// watchPeers asks the other replicas about their disks while producers write, and
// while any is low.
func (s *space) watchPeers(ctx context.Context, peers func() []int32, call caller) {
	ask := func() {
		low, allowance := askWhoIsLow(ctx, peers(), call)
		if s.peerAllowance.Store(allowance); len(low) > 0 {
			s.lowPeers.Store(&low)
		} else {
			s.lowPeers.Store(nil)
		}
	}
	s.peerAllowance.Store(math.MaxInt64) // the first produce does not wait for an answer
	s.askPeers.Store(&ask)
	for {
		if s.lowPeers.Load() == nil {
			select {
			case <-s.wanted:
			case <-ctx.Done():
				return
			}
		}
		ask()
		if !pause(ctx, peerSpaceInterval) {
			return
		}
	}
}

func askWhoIsLow(ctx context.Context, nodes []int32, call caller) (low []int32, allowance int64) {
	ctx, cancel := context.WithTimeout(ctx, peerSpaceTimeout)
	defer cancel()
	replies := make([]partitionpb.SpaceReply, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			// A node that does not answer is not written to either.
			replies[i].AllowanceBytes = math.MaxInt64
			if reply, err := call(ctx, node, spaceMethod, nil); err == nil {
				_ = proto.Unmarshal(reply, &replies[i])
			}
		})
	}
	asking.Wait()
	allowance = math.MaxInt64
	for i, node := range nodes {
		if allowance = min(allowance, replies[i].AllowanceBytes); replies[i].Low {
			low = append(low, node)
		}
	}
	return low, allowance
}
