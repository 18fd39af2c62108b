// Package backup takes a consistent copy of a running cluster, and brings it back
// into a new one.
//
// A backup is one stream, big-endian:
//
//	"splavbak" | version: 4 | frame...
//	frame:  length: 4 | checksum: 4 | backuppb.Frame
//
// A checksum is the CRC-32C of all frames' lengths and bodies so far, so it also
// shows a frame that is missing or out of order. The last frame says that it is the last.
package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"google.golang.org/protobuf/proto"

	"splav/backup/backuppb"
	"splav/disk"
	"splav/replication"
)

const (
	magic         = "splavbak"
	formatVersion = 1

	// maxFrameBytes holds the largest record batch, or the largest catalog that one change can restore.
	maxFrameBytes = replication.MaxCommandBytes + 32<<20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errTruncated = fmt.Errorf("%w: the backup is cut short", disk.ErrDamaged)
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: the backup %s", disk.ErrDamaged, fmt.Sprintf(format, args...))
}

type frameWriter struct {
	to       io.Writer
	began    bool
	checksum uint32
	buffer   []byte
}

func (w *frameWriter) write(frame *backuppb.Frame) (err error) {
	b := w.buffer[:0]
	if !w.began {
		b, w.began = binary.BigEndian.AppendUint32(append(b, magic...), formatVersion), true
	}
	start, length := len(b), proto.Size(frame)
	if length > maxFrameBytes {
		return fmt.Errorf("a part of the backup has %d bytes, and the limit is %d", length, maxFrameBytes)
	}
	b = binary.BigEndian.AppendUint64(b, uint64(length)<<32)
	if b, err = (proto.MarshalOptions{}).MarshalAppend(b, frame); err != nil {
		return err
	}
	w.checksum = chain(w.checksum, b[start:start+4], b[start+8:])
	binary.BigEndian.PutUint32(b[start+4:], w.checksum)
	w.buffer = b
	_, err = w.to.Write(b)
	return err
}

func chain(checksum uint32, length, body []byte) uint32 {
	return crc32.Update(crc32.Update(checksum, castagnoli, length), castagnoli, body)
}

type frameReader struct {
	from     io.Reader
	checksum uint32
	bytes    int64
	buffer   bytes.Buffer
}

// take grows its buffer only as bytes arrive, whatever a damaged length promises.
func (r *frameReader) take(length int64) ([]byte, error) {
	r.buffer.Reset()
	n, err := io.CopyN(&r.buffer, r.from, length)
	if r.bytes += n; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errTruncated
	}
	return r.buffer.Bytes(), err
}

func (r *frameReader) open() error {
	start, err := r.take(int64(len(magic)) + 4)
	if err != nil {
		return err
	}
	if string(start[:len(magic)]) != magic {
		return fmt.Errorf("%w: this is not a splav backup", disk.ErrDamaged)
	}
	if version := binary.BigEndian.Uint32(start[len(magic):]); version != formatVersion {
		return fmt.Errorf("%w: the backup has version %d, and this release of splav reads %d", disk.ErrVersion, version, formatVersion)
	}
	return nil
}

func (r *frameReader) read() (*backuppb.Frame, error) {
	at := r.bytes
	taken, err := r.take(8)
	if err != nil {
		return nil, err
	}
	head := [8]byte(taken)
	length := binary.BigEndian.Uint32(head[:])
	if length > maxFrameBytes {
		return nil, damaged("has a frame of %d bytes at byte %d", length, at)
	}
	body, err := r.take(int64(length))
	if err != nil {
		return nil, err
	}
	frame := new(backuppb.Frame)
	if r.checksum = chain(r.checksum, head[:4], body); r.checksum != binary.BigEndian.Uint32(head[4:]) || proto.Unmarshal(body, frame) != nil {
		return nil, damaged("fails its checksum in the frame at byte %d", at)
	}
	return frame, nil
}
