package fault

import "fmt"

// checkOffsets holds each answer to all that anybody was told before it was asked for.
func (l *ledger) checkOffsets() {
	floors := map[Quantity]floor{}
	for quantity, facts := range l.facts() {
		floors[quantity] = newFloor(facts)
	}
	for _, r := range l.reports {
		if known, ok := floors[r.Quantity].above(r.Value, r.Begin); ok {
			l.add(WentBack, l.partition, "node %d, asked at %v, gave %s %d, but %s had shown %d at %v",
				r.Node, r.Begin, r.Quantity, r.Value, known.source, known.value, known.since)
		}
		switch r.Quantity {
		case LogStart:
			if r.Value > 0 && !l.hasExpired(r.Value-1, r.End) {
				l.add(Lost, l.partition, "node %d gave log start %d at %v, before retention allowed it", r.Node, r.Value, r.End)
			}
		case HighWatermark:
			// Even a deposed leader has everything that the leaders before it committed.
			if next, ok := l.log[r.Value]; ok && next.Epoch != unknownEpoch && next.Epoch < r.Epoch {
				l.add(WentBack, l.partition, "node %d gave high watermark %d in epoch %d at %v, but that offset was written in epoch %d",
					r.Node, r.Value, r.Epoch, r.End, next.Epoch)
			}
		}
	}
	for _, w := range l.writes {
		if known, ok := floors[LatestOffset].above(w.Offset, w.Begin); ok && w.Outcome == Acknowledged {
			l.add(WentBack, l.partition, "%s, sent at %v, got offset %d, but %s had shown the end at %d at %v",
				w.ID, w.Begin, w.Offset, known.source, known.value, known.since)
		}
	}
}

func (l *ledger) facts() map[Quantity][]fact {
	facts := map[Quantity][]fact{}
	learn := func(quantity Quantity, f fact) { facts[quantity] = append(facts[quantity], f) }
	for _, w := range l.writes {
		if w.Outcome == Acknowledged {
			learn(LatestOffset, fact{w.End, w.Offset + 1, w.ID})
		}
	}
	for reader, records := range l.readings {
		for _, record := range records {
			learn(LatestOffset, fact{record.At, record.Offset + 1, reader.Name})
			learn(LeaderEpoch, fact{record.At, int64(record.Epoch), reader.Name})
		}
	}
	for _, r := range l.reports {
		quantity := r.Quantity
		if quantity == HighWatermark {
			quantity = LatestOffset
		}
		learn(quantity, fact{r.End, r.Value, fmt.Sprint("node ", r.Node)})
	}
	return facts
}
