package segment

import (
	"splav/buffer"
	"splav/protocol"
)

// All the headers of a chunk lie within this many bytes of its start.
const chunkHeadBytes = markIntervalBytes + protocol.BatchHeaderBytes

type depth bool

const (
	headersOnly  depth = false
	wholeBatches depth = true
)

// visitor gets the marks around a batch. At headersOnly, only the header can be used.
type visitor func(before, after mark, batch protocol.Batch) error

// readChunk verifies chunk i, notes what it finds, and visits the batches from
// offset on. It stops with a *Damage at the first of them that is damaged.
func (s *Segment) readChunk(x index, i int, how depth, offset int64, visit visitor) error {
	from, to := x.at(i), x.at(i+1)
	chunk, length := span{from.point(), to.point()}, int(to.position-from.position)
	if length == 0 {
		return nil
	}
	// The headers come first: only once they are right can the length be trusted with memory.
	head := buffer.Get(min(length, chunkHeadBytes))
	defer head.Release()
	bytes, err := s.readUpTo(head.Bytes, chunk.from.position)
	if err != nil {
		return err
	}
	if !leadsTo(bytes, from, to) {
		return s.noteDamage(chunk)
	}
	var bad spans
	if how == wholeBatches {
		if len(bytes) < length {
			whole := buffer.Get(length)
			defer whole.Release()
			have := copy(whole.Bytes, bytes)
			rest, err := s.readUpTo(whole.Bytes[have:], chunk.from.position+int64(have))
			if err != nil {
				return err
			}
			bytes = whole.Bytes[:have+len(rest)]
		}
		bad = badBatches(bytes, from, to)
		s.noteChecked(chunk, bad)
	}
	return eachBatch(bytes, from, to, func(before, after mark, batch protocol.Batch) error {
		if after.offset <= offset {
			return nil
		}
		if bad.contain(int64(before.position), int64(after.position)) {
			return s.noteDamage(span{before.point(), after.point()})
		}
		return visit(before, after, batch)
	})
}

// leadsTo reports whether the headers in bytes are those written between two marks.
func leadsTo(bytes []byte, from, to mark) bool {
	at := from
	for at.position < to.position {
		if len(bytes) < protocol.BatchHeaderBytes || !at.admits(bytes, to) {
			return false
		}
		header := protocol.Batch(bytes)
		at, bytes = at.after(header), bytes[min(header.Size(), len(bytes)):]
	}
	return at.checksum == to.checksum
}

// eachBatch walks a chunk that leadsTo has accepted. The last batch may be cut short.
func eachBatch(bytes []byte, from, to mark, visit visitor) error {
	for at := from; at.position < to.position; {
		size := min(protocol.Batch(bytes).Size(), len(bytes))
		next := at.after(bytes)
		if err := visit(at, next, bytes[:size:size]); err != nil {
			return err
		}
		at, bytes = next, bytes[size:]
	}
	return nil
}

func badBatches(bytes []byte, from, to mark) (bad spans) {
	_ = eachBatch(bytes, from, to, func(before, after mark, batch protocol.Batch) error {
		if len(batch) < batch.Size() || batch.CheckCRC() != nil {
			bad = bad.with(span{before.point(), after.point()})
		}
		return nil
	})
	return bad
}

func visitNothing(_, _ mark, _ protocol.Batch) error { return nil }
