package lag

import (
	"sync"

	"splav/partition"
)

// maxTimes take about 5 MB.
const maxTimes = 1 << 16

type place struct {
	partition partition.ID
	offset    int64
}

// times remembers the timestamps at offsets, which would take a read each. Those of
// groups that stand still are asked for again and again.
type times struct {
	mu      sync.Mutex
	byPlace map[place]int64
}

func (t *times) find(at place) (timestampMs int64, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	timestampMs, found = t.byPlace[at]
	return timestampMs, found
}

func (t *times) remember(at place, timestampMs int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPlace == nil || len(t.byPlace) >= maxTimes {
		t.byPlace = map[place]int64{}
	}
	t.byPlace[at] = timestampMs
}
