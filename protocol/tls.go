package protocol

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"splav/buffer"
)

const (
	tlsRecordBytes = 16 << 10
	// tlsBurstBytes of records leave in one system call. With what TLS adds to
	// them, they fit in tlsGatherBytes, which stays in a core's cache.
	tlsBurstBytes  = 15 * tlsRecordBytes
	tlsGatherBytes = 16 * tlsRecordBytes
)

// TLSConn is a tls.Conn for bulk data: crypto/tls alone makes a system call for
// every 16 KiB. Only one goroutine may write at a time.
type TLSConn struct {
	*tls.Conn
	wire *gatheringConn
}

// NewTLSConn takes tls.Server or tls.Client as its side.
func NewTLSConn(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *TLSConn {
	wire := &gatheringConn{Conn: socket}
	return &TLSConn{Conn: side(wire, config), wire: wire}
}

func (c *TLSConn) Write(p []byte) (written int, err error) {
	if len(p) <= tlsRecordBytes {
		return c.Conn.Write(p)
	}
	if err := c.Handshake(); err != nil { // whose messages must not be held back
		return 0, err
	}
	scratch := buffer.Get(tlsGatherBytes)
	defer scratch.Release()
	for written < len(p) {
		c.wire.gather(scratch.Bytes)
		n, err := c.Conn.Write(p[written:min(written+tlsBurstBytes, len(p))])
		if flushErr := c.wire.flush(); err != nil || flushErr != nil {
			return written, errors.Join(err, flushErr)
		}
		written += n
	}
	return written, nil
}

// ReadFrom makes io.Copy from a file go in whole bursts, without allocating.
func (c *TLSConn) ReadFrom(r io.Reader) (int64, error) {
	scratch := buffer.Get(tlsBurstBytes)
	defer scratch.Release()
	return io.CopyBuffer(struct{ io.Writer }{c}, r, scratch.Bytes)
}

// Close sends no closing alert, which could block. Frames show truncation anyway.
func (c *TLSConn) Close() error { return c.wire.Close() }

// gatheringConn holds writes back between gather and flush.
type gatheringConn struct {
	net.Conn
	mu       sync.Mutex // TLS also writes when it reads, to answer a change of keys
	gathered []byte
}

func (g *gatheringConn) gather(into []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathered = into[:0]
}

func (g *gatheringConn) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathered == nil {
		return g.Conn.Write(p)
	}
	g.gathered = append(g.gathered, p...)
	return len(p), nil
}

func (g *gatheringConn) flush() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := g.Conn.Write(g.gathered)
	g.gathered = nil
	return err
}

// blameHandshake keeps quiet about a client that only checked whether the port is open.
func blameHandshake(listener string, err error) error {
	if network, ok := errors.AsType[*net.OpError](err); errors.Is(err, io.EOF) || ok && network.Op == "read" {
		return err
	}
	return fmt.Errorf("%w: listener %s requires TLS: %w", errBadRequest, listener, err)
}
