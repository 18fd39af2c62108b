package partition

import (
	"splav/log"
	"splav/protocol"
)

const scanBytes = 1 << 20

// Offsets bounds what can be read. The log holds only committed records, so End
// is also the high watermark.
type Offsets struct {
	Start, End int64
	// Stable is the last stable offset: every transaction before it has ended.
	Stable int64
}

// Position is a record found by its time. All fields are -1 if there is none.
type Position struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

var noPosition = Position{Offset: -1, Timestamp: protocol.NoTimestamp, LeaderEpoch: NoEpoch}

// Offsets may lag on a leader that was deposed and does not know. Call Barrier
// first where that matters.
func (p *Partition) Offsets() (Offsets, error) {
	if _, err := p.serving(); err != nil {
		return Offsets{}, err
	}
	return p.offsets(), nil
}

func (p *Partition) offsets() Offsets {
	start := p.log.Start()
	stable := max(p.stable.Load(), start)
	return Offsets{Start: start, Stable: stable, End: p.log.End()}
}

// Read returns whole batches of at most maxBytes, from the one that holds offset;
// with atLeastOne, that one whatever its size. The records are nil if there are
// none. Before telling a client OFFSET_OUT_OF_RANGE, call Barrier and read again.
func (p *Partition) Read(offset int64, maxBytes int, atLeastOne bool) (protocol.Records, Offsets, error) {
	if _, err := p.serving(); err != nil {
		return nil, Offsets{}, err
	}
	records, err := p.log.Read(offset, maxBytes, atLeastOne)
	if err == nil && records.Len() == 0 {
		records, err = nil, records.Close()
	}
	return records, p.offsets(), p.readError(err)
}

// Scan visits the batches from offset, or from the start if that is later, to at
// least the present end.
func (p *Partition) Scan(offset int64, visit func(protocol.Batch) error) error {
	bounds, err := p.Offsets()
	if err != nil {
		return err
	}
	for offset = max(offset, bounds.Start); offset < bounds.End; {
		batches, err := p.log.ReadBytes(offset, scanBytes)
		if err != nil || len(batches) == 0 {
			return p.readError(err)
		}
		for len(batches) > 0 {
			var batch protocol.Batch
			if batch, batches, err = protocol.NextBatch(batches); err != nil {
				return p.readError(err)
			}
			if err := visit(batch); err != nil {
				return err
			}
			offset = batch.LastOffset() + 1
		}
	}
	return nil
}

// OffsetForTime finds the first record stamped at or after a Unix millisecond.
func (p *Partition) OffsetForTime(timestamp int64) (Position, error) {
	if _, err := p.serving(); err != nil {
		return noPosition, err
	}
	return p.position(p.log.OffsetForTime(timestamp))
}

// OffsetOfMaxTime finds the first record with the largest timestamp.
func (p *Partition) OffsetOfMaxTime() (Position, error) {
	if _, err := p.serving(); err != nil {
		return noPosition, err
	}
	return p.position(p.log.OffsetOfMaxTime())
}

func (p *Partition) position(match log.Match, found bool, err error) (Position, error) {
	if err != nil || !found {
		return noPosition, p.readError(err)
	}
	return Position(match), nil
}

// EpochAt is the leader epoch that wrote offset. At the end it is the current
// one, and NoEpoch if unknown.
func (p *Partition) EpochAt(offset int64) int32 {
	if current, err := p.LeaderEpoch(); err != nil || offset >= p.log.End() {
		return current
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.epochs.at(offset)
}

// EndOfEpoch answers OffsetForLeaderEpoch: the highest known epoch that is not
// above the one asked for, and the offset at which the next began.
func (p *Partition) EndOfEpoch(asked int32) (epoch int32, end int64, err error) {
	current, err := p.LeaderEpoch()
	if err != nil {
		return NoEpoch, -1, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	epoch, end = p.epochs.endOf(asked, current, p.log.End())
	return epoch, end, nil
}
