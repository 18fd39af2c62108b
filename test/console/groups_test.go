package console

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestReplay(t *testing.T) {
	f := start(t)
	timeOf := f.hourly("orders", 48)
	f.commit("billing", "orders", 40)
	wantCommitted := func(want int64) {
		t.Helper()
		offsets, err := f.admin.FetchOffsets(t.Context(), "billing")
		if got, _ := offsets.Lookup("orders", 0); err != nil || got.At != want {
			t.Fatalf("the group is at %d, want %d: %v", got.At, want, err)
		}
	}
	member := f.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.ClientID("biller"))
	check(t, member.PollFetches(t.Context()).Err())

	b := f.open()
	b.press("Groups")
	b.seeColumn("Lag", "8")
	b.press("billing")
	b.seeColumn("Committed", "40")
	b.until(`document.querySelectorAll(".chart .line").length === 2`)
	b.press("Members")
	b.seeColumn("Assignment", "orders 0")
	b.press("Rebalances")
	b.see("Joined biller")

	b.press("Replay")
	b.set("time", timeOf(10))
	b.see("Records read again 30 Records skipped 0 Lag afterwards 38", "1 running member")
	b.until(control("Move offsets") + ".disabled")
	member.Close()
	b.press("check again")
	b.seeNo("running member")
	wantCommitted(40)
	b.press("Move offsets")
	b.see("30 records to read again", "Lag 38")
	wantCommitted(10)

	b.press("Delete")
	b.set("name", "billing")
	b.press("Delete group")
	b.see("No groups yet")
}
