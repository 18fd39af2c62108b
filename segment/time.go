package segment

import "splav/protocol"

// Match is a record found by its time.
type Match struct {
	Offset      int64
	Timestamp   int64
	LeaderEpoch int32
}

// FindTime returns the first record, from offset on, whose timestamp is at least the one given.
func (s *Segment) FindTime(timestamp, offset int64) (match Match, found bool, err error) {
	if s.Info().MaxTimestamp < timestamp {
		return Match{}, false, nil
	}
	x, err := s.indexFrom(offset)
	if err != nil {
		return Match{}, false, err
	}
	first := max(x.chunkOfOffset(offset), x.last(func(m mark) bool { return m.maxTimestamp < timestamp }))
	err = s.scanChunks(x, first, offset, func(batch protocol.Batch) error {
		if batch.MaxTimestamp() < timestamp {
			return nil
		}
		return batch.Records(func(record protocol.Record) error {
			if record.Offset < offset || record.Timestamp < timestamp {
				return nil
			}
			match, found = Match{record.Offset, record.Timestamp, batch.LeaderEpoch()}, true
			return errStop
		})
	})
	return match, found, unlessStopped(err)
}

// FindMaxTime returns the first record, from offset on, with the largest timestamp.
func (s *Segment) FindMaxTime(offset int64) (match Match, found bool, err error) {
	if match, found, err = s.FindTime(s.Info().MaxTimestamp, offset); found || err != nil {
		return match, found, err
	}
	// The record with the segment's largest timestamp is before offset, or was compacted away.
	err = s.Scan(offset, func(batch protocol.Batch) error {
		if found && batch.MaxTimestamp() <= match.Timestamp {
			return nil
		}
		return batch.Records(func(record protocol.Record) error {
			if record.Offset >= offset && (!found || record.Timestamp > match.Timestamp) {
				match, found = Match{record.Offset, record.Timestamp, batch.LeaderEpoch()}, true
			}
			return nil
		})
	})
	return match, found, err
}
