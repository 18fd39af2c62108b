package cluster

import (
	"slices"
	"testing"
	"time"
)

func TestAHandOverThatKeepsRunningOutOfTimeGetsMore(t *testing.T) {
	var patience sealPatience
	var limits []time.Duration
	now := time.Now()
	for range 6 {
		limits = append(limits, patience.limit(now)/time.Second)
		now = now.Add(patience.limit(now))
		patience.ranOut(now)
	}
	limits = append(limits, patience.limit(now.Add(unsealMemory))/time.Second)
	if want := []time.Duration{2, 4, 8, 16, 32, 32, 2}; !slices.Equal(limits, want) {
		t.Errorf("limits in seconds: %d, want %d", limits, want)
	}
}
