package fault

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"
)

// Anomaly is a kind of broken promise.
type Anomaly string

// The anomalies that the checker knows.
const (
	Lost        Anomaly = "lost record"
	Doubled     Anomaly = "doubled record"
	Reordered   Anomaly = "reordered records"
	Changed     Anomaly = "changed record"
	Displaced   Anomaly = "two records at one offset"
	Unrefused   Anomaly = "refused write took effect"
	Resurrected Anomaly = "deleted key is back"
	WentBack    Anomaly = "went back"
	Regressed   Anomaly = "committed offset regressed"
)

// maxViolationsOfAKind keeps one accident from filling the screen.
const maxViolationsOfAKind = 5

// Violation is one broken promise.
type Violation struct {
	Anomaly Anomaly
	Detail  string
}

func (v Violation) Error() string { return string(v.Anomaly) + ": " + v.Detail }

type verdict struct {
	violations []Violation
	counts     map[Anomaly]int
}

func (v *verdict) add(anomaly Anomaly, where fmt.Stringer, format string, args ...any) {
	if v.counts[anomaly]++; v.counts[anomaly] <= maxViolationsOfAKind {
		v.violations = append(v.violations, Violation{anomaly, where.String() + ": " + fmt.Sprintf(format, args...)})
	}
}

// Check returns the first few violations of each kind.
func (h *History) Check() []Violation {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := &verdict{counts: map[Anomaly]int{}}
	ledgers := map[Partition]*ledger{}
	of := func(p Partition) *ledger {
		if ledgers[p] == nil {
			ledgers[p] = newLedger(v, p)
		}
		return ledgers[p]
	}
	for i := range h.writes {
		w := &h.writes[i]
		of(w.Partition).writes[w.ID] = w
	}
	for reader, records := range h.readings {
		of(reader.Partition).readings[reader] = records
	}
	for _, report := range h.reports {
		l := of(report.Partition)
		l.reports = append(l.reports, report)
	}
	for _, l := range ledgers {
		l.checkRecords()
		l.checkOffsets()
	}
	checkCommits(v, h.commits, h.lookups)
	slices.SortFunc(v.violations, func(a, b Violation) int { return cmp.Compare(a.Error(), b.Error()) })
	return v.violations
}

// fact is a lower bound that somebody knew from a moment on.
type fact struct {
	since  time.Duration
	value  int64
	source string
}

// floor answers what the highest bound was that anybody knew before a moment.
type floor []fact

func newFloor(facts []fact) (f floor) {
	slices.SortFunc(facts, func(a, b fact) int { return cmp.Compare(a.since, b.since) })
	for _, next := range facts {
		if len(f) == 0 || next.value > f[len(f)-1].value {
			f = append(f, next)
		}
	}
	return f
}

// above returns a fact, known before the moment, that rules the value out.
func (f floor) above(value int64, moment time.Duration) (fact, bool) {
	known := sort.Search(len(f), func(i int) bool { return f[i].since >= moment })
	if known == 0 || f[known-1].value <= value {
		return fact{}, false
	}
	return f[known-1], true
}
