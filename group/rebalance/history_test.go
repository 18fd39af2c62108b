package rebalance

import (
	"strings"
	"testing"
)

func TestAHistoryKeepsTheLatestWithinItsBounds(t *testing.T) {
	var h History
	var counts Counts
	for i := range int32(3 * MaxEvents) {
		h.Add(Event{Generation: i, Started: i%2 == 0, Cause: Joined, ClientReason: strings.Repeat("x", 1<<20)}, &counts)
	}
	events := h.Events()
	if len(events) != MaxEvents || events[0].Generation != 2*MaxEvents || h.Bytes() != MaxEvents*(eventOverheadBytes+maxTextBytes) {
		t.Errorf("%d events from generation %d, in %d bytes", len(events), events[0].Generation, h.Bytes())
	}
	if got := counts[0].Load(); got != 3*MaxEvents/2 {
		t.Errorf("counted %d", got)
	}
}
