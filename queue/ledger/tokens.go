package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// MaxIDs is how many ids a partition remembers at once.
	MaxIDs  = 1_000_000
	idBytes = 32

	// A partition takes dead letters from at most maxSources, and forgets a silent one only for room.
	maxSources      = 100_000
	sourceSilenceMs = 7 * 24 * 3600 * 1000

	// A serial is a time shifted by serialShift, or more. So one that is restored
	// from a backup is soon ahead of any that a dead-letter topic remembers.
	serialShift = 16
)

// Token stands for a job's id, or for a source of dead letters.
type Token [16]byte

// NewToken digests a name. Names of different kinds never meet.
func NewToken(kind byte, name []byte) Token {
	sum := sha256.Sum256(append([]byte{kind}, name...))
	return Token(sum[:])
}

// ids remembers the offsets of recent tokens.
type ids struct {
	entries []byte // as saved
	offsets map[Token]int64
}

func (s *ids) add(token Token, offset, nowMs int64) {
	if s.offsets == nil {
		s.offsets = map[Token]int64{}
	}
	s.offsets[token] = offset
	s.entries = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(s.entries, token[:]...), uint64(offset)), uint64(nowMs))
}

func (s *ids) expire(nowMs int64, window time.Duration) {
	for len(s.entries) > 0 && nowMs-int64(binary.BigEndian.Uint64(s.entries[24:])) > window.Milliseconds() {
		delete(s.offsets, Token(s.entries))
		s.entries = s.entries[idBytes:]
	}
	if len(s.entries) == 0 {
		*s = ids{}
	}
}

func (l *Ledger) checkID(token Token, nowMs int64, window time.Duration) (offset int64, seen bool, err error) {
	l.ids.expire(nowMs, window)
	if offset, seen = l.ids.offsets[token]; !seen && len(l.ids.offsets) >= MaxIDs {
		err = fmt.Errorf("%w: the partition remembers %d ids already; shorten splav.queue.id.window.ms", kerr.PolicyViolation, MaxIDs)
	}
	return offset, seen, err
}

func (l *Ledger) checkSource(token Token, serial, nowMs int64) (seen bool, err error) {
	last, known := l.sources[token]
	if !known && len(l.sources) >= maxSources {
		maps.DeleteFunc(l.sources, func(_ Token, last int64) bool { return nowMs-last>>serialShift > sourceSilenceMs })
		if len(l.sources) >= maxSources {
			err = fmt.Errorf("%w: the partition takes dead letters from %d groups and partitions already", kerr.PolicyViolation, maxSources)
		}
	}
	return serial <= last, err
}
