package protocol

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// Exchange serves one request, as if it had come through the listener from a
// client at host who had logged in as principal. Both frames begin with their size.
func (s *Server) Exchange(ctx context.Context, listener Listener, principal, host string, request []byte, maxReplyBytes int) ([]byte, error) {
	if !s.enter() {
		return nil, net.ErrClosed
	}
	near, far := net.Pipe()
	c := newConnection(s, &listener, far, host)
	c.client.Principal = principal
	go func() {
		defer s.running.Done()
		c.serve()
	}()
	defer c.cutOff()
	defer context.AfterFunc(ctx, c.cutOff)()
	if _, err := near.Write(request); err != nil {
		return nil, err
	}
	return ReadFrame(near, maxReplyBytes)
}

// ReadFrame returns a request or a reply, with its size field.
func ReadFrame(r io.Reader, maxBytes int) ([]byte, error) {
	var field [sizeBytes]byte
	if _, err := io.ReadFull(r, field[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(field[:]))
	if size > int64(maxBytes) {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxBytes)
	}
	frame := make([]byte, sizeBytes+size)
	_, err := io.ReadFull(r, frame[copy(frame, field[:]):])
	return frame, err
}
