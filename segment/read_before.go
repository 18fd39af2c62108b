package segment

import "errors"

// ReadBefore is Read without the batches from the boundary limit on. The range
// holds no offset from end on.
func (s *Segment) ReadBefore(offset, limit, maxBytes int64, atLeastOne bool) (r *Range, end int64, err error) {
	if r, err = s.Read(offset, maxBytes, atLeastOne); err != nil {
		return nil, 0, err
	}
	end = s.Info().End
	if r.short {
		end, err = s.offsetAfter(offset, r.position+r.bytes)
	}
	if err == nil && end > limit {
		end, err = limit, r.cutAt(limit)
	}
	if err != nil {
		return nil, 0, errors.Join(err, r.Close())
	}
	return r, end, nil
}

// offsetAfter returns, from the index alone, an offset that no batch before position reaches.
func (s *Segment) offsetAfter(from, position int64) (int64, error) {
	x, err := s.indexFrom(from)
	if err != nil {
		return 0, err
	}
	return x.at(x.chunkOfPosition(position) + 1).offset, nil
}

func (r *Range) cutAt(offset int64) error {
	position, _, ok := r.segment.locateTail(offset, MaxBytes)
	if !ok {
		x, err := r.segment.indexFrom(offset)
		if err != nil {
			return err
		}
		first, err := r.segment.findBatch(x, offset)
		if errors.Is(err, ErrNoBatch) {
			return nil
		}
		if err != nil {
			return err
		}
		position = first.from.position
	}
	if position <= r.position+r.bytes {
		r.bytes, r.short = max(position-r.position, 0), false
	}
	return nil
}
