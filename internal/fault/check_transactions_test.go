package fault

import (
	"slices"
	"testing"
	"time"
)

func TestTheTransactionCheckerFindsEachAnomaly(t *testing.T) {
	plain, compacted := Partition{&Topic{Name: "plain"}, 0}, Partition{&Topic{Name: "compacted", TombstoneRetention: time.Second}, 0}
	for name, test := range map[string]struct {
		spoil func(*TransactionHistory)
		want  Anomaly
	}{
		"sound":                   {func(*TransactionHistory) {}, ""},
		"aborted data":            {func(h *TransactionHistory) { h.Followed = []Sighting{{plain, 2, "w", 2}} }, Dirty},
		"lost commit":             {func(h *TransactionHistory) { h.Final = h.Final[1:] }, Torn},
		"latest value lost":       {func(h *TransactionHistory) { h.Final = h.Final[:2] }, Torn},
		"seen once and then gone": {func(h *TransactionHistory) { h.Followed = []Sighting{{plain, 6, "w", 4}} }, Torn},
		"offset without data":     {func(h *TransactionHistory) { h.Offsets[1].Offset = 4 }, OutOfStep},
		"data without offset":     {func(h *TransactionHistory) { h.Offsets[1].Offset = 1 }, OutOfStep},
		"twice":                   {func(h *TransactionHistory) { h.Final = append(h.Final, h.Final[1]) }, Doubled},
		"backwards":               {func(h *TransactionHistory) { h.Final[0], h.Final[1] = h.Final[1], h.Final[0] }, Reordered},
	} {
		both := []Partition{plain, compacted}
		h := TransactionHistory{
			Transactions: []Transaction{{"w", 1, both, Acknowledged}, {"w", 2, both, Refused}, {"w", 3, both, Unknown}, {"w", 4, both, Unknown}},
			Offsets:      []StableOffset{{"w", 1, -1}, {"w", 5, 3}},
			Final:        []Sighting{{plain, 0, "w", 1}, {plain, 4, "w", 3}, {compacted, 4, "w", 3}},
		}
		test.spoil(&h)
		got := h.Check()
		if found := slices.ContainsFunc(got, func(v Violation) bool { return v.Anomaly == test.want }); !found && (test.want != "" || len(got) > 0) {
			t.Errorf("%s: got %v, want %q", name, got, test.want)
		}
	}
}
