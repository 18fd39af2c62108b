package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// watchAfter is how long a handler runs before its connection is watched for
// the client's going away. Quick requests never pay for the watching.
const watchAfter = 250 * time.Millisecond

// connection serves one client. One goroutine reads requests and runs their
// handlers, so an ordinary request changes goroutines not once. Only pipelined
// requests are answered by a second one, the replier.
type connection struct {
	server *Server
	socket net.Conn
	client Client
	in     input
	out    output // the replier's while it has work, otherwise the reader's

	// The end of serving stops the reader and its handlers. That of open, which
	// is never earlier, closes the socket and ends pipelined requests.
	open, serving context.Context
	cutOff        context.CancelFunc

	pipelines map[kmsg.Key]Pipeline
	replier   replier

	watchTimer *time.Timer
	watched    chan struct{}
}

func newConnection(server *Server, socket net.Conn) *connection {
	c := &connection{
		server: server,
		socket: socket,
		in:     newInput(socket, &server.budget),
		out:    newOutput(socket, server.limits.Idle),
	}
	c.client.Host, _, _ = net.SplitHostPort(socket.RemoteAddr().String())
	c.open, c.cutOff = context.WithCancel(server.open)
	c.replier.out, c.replier.fail = &c.out, c.fail
	return c
}

func (c *connection) serve() {
	defer c.socket.Close()
	defer context.AfterFunc(c.open, func() { c.socket.Close() })()
	var stopServing context.CancelFunc
	c.serving, stopServing = context.WithCancel(c.open)
	defer stopServing()
	defer context.AfterFunc(c.server.serving, func() {
		stopServing()
		c.in.deadline.expire()
	})()

	var err error
	for err == nil {
		err = c.serveRequest()
		c.in.release()
	}
	c.replier.stop() // requests before the last are still answered
	c.fail(err)
}

func (c *connection) fail(cause error) {
	if errors.Is(cause, errBadRequest) {
		c.server.warn("closed a client's connection", "client", c.socket.RemoteAddr(), "error", cause)
	} else if c.open.Err() == nil {
		c.server.logger.Debug("a client's connection ended", "client", c.socket.RemoteAddr(), "cause", cause)
	}
	c.cutOff()
}

func (c *connection) serveRequest() error {
	if err := c.serving.Err(); err != nil {
		return err
	}
	if err := c.in.await(c.server.limits.Idle); err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) && c.replier.busy() {
			return nil
		}
		return err
	}
	p, err := c.in.readPrefix()
	if err != nil {
		return err
	}
	route := c.server.routes[p.key]
	switch {
	case route == nil:
		return fmt.Errorf("%w: API %d (%s) is not served; clients must speak Kafka's protocol, in plaintext", errBadRequest, p.key, p.key.Name())
	case p.size > route.MaxBytes:
		return fmt.Errorf("%w: %s has %d bytes, and the limit is %d", errBadRequest, p.key.Name(), p.size, route.MaxBytes)
	case p.version < route.MinVersion || p.version > route.MaxVersion:
		return c.refuseVersion(route, p)
	case route.NewPipeline != nil:
		return c.start(route, p)
	default:
		return c.handle(route, p)
	}
}

// refuseVersion answers only ApiVersions, the one request that a client may
// send at a version we do not know. The reply is one that every client can read.
func (c *connection) refuseVersion(route *Route, p prefix) error {
	if p.key != kmsg.ApiVersions {
		return fmt.Errorf("%w: %s v%d is not served, only v%d to v%d", errBadRequest, p.key.Name(), p.version, route.MinVersion, route.MaxVersion)
	}
	c.replier.drain()
	if _, err := c.in.readFrame(c.serving, p.size, 1); err != nil {
		return err
	}
	refusal := kmsg.NewPtrApiVersionsResponse()
	refusal.ErrorCode = kerr.UnsupportedVersion.Code
	refusal.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: p.key.Int16(), MinVersion: route.MinVersion, MaxVersion: route.MaxVersion}}
	p.version = 0
	return c.send(p, Reply{Body: refusal})
}

func (c *connection) start(route *Route, p prefix) error {
	frame, err := c.in.readFrame(c.serving, p.size, 1)
	if err != nil {
		return err
	}
	_, request, err := decode(p, frame)
	if err != nil {
		return err
	}
	pipeline := c.pipelines[p.key]
	if pipeline == nil {
		if c.pipelines == nil {
			c.pipelines = map[kmsg.Key]Pipeline{}
		}
		pipeline = route.NewPipeline()
		c.pipelines[p.key] = pipeline
	}
	pending, err := pipeline.Start(c.open, request)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	c.in.release()
	c.replier.enqueue(p, pending)
	return nil
}

func (c *connection) handle(route *Route, p prefix) error {
	c.replier.drain()
	frame, err := c.in.readFrame(c.serving, p.size, decodedWeight)
	if err != nil {
		return err
	}
	clientID, request, err := decode(p, bytes.Clone(frame)) // so that handlers may keep what they get
	if err != nil {
		return err
	}
	if c.client.ID != string(clientID) {
		c.client.ID = string(clientID)
	}
	c.startWatch()
	reply := route.Handle(c.serving, c.client, request)
	c.stopWatch()
	return c.send(p, reply)
}

func (c *connection) send(p prefix, reply Reply) error {
	c.in.release() // a client that does not read must hold none of the budget
	if err := c.out.add(p, reply); err != nil {
		return err
	}
	return c.out.flush()
}

func (c *connection) startWatch() {
	c.in.deadline.after(c.server.limits.Idle)
	if c.watchTimer == nil {
		c.watched = make(chan struct{}, 1)
		c.watchTimer = time.AfterFunc(watchAfter, c.watch)
		return
	}
	c.watchTimer.Reset(watchAfter)
}

// watch ends the handler's context if the client closes with nothing more sent.
func (c *connection) watch() {
	if _, err := c.in.reader.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.fail(err)
	}
	c.watched <- struct{}{}
}

func (c *connection) stopWatch() {
	if !c.watchTimer.Stop() {
		c.in.deadline.move(longAgo)
		<-c.watched
	}
}
