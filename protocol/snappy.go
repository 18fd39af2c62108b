package protocol

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kbin"

	"splav/buffer"
)

const (
	xerialMagic       = "\x82SNAPPY\x00"
	xerialHeaderBytes = len(xerialMagic) + 8 // two version numbers follow the magic

	// maxSnappyRatio is above the format's best case, 64 bytes from a copy of 3.
	maxSnappyRatio = 22
)

// snappyReader streams both forms that clients send: one raw block, or the
// xerial framing of a header and then blocks, each after its int32 length.
// The xerial package can only decode everything at once, without a cheap limit.
type snappyReader struct {
	input  []byte
	framed bool
	limit  int
	block  *buffer.Buffer
	unread []byte
}

func (r *snappyReader) reset(input []byte, limit int) {
	r.releaseBlock()
	*r = snappyReader{input: input, limit: limit}
	if len(input) >= xerialHeaderBytes && bytes.HasPrefix(input, []byte(xerialMagic)) {
		r.input, r.framed = input[xerialHeaderBytes:], true
	}
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if len(r.input) == 0 {
			return 0, io.EOF
		}
		if err := r.decodeBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) decodeBlock() error {
	block, rest := r.input, kbin.Reader{}
	if r.framed {
		rest.Src = r.input
		block = rest.Bytes() // nil, which is corrupt, if the length lies
	}
	r.input = rest.Src
	length, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return err
	case length > maxSnappyRatio*len(block):
		return snappy.ErrCorrupt
	case length > r.limit:
		return errExpandsTooFar
	}
	r.releaseBlock()
	r.block = buffer.Get(length)
	r.unread, err = snappy.Decode(r.block.Bytes, block)
	return err
}

func (r *snappyReader) releaseBlock() {
	if r.block != nil {
		r.block.Release()
		r.block = nil
	}
}
