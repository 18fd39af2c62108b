package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/queue/ledger/ledgerpb"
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

// ids remembers the offsets of recent tokens. A negative one is a claim; see ledgerpb.State.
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
		if token := Token(s.entries); s.offsets[token] == int64(binary.BigEndian.Uint64(s.entries[16:])) {
			delete(s.offsets, token)
		}
		s.entries = s.entries[idBytes:]
	}
	if len(s.entries) == 0 {
		*s = ids{}
	}
}

func (l *Ledger) checkID(tag Tag, nowMs int64, window time.Duration) (offset int64, seen bool, err error) {
	l.ids.expire(nowMs, window)
	switch offset, known := l.ids.offsets[tag.Token]; {
	case known && offset >= 0:
		return offset, true, nil
	case known && -offset > int64(tag.Partitions):
		err = fmt.Errorf("%w: the queue has just gained partitions; send the job again", kerr.LeaderNotAvailable)
	case !known && len(l.ids.offsets) >= MaxIDs:
		err = fmt.Errorf("%w: the partition remembers %d ids already; shorten splav.queue.id.window.ms", kerr.PolicyViolation, MaxIDs)
	}
	return -1, false, err
}

// claim keeps ids that have no job here from senders who know of fewer partitions.
// While there is no room for an id, such a sender is refused as well.
func (l *Ledger) claim(claim *ledgerpb.Claim, nowMs int64) error {
	mark := -int64(claim.Partitions)
	if mark >= 0 || slices.ContainsFunc(claim.Tokens, func(token []byte) bool { return len(token) != len(Token{}) }) {
		return ErrUnknownChange
	}
	for _, token := range claim.Tokens {
		if offset, known := l.ids.offsets[Token(token)]; known && offset < 0 && offset > mark || !known && len(l.ids.offsets) < MaxIDs {
			l.ids.add(Token(token), mark, nowMs)
		}
	}
	return nil
}

// JobOf returns the offset of the job with an id, if the partition remembers one.
func (l *Ledger) JobOf(token Token) (offset int64, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	offset, found = l.ids.offsets[token]
	return offset, found && offset >= 0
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
