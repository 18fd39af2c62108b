package partition

import (
	"slices"
	"testing"
)

func TestEndOfEpoch(t *testing.T) {
	history := epochs{{2, 0}, {4, 10}, {7, 25}}
	const logEnd = 30
	for _, c := range []struct {
		name           string
		history        epochs
		asked, current int32
		epoch          int32
		end            int64
	}{
		{"future", history, 10, 9, -1, -1},
		{"undefined", history, -1, 9, -1, -1},
		{"current", history, 7, 7, 7, logEnd},
		{"current, which wrote nothing", history, 9, 9, 9, logEnd},
		{"the last that wrote", history, 7, 9, 7, logEnd},
		{"past", history, 4, 9, 4, 25},
		{"past, which wrote nothing", history, 6, 9, 4, 25},
		{"before the first", history, 1, 9, 1, 0},
		{"no history", nil, 3, 9, 3, logEnd},
	} {
		if epoch, end := c.history.endOf(c.asked, c.current, logEnd); epoch != c.epoch || end != c.end {
			t.Errorf("%s: got (%d, %d), want (%d, %d)", c.name, epoch, end, c.epoch, c.end)
		}
	}
}

func TestEpochHistoryFollowsTheLogStart(t *testing.T) {
	for start, want := range map[int64]epochs{
		0:  {{2, 0}, {4, 10}, {7, 25}},
		9:  {{2, 9}, {4, 10}, {7, 25}},
		10: {{4, 10}, {7, 25}},
		30: {{7, 30}},
	} {
		var history epochs
		for _, e := range []epochStart{{2, 0}, {2, 5}, {4, 10}, {7, 25}, {7, 26}} {
			history.note(e.epoch, e.offset)
		}
		history.trim(start)
		if !slices.Equal(history, want) {
			t.Errorf("start %d: got %v, want %v", start, history, want)
		}
		if got := history.at(start); got != want[0].epoch {
			t.Errorf("start %d is in epoch %d, want %d", start, got, want[0].epoch)
		}
	}
}
