package admin

import (
	"strings"
	"testing"
	"time"
)

var testNow = time.Date(2026, 3, 14, 12, 0, 0, 0, time.FixedZone("", 2*60*60))

func TestPositionsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"earliest":                   "earliest",
		" Latest ":                   "latest",
		"423":                        "offset 423",
		"2h ago":                     "2026-03-14T10:00:00+02:00",
		"1h30m ago":                  "2026-03-14T10:30:00+02:00",
		"1.5 Hours ago":              "2026-03-14T10:30:00+02:00",
		"2 days 1 min ago":           "2026-03-12T11:59:00+02:00",
		"2000ms ago":                 "2026-03-14T11:59:58+02:00",
		"2026-01-02":                 "2026-01-02T00:00:00+02:00",
		"2026/1/2":                   "2026-01-02T00:00:00+02:00",
		"2026-01-02 03:04":           "2026-01-02T03:04:00+02:00",
		"2026-01-02t03:04:05.678z":   "2026-01-02T03:04:05Z",
		"2026-01-02T03:04:05-05:00":  "2026-01-02T03:04:05-05:00",
		"2026-01-02 03:04:05 +0100":  "2026-01-02T03:04:05+01:00",
		"2026-01-02 03:04:05+01:00 ": "2026-01-02T03:04:05+01:00",
	} {
		if got, err := ParsePosition(text, testNow); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestUnclearPositionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":            "is not earliest",
		"-1":          "is not earliest",
		"2h":          "is not earliest",
		"01/02/2026":  "is not earliest",
		"2026-02-30":  "is not earliest",
		"ago":         "an amount and a unit",
		"-2h ago":     "an amount and a unit",
		"1 month ago": `the unit "month"`,
		"99999w ago":  "over 100 years",
	} {
		if got, err := ParsePosition(text, testNow); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func FuzzPositionIsNeverAListOffsetsCode(f *testing.F) {
	for _, seed := range []string{"2h ago", "1969-12-31T23:59:59.999Z", "7", "90 weeks 3d ago"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePosition(text, testNow); err == nil && (p.offset < 0 || p.millis() < 0) {
			t.Errorf("%q gave %+v", text, p)
		}
	})
}
