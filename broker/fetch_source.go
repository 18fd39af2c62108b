package broker

import (
	"splav/cluster"
	"splav/partition"
	"splav/protocol"
)

// fetchedTopic is a topic as the client calls it: by name or by id, never both.
type fetchedTopic struct {
	name string
	id   [16]byte
}

type sourceKey struct {
	topic fetchedTopic
	index int32
}

// source is one partition of a poll.
type source struct {
	key sourceKey
	// turn orders the sources of a poll. The lowest is first to fill a reply.
	turn uint64
	// Whether it is among the poll's pending sources, and its news.
	pending, listed bool

	// What the client last asked for, and was last told.
	offset                int64
	maxBytes, leaderEpoch int32
	told                  partition.Offsets

	// partition is nil until it is found, and again after an error.
	topic     *cluster.Topic
	partition *partition.Partition

	// What was last read.
	records protocol.Records
	aborted []partition.Aborted
	offsets partition.Offsets
	err     error
}

// toldNothing differs from the offsets of any partition.
var toldNothing = partition.Offsets{End: -1}

func (s *source) read(committed bool, maxBytes int, atLeastOne bool) {
	s.discard()
	if s.err = s.partition.CheckEpoch(s.leaderEpoch); s.err != nil {
		return
	}
	if s.offsets, s.err = s.partition.Offsets(); s.err != nil {
		return
	}
	inRange := s.offsets.Start <= s.offset && s.offset <= s.offsets.End
	noRoom := maxBytes < protocol.BatchHeaderBytes && !atLeastOne
	switch {
	case inRange && (noRoom || !s.behind(committed)):
	case committed:
		s.records, s.aborted, s.offsets, s.err = s.partition.ReadCommitted(s.offset, max(maxBytes, 0), atLeastOne)
	default:
		s.records, s.offsets, s.err = s.partition.Read(s.offset, max(maxBytes, 0), atLeastOne)
	}
}

func (s *source) discard() {
	if s.records != nil {
		s.records.Close()
	}
	s.records, s.aborted = nil, nil
}

// behind reports that there are records which the client may read.
func (s *source) behind(committed bool) bool {
	if committed {
		return s.offset < s.offsets.Stable
	}
	return s.offset < s.offsets.End
}

// hasBacklog reports records that this reply cannot carry, and that waiting would only delay.
func (s *source) hasBacklog(committed bool) bool {
	if s.records == nil {
		return s.behind(committed)
	}
	return s.records.Short()
}

// hasNews reports whether a reply must list the source.
func (s *source) hasNews() bool { return s.records != nil || s.err != nil || s.offsets != s.told }
