package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// windowBytes is how far a writer may get ahead of its reader.
const windowBytes = 256 << 10

// conn is one end of a connection. The network's lock guards all of it.
type conn struct {
	network *Network
	host    string
	address addr
	peer    *conn

	inbox      []packet
	inboxBytes int
	writing    bool // concurrent writes take turns, as on a socket
	closed     bool
	wasReset   bool

	readDeadline, writeDeadline time.Time
	readable, writable          signal
}

// packet is bytes on their way, or, with none, the end of the stream.
type packet struct {
	data    []byte
	arrives time.Time
}

func (c *conn) Read(p []byte) (int, error) {
	n := c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		if err := c.failure("read", c.readDeadline); err != nil || len(p) == 0 {
			return 0, err
		}
		until := c.readDeadline
		if len(c.inbox) > 0 && c.hearsPeer() {
			next := c.inbox[0]
			switch {
			case time.Now().Before(next.arrives):
				if until.IsZero() || next.arrives.Before(until) {
					until = next.arrives
				}
			case next.data == nil:
				return 0, io.EOF
			default:
				return c.take(p), nil
			}
		}
		n.wait(&c.readable, nil, until)
	}
}

// take moves bytes that have arrived into p.
func (c *conn) take(p []byte) (taken int) {
	now := time.Now()
	for taken < len(p) && len(c.inbox) > 0 && c.inbox[0].data != nil && !now.Before(c.inbox[0].arrives) {
		next := &c.inbox[0]
		copied := copy(p[taken:], next.data)
		taken += copied
		if next.data = next.data[copied:]; len(next.data) == 0 {
			*next = packet{}
			c.inbox = c.inbox[1:]
		}
	}
	c.inboxBytes -= taken
	c.peer.writable.fire()
	return taken
}

func (c *conn) Write(p []byte) (written int, err error) {
	n := c.network
	n.mu.Lock()
	defer n.mu.Unlock()
	for c.writing {
		if err := c.failure("write", c.writeDeadline); err != nil {
			return 0, err
		}
		n.wait(&c.writable, nil, c.writeDeadline)
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.writable.fire()
	}()
	for {
		if err := c.failure("write", c.writeDeadline); err != nil {
			return written, err
		}
		if c.peer.closed && c.hearsPeer() {
			return written, c.opError("write", syscall.EPIPE)
		}
		if size := min(len(p)-written, windowBytes-c.peer.inboxBytes); size > 0 {
			c.send(bytes.Clone(p[written : written+size]))
			written += size
		}
		if written == len(p) {
			return written, nil
		}
		n.wait(&c.writable, nil, c.writeDeadline)
	}
}

func (c *conn) send(data []byte) {
	delay := c.network.links[route{c.host, c.peer.host}].delay
	c.peer.inbox = append(c.peer.inbox, packet{data: data, arrives: time.Now().Add(delay)})
	c.peer.inboxBytes += len(data)
	c.peer.readable.fire()
}

// Close lets the peer read what was written, and then io.EOF.
func (c *conn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.closed {
		return c.opError("close", net.ErrClosed)
	}
	c.closed = true
	if !c.wasReset {
		c.send(nil)
		c.leave()
	}
	return nil
}

func (c *conn) reset() {
	c.wasReset = true
	c.leave()
}

func (c *conn) leave() {
	delete(c.network.conns, c)
	c.inbox = nil
	c.wake()
	c.peer.wake()
}

func (c *conn) wake() {
	c.readable.fire()
	c.writable.fire()
}

func (c *conn) hearsPeer() bool {
	return !c.network.links[route{c.peer.host, c.host}].blocked
}

func (c *conn) failure(op string, deadline time.Time) error {
	switch {
	case c.closed:
		return c.opError(op, net.ErrClosed)
	case c.wasReset, c.peer.wasReset && c.hearsPeer():
		return c.opError(op, syscall.ECONNRESET)
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return c.opError(op, os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: networkName, Source: c.address, Addr: c.peer.address, Err: fromKernel(op, err)}
}

// fromKernel wraps an errno as package net does. Clients go by that to decide on a retry.
func fromKernel(call string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return os.NewSyscallError(call, errno)
	}
	return err
}

func (c *conn) LocalAddr() net.Addr  { return c.address }
func (c *conn) RemoteAddr() net.Addr { return c.peer.address }

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) setDeadlines(t time.Time, deadlines ...*time.Time) error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	if c.closed {
		return c.opError("set", net.ErrClosed)
	}
	for _, deadline := range deadlines {
		*deadline = t
	}
	c.wake()
	return nil
}
