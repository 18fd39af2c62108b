package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

const clientID = "wire-test"

// conn is a raw socket to one node. Unlike a client it never retries, reroutes
// or negotiates, so a test sees exactly what the node said.
type conn struct {
	t        *testing.T
	socket   net.Conn
	pinned   map[kmsg.Key]int16
	lastSent int32
}

func dial(t *testing.T, address string) *conn {
	t.Helper()
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return &conn{t: t, socket: socket, pinned: map[kmsg.Key]int16{}}
}

// pin sends an API's requests at one version instead of the newest.
func (c *conn) pin(key kmsg.Key, version int16) *conn {
	c.pinned[key] = version
	return c
}

func (c *conn) version(key kmsg.Key) int16 {
	if version, ok := c.pinned[key]; ok {
		return version
	}
	return apis[key].max
}

func (c *conn) frame(request kmsg.Request) []byte {
	request.SetVersion(c.version(kmsg.Key(request.Key())))
	c.lastSent++
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, request, c.lastSent)
}

func (c *conn) write(data []byte) {
	c.t.Helper()
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	if _, err := c.socket.Write(data); err != nil {
		c.t.Fatalf("writing to %s: %v", c.socket.RemoteAddr(), err)
	}
}

// readReply returns what follows the correlation id of the next reply.
func (c *conn) readReply(correlationID int32) []byte {
	c.t.Helper()
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	reply, err := raw.ReadReply(c.socket, correlationID)
	if err != nil {
		c.t.Fatalf("no reply from %s: %v", c.socket.RemoteAddr(), err)
	}
	return reply
}

// wantClosed fails unless the node hangs up without another byte.
func (c *conn) wantClosed() {
	c.t.Helper()
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	_, err := c.socket.Read(make([]byte, 1))
	if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("the connection is still open (read error: %v)", err)
	}
}

// request lets the compiler infer a request's response type.
type request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// send writes a request and returns the function that reads its reply.
func send[R kmsg.Response](c *conn, req request[R]) (receive func() R) {
	c.t.Helper()
	c.write(c.frame(req))
	correlationID := c.lastSent
	return func() R {
		c.t.Helper()
		return receiveReply(c, req, correlationID)
	}
}

func call[R kmsg.Response](c *conn, req request[R]) R {
	c.t.Helper()
	return send(c, req)()
}

func receiveReply[R kmsg.Response](c *conn, req request[R], correlationID int32) R {
	c.t.Helper()
	response, err := raw.DecodeReply(req, c.readReply(correlationID))
	check(c.t, err)
	return response.(R)
}
