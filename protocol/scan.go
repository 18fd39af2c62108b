package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"splav/buffer"
)

// MaxExpandedBytes is the most that one compressed batch may expand to.
const MaxExpandedBytes = 128 << 20

// windowBytes is how much of a compressed batch is expanded at a time, unless a record is larger.
const windowBytes = 128 << 10

var errExpandsTooFar = fmt.Errorf("%w: compressed records expand past the limit (%d MiB for a batch)",
	kerr.MessageTooLarge, MaxExpandedBytes>>20)

// scanner walks the records of one batch, without allocating for any of them.
type scanner struct {
	record Record
	unread []byte

	source   io.Reader // nil once unread holds all that is left
	window   *buffer.Buffer
	expanded int
	limit    int
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// scan visits each record, with its encoding less the length. It returns how
// many bytes it decompressed, and fails once they exceed limit.
func (b Batch) scan(limit int, visit func(record *Record, body []byte) error) (expanded int, err error) {
	s := scanners.Get().(*scanner)
	defer s.release()
	s.unread, s.limit = b[BatchHeaderBytes:], limit
	if b.Codec() != Uncompressed && len(s.unread) > 0 {
		source, err := b.Codec().open(s.unread, limit)
		if err != nil {
			return 0, err
		}
		defer source.release()
		s.unread, s.source, s.window = nil, source, buffer.Get(windowBytes)
	}
	err = s.walk(b, visit)
	return s.expanded, err
}

func (s *scanner) walk(b Batch, visit func(*Record, []byte) error) error {
	for range b.RecordCount() {
		body, err := s.next()
		if err != nil {
			return err
		}
		if err := b.decodeRecord(&s.record, body); err != nil {
			return err
		}
		if err := visit(&s.record, body); err != nil {
			return err
		}
	}
	if err := s.fill(1); err != nil {
		return err
	}
	if len(s.unread) > 0 || b.RecordCount() < 0 {
		return fmt.Errorf("%w: the batch holds more than the %d records it declares", kerr.InvalidRecord, b.RecordCount())
	}
	return nil
}

func (s *scanner) next() ([]byte, error) {
	if err := s.fill(binary.MaxVarintLen32); err != nil {
		return nil, err
	}
	length, width := kbin.Varint(s.unread)
	if width <= 0 || length < 0 {
		return nil, fmt.Errorf("%w: the batch holds fewer records than it declares, or one has no valid length", kerr.InvalidRecord)
	}
	end := width + int(length)
	if err := s.fill(end); err != nil {
		return nil, err
	}
	if len(s.unread) < end {
		return nil, fmt.Errorf("%w: a record of %d bytes runs past the end of its batch", kerr.InvalidRecord, length)
	}
	body := s.unread[width:end]
	s.unread = s.unread[end:]
	return body, nil
}

// fill makes the next want bytes contiguous in unread, or all that are left.
func (s *scanner) fill(want int) error {
	if s.source == nil || len(s.unread) >= want {
		return nil
	}
	return s.expand(want)
}

func (s *scanner) expand(want int) error {
	if want > MaxExpandedBytes {
		return errExpandsTooFar
	}
	filled := copy(s.window.Bytes, s.unread)
	for filled < want && s.source != nil {
		// The window grows with the bytes that arrive, not with what a length claims.
		if filled == len(s.window.Bytes) {
			larger := buffer.Get(min(4*filled, want))
			copy(larger.Bytes, s.window.Bytes)
			s.window.Release()
			s.window = larger
		}
		n, err := s.source.Read(s.window.Bytes[filled:])
		filled, s.expanded = filled+n, s.expanded+n
		switch {
		case s.expanded > s.limit || errors.Is(err, errExpandsTooFar):
			return errExpandsTooFar
		case errors.Is(err, io.EOF):
			s.source = nil
		case err != nil:
			return undecodable(err)
		}
	}
	s.unread = s.window.Bytes[:filled]
	return nil
}

func (s *scanner) release() {
	if s.window != nil {
		s.window.Release()
	}
	*s = scanner{}
	scanners.Put(s)
}

func undecodable(cause error) error {
	return fmt.Errorf("%w: the records cannot be decompressed: %w", kerr.InvalidRecord, cause)
}
