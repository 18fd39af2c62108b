package settings

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// MaxWait is the longest delay, time to live or back-off of a job: a leap year.
	MaxWait = 366 * day
)

var errBadWait = errors.New("want a duration with its unit, such as 250ms, 30s, 5m, 1h30m or 7d, of at most 366d")

// ParseWait reads one of Go's durations, which may begin with days.
func ParseWait(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		hours, err := time.ParseDuration(count + "h")
		if err != nil || hours < 0 || hours > MaxWait/24 || strings.Trim(count, "0123456789.") != "" {
			return 0, errBadWait
		}
		if days, text = 24*hours, rest; rest == "" {
			return days, nil
		}
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > MaxWait-days {
		return 0, errBadWait
	}
	return days + wait, nil
}

var isoDuration = regexp.MustCompile(`(?i)^P(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,7})M)?(?:(\d{1,9}(?:\.\d{1,9})?)S)?)?$`)

// parseISODuration reads what Java's Duration does, such as P1DT12H.
func parseISODuration(text string) (time.Duration, bool) {
	parts := isoDuration.FindStringSubmatch(text)
	if parts == nil || strings.Join(parts[1:], "") == "" {
		return 0, false
	}
	total := 0.0
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(parts[i+1], 64) // zero when it is left out
		total += count * float64(unit)
	}
	return time.Duration(min(total, float64(Forever/2))), true
}
