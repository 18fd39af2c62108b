package main

import "testing"

func TestRateFlag(t *testing.T) {
	for text, want := range map[string]rateFlag{"0": 0, "1500": 1500, "50MB": 50e6, "50 mb/s": 50e6, "1.5k": 1500, "2MiB": 2 << 20, "1GiB/s": 1 << 30} {
		got := rateFlag(-1)
		if err := got.Set(text); got != want || err != nil {
			t.Errorf("%q: got %d (%v), want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0.5", "-1", "fast", "1TB", "2000GB", "1,5MB", "MB"} {
		var got rateFlag
		if got.Set(text) == nil {
			t.Errorf("%q is read as %d", text, got)
		}
	}
}
