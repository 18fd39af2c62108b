package coordinator

import (
	"container/heap"
	"time"
)

// Schedule orders keys by deadline. The zero value is empty and ready.
type Schedule[K comparable] struct {
	byKey map[K]*appointment[K]
	queue appointments[K]
}

// Set gives key its one deadline. The zero time removes it.
func (s *Schedule[K]) Set(key K, at time.Time) {
	entry, known := s.byKey[key]
	switch {
	case known && at.IsZero():
		heap.Remove(&s.queue, entry.index)
		delete(s.byKey, key)
	case known:
		entry.at = at
		heap.Fix(&s.queue, entry.index)
	case !at.IsZero():
		if s.byKey == nil {
			s.byKey = map[K]*appointment[K]{}
		}
		entry = &appointment[K]{key: key, at: at}
		s.byKey[key] = entry
		heap.Push(&s.queue, entry)
	}
}

// Remove forgets key's deadline.
func (s *Schedule[K]) Remove(key K) { s.Set(key, time.Time{}) }

// Next is the earliest deadline, or zero if there is none.
func (s *Schedule[K]) Next() time.Time {
	if len(s.queue) == 0 {
		return time.Time{}
	}
	return s.queue[0].at
}

// PopDue removes and returns the earliest key that is due.
func (s *Schedule[K]) PopDue(now time.Time) (key K, ok bool) {
	if !Due(s.Next(), now) {
		return key, false
	}
	key = s.queue[0].key
	s.Remove(key)
	return key, true
}

// Due tells whether a deadline has come. The zero deadline never does.
func Due(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// Earlier returns the deadline that comes first, zero standing for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

type appointment[K comparable] struct {
	key   K
	at    time.Time
	index int
}

// appointments implements heap.Interface.
type appointments[K comparable] []*appointment[K]

func (a appointments[K]) Len() int           { return len(a) }
func (a appointments[K]) Less(i, j int) bool { return a[i].at.Before(a[j].at) }

func (a appointments[K]) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].index, a[j].index = i, j
}

func (a *appointments[K]) Push(x any) {
	entry := x.(*appointment[K])
	entry.index = len(*a)
	*a = append(*a, entry)
}

func (a *appointments[K]) Pop() any {
	last := len(*a) - 1
	entry := (*a)[last]
	(*a)[last] = nil
	*a = (*a)[:last]
	return entry
}
