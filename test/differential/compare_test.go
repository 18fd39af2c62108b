package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// absent is the value of a field that only the other reply has.
const absent = "absent"

// maxReported is small, as later differences may only follow from the first.
const maxReported = 5

// difference is one field in which the replies to one request differ.
type difference struct {
	request, field, splav, kafka string
}

func (d difference) String() string {
	return fmt.Sprintf("%s: splav %.200s, Kafka %.200s", d.field, d.splav, d.kafka)
}

// compare goes as far as the two servers can be taken to hold the same state.
func compare(t *testing.T, ours, theirs *side) {
	reported := 0
	for i := range min(len(ours.transcript), len(theirs.transcript)) {
		got, want := ours.transcript[i], theirs.transcript[i]
		if testing.Verbose() {
			t.Logf("%d. %s -> %s", i, got.label, got.reply.errors())
		}
		if got.label != want.label {
			t.Fatalf("request %d is %q for splav but %q for Kafka", i, got.label, want.label)
		}
		var unexplained []string
		parted := false
		for _, d := range differences(got, want) {
			if reason := allowanceFor(d, want.reply); reason == nil {
				unexplained = append(unexplained, d.String())
			} else if reason.parts {
				parted = true
			}
		}
		if parted { // the other fields differ for the same reason
			t.Logf("compared %d of %d replies, up to a known difference", i, len(theirs.transcript))
			return
		}
		if len(unexplained) > 0 {
			t.Errorf("request %d, %s:\n%s\nThe request was %s", i, got.label, strings.Join(unexplained, "\n"), got.request)
			if reported++; reported == maxReported {
				return
			}
		}
	}
	if ours.failure != nil || theirs.failure != nil || len(ours.transcript) != len(theirs.transcript) {
		t.Fatalf("splav stopped after %d requests (%v), Kafka after %d (%v)", len(ours.transcript), ours.failure, len(theirs.transcript), theirs.failure)
	}
	t.Logf("compared all %d replies", len(ours.transcript))
}

// differences reports an element that one reply lacks once, not field by field.
func differences(got, want exchange) (found []difference) {
	both := maps.Clone(got.reply)
	maps.Copy(both, want.reply)
	var lacking []string
	for _, field := range slices.Sorted(maps.Keys(both)) {
		d := difference{got.label, field, got.reply.get(field), want.reply.get(field)}
		if d.splav == d.kafka || slices.ContainsFunc(lacking, func(element string) bool { return strings.HasPrefix(field, element) }) {
			continue
		}
		if d.splav == absent || d.kafka == absent {
			lacking = append(lacking, field+".")
		}
		found = append(found, d)
	}
	return found
}
