package ledger

import (
	"testing"

	"splav/queue/ledger/ledgerpb"
)

func TestSettledPagesBehindAnOldJobTakeNoRoom(t *testing.T) {
	const pages = 20*sweepPages + 1
	l := New()
	apply := func(name string, page int64, change *ledgerpb.Change) {
		change.Group, change.TimeMs = []byte(name), 1e12+page*1000
		if err := l.Apply(change, (page+1)*PageSize, "q", &queueConfig); err != nil {
			t.Fatal(err)
		}
	}
	apply("q", 0, &ledgerpb.Change{Kind: &ledgerpb.Change_OpenAt{}})
	for page := int64(1); page < pages; page++ {
		// The time to live outlasts the settling, and the log lacks the append time.
		l.Record(arrival(page*PageSize, 1e12+page*1000, Tag{Scheduled: true}, TTLHeader, "1500ms", PriorityHeader, "7"))
		apply("q", page, &ledgerpb.Change{Kind: &ledgerpb.Change_Update{Update: &ledgerpb.Update{Settled: []int64{page * PageSize, PageSize}}}})
	}
	if saved, _ := l.Save(); len(saved) > 1000 {
		t.Errorf("a checkpoint has %d bytes", len(saved))
	}
	l = recovered(t, l)
	apply("late", pages, &ledgerpb.Change{Kind: &ledgerpb.Change_OpenAt{}})
	l = recovered(t, l)
	if view := l.View("late", 5); !view.Marked.Has(0) || view.Priority != 7 || !l.HasHeaders("late", 5*PageSize, 5*PageSize+1) {
		t.Errorf("a late group sees %+v", view.Schedule)
	}
	if view := l.View("late", pages-1); view.AppendTime(0) != 1e12+(pages-1)*1000 {
		t.Error("the append time of a job that has yet to expire is lost")
	}
}
