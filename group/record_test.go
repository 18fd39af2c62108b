package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/coordinator"
	"splav/group/classic"
)

func TestRecordOfAnUnknownVersionStopsTheLoad(t *testing.T) {
	offsetValue, groupValue := kmsg.OffsetCommitValue{Version: 5}, kmsg.GroupMetadataValue{Version: 5}
	table := newTable(testConfig(nil))
	if table.Replay(appendOffsetKey(nil, "g", "orders", 0), offsetValue.AppendTo(nil)) == nil {
		t.Error("an offset of version 5 was read")
	}
	if table.Replay(classic.Key("g"), groupValue.AppendTo(nil)) == nil {
		t.Error("a group of version 5 was read")
	}
}

// Whatever loads must run to its end without a panic, and write only what loads.
func FuzzReplay(f *testing.F) {
	stable := kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: "consumer", Protocol: new("range"), Leader: new("a"),
		Members: []kmsg.GroupMetadataValueMember{
			{MemberID: "a", SessionTimeoutMillis: 1000, Subscription: joinFor("orders").Protocols[0].Metadata},
			{MemberID: "b", InstanceID: new("b"), SessionTimeoutMillis: 9000},
		},
	}
	f.Add(classic.Key("g"), stable.AppendTo(nil))
	f.Add(appendOffsetKey(nil, "g", "orders", 1), appendOffsetValue(nil, offset{ordersID, 1, 2, "note", 3, 4}))
	f.Add([]byte{0, 3}, []byte{})
	f.Fuzz(func(t *testing.T, key, value []byte) {
		table := newTable(testConfig(nil))
		if table.Replay(key, value) != nil {
			if len(table.groups) > 0 {
				t.Fatal("a refused record left a group behind")
			}
			return
		}
		step := coordinator.Step{Now: time.UnixMilli(1_700_000_000_000)}
		table.Start(&step)
		for range 10 {
			step.Now = step.Now.Add(5 * time.Second)
			table.Advance(&step)
		}
		reloaded := newTable(testConfig(nil))
		for _, record := range step.Records {
			if err := reloaded.Replay(record.Key, record.Value); err != nil {
				t.Fatal(err)
			}
		}
		if table.Discard(); table.config.memory.used.Load() != 0 {
			t.Fatalf("%d bytes stay booked", table.config.memory.used.Load())
		}
	})
}
