package admin

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Position is a place in every partition of a topic, as a person names it.
type Position struct {
	Kind   positionKind
	offset int64
	time   time.Time
}

type positionKind int

// Earliest is the zero Position.
const (
	Earliest positionKind = iota
	latest
	atOffset
	atTime
)

// PositionForms is what ParsePosition takes.
const PositionForms = `earliest, latest, an offset, or a time such as "2h ago", 2026-03-14 or 2026-03-14T09:30:00Z`

// Fractions of a second are accepted after any seconds field.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-1-2", "2006/1/2",
}

// ParsePosition reads a time without a zone in the zone of now.
func ParsePosition(text string, now time.Time) (Position, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch word {
	case "earliest":
		return Position{Kind: Earliest}, nil
	case "latest":
		return Position{Kind: latest}, nil
	}
	if offset, err := strconv.ParseInt(word, 10, 64); err == nil && offset >= 0 {
		return Position{Kind: atOffset, offset: offset}, nil
	}
	if span, relative := strings.CutSuffix(word, "ago"); relative {
		age, err := parseAge(span)
		if err != nil {
			return Position{}, fmt.Errorf("%q: %w", text, err)
		}
		return Position{Kind: atTime, time: now.Add(-age)}, nil
	}
	stamp := strings.ToUpper(strings.ReplaceAll(strings.Replace(word, " ", "t", 1), " ", ""))
	for _, layout := range timeLayouts {
		if at, err := time.ParseInLocation(layout, stamp, now.Location()); err == nil {
			return Position{Kind: atTime, time: at}, nil
		}
	}
	return Position{}, fmt.Errorf("%q is not %s", text, PositionForms)
}

const day = 24 * time.Hour

var (
	ageTerm  = regexp.MustCompile(`^\s*([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*`)
	ageUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "week": 7 * day,
	}
)

// parseAge reads "1h30m" or "2 days", which time.ParseDuration stops short of.
func parseAge(text string) (time.Duration, error) {
	const most = 100 * 365 * day
	var age float64
	for first := true; first || text != ""; first = false {
		term := ageTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, errors.New(`want an amount and a unit, as in "2h ago"`)
		}
		unit, found := ageUnits[term[2]]
		if !found {
			unit, found = ageUnits[strings.TrimSuffix(term[2], "s")]
		}
		if !found {
			return 0, fmt.Errorf("the unit %q is not one of ms, s, m, h, d, w", term[2])
		}
		amount, _ := strconv.ParseFloat(term[1], 64) // too large gives infinity
		if age += amount * float64(unit); age > float64(most) {
			return 0, errors.New("that is over 100 years; use earliest")
		}
		text = text[len(term[0]):]
	}
	return time.Duration(age), nil
}

// millis is the time as ListOffsets takes it, where negative numbers are codes.
func (p Position) millis() int64 { return max(p.time.UnixMilli(), 0) }

func (p Position) String() string {
	switch p.Kind {
	case Earliest:
		return "earliest"
	case latest:
		return "latest"
	case atOffset:
		return "offset " + strconv.FormatInt(p.offset, 10)
	default:
		return p.time.Format(time.RFC3339)
	}
}
