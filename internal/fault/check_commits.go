package fault

import "time"

func (p Position) String() string { return p.Group + " on " + p.Partition.String() }

// checkCommits treats each Position as a register. It cannot simply demand rising
// offsets: a commit that timed out may arrive after a later one, also in Kafka.
func checkCommits(v *verdict, commits []Commit, lookups []Lookup) {
	type attempt struct {
		Position
		token string
	}
	sent := map[attempt]Commit{}
	// settled is the first moment at which a commit was known to have happened.
	settled := map[attempt]time.Duration{}
	for _, c := range commits {
		sent[attempt{c.Position, c.Token}] = c
		if c.Outcome == Acknowledged {
			settled[attempt{c.Position, c.Token}] = c.End
		}
	}
	for _, l := range lookups {
		found := attempt{l.Position, l.Token}
		switch c, known := sent[found]; {
		case l.Offset < 0:
		case !known || c.Offset != l.Offset:
			v.add(Changed, l.Position, "node %d gave offset %d with metadata %q, which nobody committed", l.Node, l.Offset, l.Token)
		case c.Outcome == Refused:
			v.add(Unrefused, l.Position, "node %d gave offset %d of commit %s, which was refused at %v", l.Node, l.Offset, l.Token, c.End)
		default:
			if at, ok := settled[found]; !ok || l.End < at {
				settled[found] = l.End
			}
		}
	}

	// A settled commit has overwritten all that were settled before it was sent.
	facts := map[Position][]fact{}
	for a, at := range settled {
		facts[a.Position] = append(facts[a.Position], fact{at, int64(sent[a].Begin), a.token})
	}
	floors := map[Position]floor{}
	for position := range facts {
		floors[position] = newFloor(facts[position])
	}
	for _, l := range lookups {
		at, ok := settled[attempt{l.Position, l.Token}]
		if l.Offset < 0 {
			at, ok = -1, true
		}
		if later, stale := floors[l.Position].above(int64(at), l.Begin); ok && stale {
			v.add(Regressed, l.Position, "node %d, asked at %v, gave offset %d (%s), but offset %d (%s) had replaced it by %v",
				l.Node, l.Begin, l.Offset, l.Token, sent[attempt{l.Position, later.source}].Offset, later.source, later.since)
		}
	}
}
