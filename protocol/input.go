package protocol

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/buffer"
)

const (
	// residentBytes is the only buffer an idle connection keeps. Requests that
	// fit are decoded in it, and never wait for the budget.
	residentBytes = 2048

	// frameTimeout is how long a request may take to arrive once it has begun,
	// not counting its waits for memory.
	frameTimeout = time.Minute
	// While others wait for memory, it must fill one stallShare of what it holds
	// in every stallTimeout.
	stallTimeout = 2 * time.Second
	stallShare   = 16

	// A frame gets memory in proportion to what has arrived of it: this many
	// times as much. Announcing a size therefore claims nothing.
	frameGrowth = 8
	// maxCreditBytes caps the head start of a connection that has sent large
	// frames before, which spares a steady producer the copying.
	maxCreditBytes = 4 << 20

	sizeBytes   = 4
	prefixBytes = sizeBytes + 8 // the size, API key, version and correlation id
)

// errBadRequest marks what a client did wrong, as opposed to its going away.
var errBadRequest = errors.New("bad request")

// prefix is the part of a request that is the same in every version.
type prefix struct {
	// size counts what follows the prefix.
	size          int
	key           kmsg.Key
	version       int16
	correlationID int32
	// arrived is set only if requests are observed.
	arrived time.Time
}

// input cuts a connection's bytes into frames, one at a time.
type input struct {
	reader   *bufio.Reader
	deadline deadline
	budget   *budget

	loan     loan
	credit   int
	borrowed *buffer.Buffer
}

func newInput(socket net.Conn, budget *budget) input {
	return input{reader: bufio.NewReaderSize(socket, residentBytes), deadline: deadline{set: socket.SetReadDeadline}, budget: budget}
}

// await returns once the next request has begun.
func (in *input) await(idle time.Duration) error {
	if in.reader.Buffered() > 0 {
		return nil
	}
	in.deadline.after(idle)
	_, err := in.reader.Peek(1)
	return err
}

// readPrefix refuses an impossible size without waiting for what follows it.
func (in *input) readPrefix(maxFrameBytes int) (prefix, error) {
	bytes, err := in.peek(sizeBytes)
	if err != nil {
		return prefix{}, err
	}
	size := int(int32(binary.BigEndian.Uint32(bytes)))
	if size < prefixBytes-sizeBytes {
		return prefix{}, fmt.Errorf("%w: a frame of %d bytes", errBadRequest, size)
	}
	if size-(prefixBytes-sizeBytes) > maxFrameBytes {
		return prefix{}, fmt.Errorf("%w: a frame of %d bytes, and the limit is %d; clients must speak Kafka's protocol, and TLS only on a listener that has it", errBadRequest, size, maxFrameBytes)
	}
	if bytes, err = in.peek(prefixBytes); err != nil {
		return prefix{}, err
	}
	p := prefix{
		size:          size - (prefixBytes - sizeBytes),
		key:           kmsg.Key(binary.BigEndian.Uint16(bytes[4:])),
		version:       int16(binary.BigEndian.Uint16(bytes[6:])),
		correlationID: int32(binary.BigEndian.Uint32(bytes[8:])),
	}
	_, err = in.reader.Discard(prefixBytes)
	return p, err
}

// readFrame returns the next size bytes, valid until release or the next read.
// The budget is charged weight times their size.
func (in *input) readFrame(ctx context.Context, size, weight int) ([]byte, error) {
	start, err := in.peek(min(size, residentBytes))
	if err != nil {
		return nil, err
	}
	if size <= residentBytes {
		_, err := in.reader.Discard(size)
		return start, err
	}
	whole, patience := int64(max(size*weight, buffer.Capacity(size))), frameTimeout
	for filled := 0; filled < size; filled = len(in.borrowed.Bytes) {
		length := min(size, max(in.credit, frameGrowth*max(filled, residentBytes)))
		if err := in.budget.borrow(ctx, &in.loan, int64(buffer.Capacity(length)), whole); err != nil {
			return nil, err
		}
		in.grow(length)
		began := time.Now()
		if err := in.fill(ctx, in.borrowed.Bytes[filled:], began.Add(patience)); err != nil {
			return nil, err
		}
		patience -= time.Since(began)
	}
	in.credit = min(max(in.credit, 2*size), maxCreditBytes)
	return in.borrowed.Bytes, in.budget.borrow(ctx, &in.loan, whole, whole)
}

func (in *input) borrowMore(ctx context.Context, bytes int64) error {
	whole := in.loan.held + bytes
	return in.budget.borrow(ctx, &in.loan, whole, whole)
}

func (in *input) grow(length int) {
	larger := buffer.Get(length)
	if in.borrowed != nil {
		copy(larger.Bytes, in.borrowed.Bytes)
		in.borrowed.Release()
	}
	in.borrowed = larger
}

func (in *input) fill(ctx context.Context, bytes []byte, giveUp time.Time) error {
	for len(bytes) > 0 {
		if time.Until(giveUp) <= 0 {
			return fmt.Errorf("%w: it did not arrive within %v", errBadRequest, frameTimeout)
		}
		in.deadline.after(stallTimeout)
		n, err := io.ReadAtLeast(in.reader, bytes, min(len(bytes), int(in.loan.held/stallShare)))
		bytes = bytes[n:]
		switch {
		case err == nil:
		case !errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil:
			return err
		case in.budget.contended():
			return fmt.Errorf("%w: it stalled for %v, holding memory that others wait for", errBadRequest, stallTimeout)
		}
	}
	return nil
}

func (in *input) peek(length int) ([]byte, error) {
	if in.reader.Buffered() < length {
		in.deadline.after(frameTimeout)
	}
	return in.reader.Peek(length)
}

// release gives back the memory of the last frame.
func (in *input) release() {
	if in.borrowed != nil {
		in.borrowed.Release()
		in.borrowed = nil
	}
	in.budget.repay(&in.loan)
}
