package fault

import (
	"fmt"
	"slices"
)

// The anomalies of transactions.
const (
	Dirty     Anomaly = "aborted data was read"
	Torn      Anomaly = "part of a transaction is missing"
	OutOfStep Anomaly = "offset and data disagree"
)

// Transaction is a writer's attempt to put its Number into each of the Partitions, and
// to commit it as an offset. It is Refused if it was aborted or never asked to commit.
type Transaction struct {
	Writer     string
	Number     int64
	Partitions []Partition
	Outcome    Outcome
}

func (x Transaction) String() string { return fmt.Sprintf("transaction %d of %s", x.Number, x.Writer) }

// Sighting is a transaction's record, as a read_committed reader got it.
type Sighting struct {
	Partition
	Offset int64
	Writer string
	Number int64
}

// StableOffset is a writer's committed offset once its transactions below Before had ended.
type StableOffset struct {
	Writer         string
	Before, Offset int64
}

// TransactionHistory lists each writer's transactions, and each reading, in order.
type TransactionHistory struct {
	Transactions []Transaction
	Offsets      []StableOffset
	// Followed was read during the faults, and Final is everything afterwards.
	Followed, Final []Sighting
}

type transactionKey struct {
	writer string
	number int64
}

// Check returns the first few violations of each kind.
func (h *TransactionHistory) Check() []Violation {
	v := &verdict{counts: map[Anomaly]int{}}
	seen, final := map[transactionKey]bool{}, map[transactionKey][]Partition{}
	for _, reading := range [][]Sighting{h.Followed, h.Final} {
		checkSightings(v, reading)
		for _, s := range reading {
			seen[transactionKey{s.Writer, s.Number}] = true
		}
	}
	for _, s := range h.Final {
		key := transactionKey{s.Writer, s.Number}
		final[key] = append(final[key], s.Partition)
	}

	committed := map[string][]int64{}
	for _, x := range slices.Backward(h.Transactions) {
		key := transactionKey{x.Writer, x.Number}
		if x.Outcome == Refused && seen[key] {
			v.add(Dirty, x, "it never committed")
		}
		if x.Outcome == Refused || x.Outcome == Unknown && !seen[key] {
			continue
		}
		for _, p := range x.Partitions {
			superseded := p.Topic.isCompacted() && len(committed[x.Writer]) > 0
			if !superseded && !slices.Contains(final[key], p) {
				v.add(Torn, x, "its commit was %s, but %s lacks it", x.Outcome, p)
			}
		}
		committed[x.Writer] = append(committed[x.Writer], x.Number)
	}
	for _, o := range h.Offsets {
		last := Transaction{Writer: o.Writer, Number: -1}
		if at := slices.IndexFunc(committed[o.Writer], func(n int64) bool { return n < o.Before }); at >= 0 {
			last.Number = committed[o.Writer][at]
		}
		if o.Offset != last.Number {
			v.add(OutOfStep, last, "it was the last to commit before number %d, but the group's offset was %d", o.Before, o.Offset)
		}
	}
	return v.violations
}

// checkSightings holds a reading to the order in which each writer wrote.
func checkSightings(v *verdict, reading []Sighting) {
	type stream struct {
		Partition
		writer string
	}
	latest := map[stream]int64{}
	for _, s := range reading {
		from := stream{s.Partition, s.Writer}
		if before := latest[from]; s.Number == before {
			v.add(Doubled, s.Partition, "number %d of %s is there again at offset %d", s.Number, s.Writer, s.Offset)
		} else if s.Number < before {
			v.add(Reordered, s.Partition, "number %d of %s at offset %d follows number %d", s.Number, s.Writer, s.Offset, before)
		}
		latest[from] = s.Number
	}
}
