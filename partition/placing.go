package partition

import (
	"splav/log"
	"splav/replication"
)

var _ replication.Placer = (*machine)(nil)

// MinPlacedBytes is where writing a batch once saves more than its own sync costs.
func (m *machine) MinPlacedBytes() int { return m.shard.store.settings.Load().WriteOnceBytes }

// Place guesses that every batch will be accepted. A wrong guess costs a second write
// and a new segment, and nothing else. Only the leader's copy is worth caching.
func (m *machine) Place(arriving []replication.Entry, unapplied func() ([]replication.Entry, bool), leads bool) (placed []replication.Placement) {
	least, partitions := m.MinPlacedBytes(), m.table.Load().byID
	expected := map[ID][]log.Expected{}
	eachBatch(arriving, func(t *target, _ int) {
		if len(t.batch) >= least && partitions[t.id] != nil {
			expected[t.id] = nil
		}
	})
	if len(expected) == 0 {
		return nil
	}
	earlier, atHand := unapplied()
	if !atHand {
		return nil
	}
	expect := func(t *target) bool {
		batches, concerned := expected[t.id]
		if concerned {
			expected[t.id] = append(batches, log.Expected{Origin: t.origin, Bytes: len(t.batch)})
		}
		return concerned
	}
	eachBatch(earlier, func(t *target, _ int) { expect(t) })
	eachBatch(arriving, func(t *target, at int) {
		if !expect(t) || len(t.batch) < least {
			return
		}
		if r := partitions[t.id].log.Reserve(expected[t.id]); r != nil {
			p := replication.Placement{Index: t.origin.Index}
			p.At, p.Length, p.File, p.Offset = at+r.From, r.To-r.From, r.Segment, r.Position+int64(r.From)
			p.Cached, p.Written = leads, &r.Written
			placed = append(placed, p)
		}
	})
	return placed
}

// eachBatch visits the appends of entries, each with its place in the Raft entry.
func eachBatch(entries []replication.Entry, visit func(t *target, at int)) {
	var c command
	for _, entry := range entries {
		if c.decode(entry.Command) != nil {
			continue // applying it will fail
		}
		at := entry.At + len(entry.Command)
		for i := range c.appends {
			at -= len(c.appends[i].batch)
		}
		for i := range c.appends {
			t := &c.appends[i]
			t.origin = originOf(entry, i)
			visit(t, at)
			at += len(t.batch)
		}
	}
}

func originOf(entry replication.Entry, batch int) log.Origin {
	return log.Origin{Index: entry.Index, Term: entry.Term, Command: entry.At, Batch: batch}
}
