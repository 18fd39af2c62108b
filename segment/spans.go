package segment

import (
	"slices"
	"sort"
)

// point is a batch boundary.
type point struct{ position, offset int64 }

type span struct{ from, to point }

// spans is a set of byte ranges: sorted, and apart from each other.
type spans []span

// touching returns the bounds of the members that overlap or adjoin other.
func (s spans) touching(other span) (first, limit int) {
	first = sort.Search(len(s), func(i int) bool { return s[i].to.position >= other.from.position })
	limit = sort.Search(len(s), func(i int) bool { return s[i].from.position > other.to.position })
	return first, limit
}

func (s spans) with(added span) spans {
	first, limit := s.touching(added)
	if first < limit && s[first].from.position < added.from.position {
		added.from = s[first].from
	}
	if first < limit && s[limit-1].to.position > added.to.position {
		added.to = s[limit-1].to
	}
	return slices.Replace(s, first, limit, added)
}

func (s spans) without(removed span) spans {
	first, limit := s.touching(removed)
	var rest spans
	if first < limit && s[first].from.position < removed.from.position {
		rest = append(rest, span{s[first].from, removed.from})
	}
	if first < limit && s[limit-1].to.position > removed.to.position {
		rest = append(rest, span{removed.to, s[limit-1].to})
	}
	return slices.Replace(s, first, limit, rest...)
}

// firstAfter returns the first member that has a byte at or after position.
func (s spans) firstAfter(position int64) (span, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].to.position > position })
	if i == len(s) {
		return span{}, false
	}
	return s[i], true
}

func (s spans) contain(from, to int64) bool {
	member, ok := s.firstAfter(from)
	return ok && member.from.position <= from && to <= member.to.position
}
