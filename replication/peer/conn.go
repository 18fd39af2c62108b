// Package peer carries requests between nodes.
//
// A connection carries one request at a time, on the caller's goroutine, so a
// request costs no hand-off and never waits behind another: a vote does not
// queue after a megabyte of records, nor one shard after another. Both ends
// first send a Hello. Every message is
//
//	crc u32 | header length u32 | payload length u32 | protobuf header | payload
//
// with little-endian integers and a CRC-32C of all that follows it.
package peer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"time"

	"google.golang.org/protobuf/proto"

	"splav/buffer"
)

const (
	// MaxMessageBytes bounds a header and its payload together.
	MaxMessageBytes = 256 << 20

	prefixBytes   = 12
	maxHelloBytes = 64 << 10
	helloTimeout  = 5 * time.Second
	// Payloads up to this size are cheaper to copy than to gather, and fit one read.
	smallBytes = 16 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type conn struct {
	net.Conn
	reader  *bufio.Reader
	scratch []byte
}

func newConn(c net.Conn) *conn {
	return &conn{Conn: c, reader: bufio.NewReaderSize(c, smallBytes), scratch: make([]byte, prefixBytes, 256)}
}

func (c *conn) send(header proto.Message, payload [][]byte) error {
	head, err := proto.MarshalOptions{}.MarshalAppend(c.scratch[:prefixBytes], header)
	if err != nil {
		return err
	}
	payloadBytes := 0
	for _, part := range payload {
		payloadBytes += len(part)
	}
	if total := len(head) - prefixBytes + payloadBytes; total > MaxMessageBytes {
		return fmt.Errorf("a peer message of %d bytes is over the limit of %d", total, MaxMessageBytes)
	}
	binary.LittleEndian.PutUint32(head[4:], uint32(len(head)-prefixBytes))
	binary.LittleEndian.PutUint32(head[8:], uint32(payloadBytes))
	if payloadBytes <= smallBytes {
		for _, part := range payload {
			head = append(head, part...)
		}
		payload = nil
	}
	sum := crc32.Checksum(head[4:], castagnoli)
	for _, part := range payload {
		sum = crc32.Update(sum, castagnoli, part)
	}
	binary.LittleEndian.PutUint32(head, sum)
	if cap(head) <= 2*smallBytes {
		c.scratch = head
	}
	if payload == nil {
		_, err = c.Write(head)
		return err
	}
	parts := append(net.Buffers{head}, payload...)
	_, err = parts.WriteTo(c.Conn)
	return err
}

// receive fills header, and returns the payload inside memory, which the caller releases.
func (c *conn) receive(header proto.Message, maxBytes int64) (payload []byte, memory *buffer.Buffer, err error) {
	prefix := c.scratch[:prefixBytes]
	if _, err := io.ReadFull(c.reader, prefix); err != nil {
		return nil, nil, err
	}
	headerBytes := int64(binary.LittleEndian.Uint32(prefix[4:]))
	total := headerBytes + int64(binary.LittleEndian.Uint32(prefix[8:]))
	if total > maxBytes {
		return nil, nil, fmt.Errorf("not a splav peer: it announces a message of %d bytes", total)
	}
	memory = buffer.Get(int(total))
	_, err = io.ReadFull(c.reader, memory.Bytes)
	if err == nil && crc32.Update(crc32.Checksum(prefix[4:], castagnoli), castagnoli, memory.Bytes) != binary.LittleEndian.Uint32(prefix) {
		err = errors.New("a peer message fails its checksum")
	}
	if err == nil {
		err = proto.Unmarshal(memory.Bytes[:headerBytes], header)
	}
	if err != nil {
		memory.Release()
		return nil, nil, err
	}
	return memory.Bytes[headerBytes:], memory, nil
}

func (c *conn) receiveHeader(header proto.Message, maxBytes int64) error {
	_, memory, err := c.receive(header, maxBytes)
	if err == nil {
		memory.Release()
	}
	return err
}
