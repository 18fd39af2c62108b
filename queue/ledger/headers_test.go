package ledger

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
	"splav/settings"
)

func encoded(pairs ...string) []byte {
	var headers []kmsg.Header
	for pair := range slices.Chunk(pairs, 2) {
		headers = append(headers, kmsg.Header{Key: pair[0], Value: []byte(pair[1])})
	}
	return protocol.EncodeHeaders(headers)
}

func TestHeadersAsPeopleWriteThem(t *testing.T) {
	const noon = 1893499200000 // 2030-01-01T12:00:00Z
	for _, c := range []struct {
		name, value string
		want        Terms
	}{
		{DelayHeader, "250ms", Terms{Delay: 250 * time.Millisecond}},
		{"Splav-Delay", " 1D12H\r\n", Terms{Delay: 36 * time.Hour}},
		{DelayHeader, "0", Terms{}},
		{DeliverAtHeader, "2030-01-01T12:00:00Z", Terms{DeliverAtMs: noon}},
		{DeliverAtHeader, "2030-01-01 14:00:00.0001+02:00", Terms{DeliverAtMs: noon + 1}},
		{DeliverAtHeader, "1893499200000", Terms{DeliverAtMs: noon}},
		{PriorityHeader, "255", Terms{Priority: 255}},
		{TTLHeader, "366d", Terms{TTL: settings.MaxWait}},
		{GroupHeader, "billing", Terms{Group: []byte("billing")}},
	} {
		if got, found, err := ParseTerms(encoded("trace", "x", c.name, c.value)); !found || err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: %q gave %+v, %v", c.name, c.value, got, err)
		}
	}
}

func TestMalformedHeadersAreNamed(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	week := settings.Topic{Delete: true, Retention: 7 * 24 * time.Hour}
	for _, headers := range [][]string{
		{DelayHeader, "5"}, {DelayHeader, "-1s"}, {DelayHeader, ""}, {DelayHeader, "8d"}, {DelayHeader, strings.Repeat("0", 100)},
		{DeliverAtHeader, "2030-01-01T12:00:00"}, {DeliverAtHeader, "1893499200"}, {DeliverAtHeader, "2030-01-09T00:00:00Z"},
		{PriorityHeader, "256"}, {PriorityHeader, "\x07"}, {PriorityHeader, "1", PriorityHeader, "2"},
		{TTLHeader, "0s"}, {TTLHeader, "367d"}, {GroupHeader, ""}, {"splav-dealy", "1s"},
		{DelayHeader, "1s", DeliverAtHeader, "2030-01-01T12:00:00Z"},
	} {
		checker := NewChecker(&week, now)
		if err := checker.CheckHeaders(encoded(headers...)); !errors.Is(err, kerr.InvalidRecord) || !strings.Contains(err.Error(), headers[0]) {
			t.Errorf("%q: %v", headers, err)
		}
	}
	week.Queue = true
	checker := NewChecker(&week, now)
	if err := checker.CheckHeaders(encoded(DelayHeader, "365d")); err != nil || !checker.Found {
		t.Errorf("a queue's retention bounds its delays: %v", err)
	}
	if checker.CheckHeaders(encoded(DeliverAtHeader, "2032-01-01T00:00:00Z")) == nil {
		t.Error("a delay of two years is taken")
	}
}

func TestOtherHeadersCostNoAllocation(t *testing.T) {
	headers, checker := encoded("traceparent", "00-1-2-01", "splav", "x"), NewChecker(&queueConfig, time.Now())
	if allocations := testing.AllocsPerRun(100, func() { _ = checker.CheckHeaders(headers) }); allocations > 0 || checker.Found {
		t.Errorf("%v allocations, and Found is %v", allocations, checker.Found)
	}
}

func FuzzParseTerms(f *testing.F) {
	f.Add(encoded(DelayHeader, "1d2h", PriorityHeader, "3", TTLHeader, "1.5d"))
	f.Add(encoded(DeliverAtHeader, "2030-01-01T12:00:00Z", GroupHeader, "g"))
	f.Fuzz(func(t *testing.T, headers []byte) {
		terms, _, err := ParseTerms(headers)
		if err != nil && !errors.Is(err, kerr.InvalidRecord) || min(terms.Delay, terms.TTL) < 0 || max(terms.Delay, terms.TTL) > settings.MaxWait || terms.DeliverAtMs < 0 {
			t.Fatalf("%+v: %v", terms, err)
		}
	})
}
