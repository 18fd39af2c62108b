package main

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"splav/console"
)

// waitFlag is every flag that takes a duration, which may be in days.
type waitFlag struct{ *console.Wait }

func durationFlag(d *time.Duration) waitFlag { return waitFlag{(*console.Wait)(d)} }

func (w waitFlag) Set(text string) error { return w.UnmarshalText([]byte(text)) }
func (w waitFlag) Type() string          { return "duration" }

// String gives zero as "0", for which --help shows no default.
func (w waitFlag) String() string {
	if *w.Wait == 0 {
		return "0"
	}
	return w.Wait.String()
}

// rateFlag is every flag that takes bytes a second.
type rateFlag int64

var ratePattern = regexp.MustCompile(`(?i)^\s*(\d{1,15}(?:\.\d+)?)\s*(?:([kmg])(i?))?b?(?:/s)?\s*$`)

func (r *rateFlag) Set(text string) error {
	if parts := ratePattern.FindStringSubmatch(text); parts != nil {
		rate, _ := strconv.ParseFloat(parts[1], 64) // The pattern has checked it.
		base := map[bool]float64{false: 1000, true: 1024}[parts[3] != ""]
		if parts[2] != "" {
			rate *= math.Pow(base, float64(1+strings.Index("kmg", strings.ToLower(parts[2]))))
		}
		if rate == 0 || rate >= 1 && rate <= 1e12 {
			*r = rateFlag(rate)
			return nil
		}
	}
	return errors.New("want bytes a second, up to 1000GB, such as 500kB, 50MB or 1GiB")
}

func (r *rateFlag) String() string { return number(*r) }
func (r *rateFlag) Type() string   { return "bytes" }

// moment prints a time as the commands that take a position read it.
func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.RFC3339)
}
