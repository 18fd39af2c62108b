package assignor

import "cmp"

// The orders of a queue, as the sign that it gives to loads.
const (
	lightestFirst = 1
	heaviestFirst = -1
)

// queue is a heap of members by load. Only the first member's load is ever read
// again, so a change to another's goes unnoticed until the next queue is made.
type queue struct {
	entries []entry
	loads   []int
	sign    int
}

type entry struct{ rank, member int }

func newQueue(members, loads []int, sign int) *queue {
	q := &queue{entries: make([]entry, len(members)), loads: loads, sign: sign}
	for i, m := range members {
		q.entries[i] = entry{sign * loads[m], m}
	}
	for i := len(members)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
	return q
}

func (q *queue) empty() bool { return len(q.entries) == 0 }

func (q *queue) first() int { return q.entries[0].member }

// update follows a change of the first member's load.
func (q *queue) update() {
	q.entries[0].rank = q.sign * q.loads[q.first()]
	q.sink(0)
}

// drop removes the first member.
func (q *queue) drop() {
	last := len(q.entries) - 1
	q.entries[0], q.entries = q.entries[last], q.entries[:last]
	q.sink(0)
}

func (q *queue) sink(at int) {
	for {
		least := at
		for child := 2*at + 1; child <= 2*at+2 && child < len(q.entries); child++ {
			if a, b := q.entries[child], q.entries[least]; cmp.Or(a.rank-b.rank, a.member-b.member) < 0 {
				least = child
			}
		}
		if least == at {
			return
		}
		q.entries[at], q.entries[least] = q.entries[least], q.entries[at]
		at = least
	}
}
