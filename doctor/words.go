package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxLines = 10

func firstFew(lines []string) []string {
	if len(lines) <= maxLines {
		return lines
	}
	return append(lines[:maxLines-1:maxLines-1], fmt.Sprintf("And %d more.", len(lines)-maxLines+1))
}

// quote sets a client's text apart from ours, and bounds it.
func quote(text string) string { return fmt.Sprintf("%.200q", text) }

func client(id, host string) string {
	return fmt.Sprintf("Client %s on %s", quote(id), strings.TrimPrefix(host, "/"))
}

// argument is a name for a command that someone may paste into a shell.
func argument(name, placeholder string) string {
	if plain, _ := regexp.MatchString(`^\w[\w.:-]{0,199}$`, name); plain {
		return name
	}
	return placeholder
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func about(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return count(int(d.Hours()/24+0.5), "day")
	case d >= 2*time.Hour:
		return count(int(d.Hours()+0.5), "hour")
	case d >= 2*time.Minute:
		return count(int(d.Minutes()+0.5), "minute")
	}
	return count(max(int(d.Seconds()+0.5), 1), "second")
}

// seconds stops at a century, short of overflow.
func seconds(s float64) time.Duration {
	return time.Duration(min(max(s, 0), 100*365*24*3600) * float64(time.Second))
}

func size(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for bytes >= 1024 && len(units) > 1 {
		bytes, units = bytes/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", bytes), ".0") + " " + units[0]
}

// commonestFirst returns the keys.
func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b)) })
}
