package protocol

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// connection serves one client. One goroutine reads requests and runs their
// handlers, so an ordinary request changes goroutines not once. Only pipelined
// requests are answered by a second one, the replier.
type connection struct {
	server   *Server
	listener *Listener
	socket   net.Conn
	stream   net.Conn // the socket, or TLS over it
	client   Client
	in       input
	out      output // the replier's while it has work, otherwise the reader's

	// The end of serving stops the reader and its handlers. That of open, which
	// is never earlier, closes the socket and ends pipelined requests.
	open, serving context.Context
	cutOff        context.CancelFunc

	pipelines map[kmsg.Key]Pipeline
	replier   replier
	watcher   watcher

	// turn is the gate that this connection holds a token of, if any.
	turn gate

	session session
	// pause is how long a quota keeps the next request from being read.
	pause time.Duration
}

func newConnection(server *Server, listener *Listener, socket net.Conn, host string) *connection {
	stream := socket
	if listener.TLS != nil {
		stream = NewTLSConn(socket, tls.Server, listener.TLS)
	}
	c := &connection{
		server: server, listener: listener, socket: socket, stream: stream,
		in:  newInput(stream, &server.budget),
		out: newOutput(stream, server.limits.Idle),
	}
	c.open, c.cutOff = context.WithCancel(server.open)
	c.client = Client{Host: host, Principal: Anonymous, Listener: listener.Name, Connection: c.open}
	c.replier.out, c.replier.budget, c.replier.fail, c.replier.finish = &c.out, &server.budget, c.fail, c.finish
	c.out.unread = claim{parking: &server.unread, evict: func() { c.fail(errUnread) }}
	c.watcher.waiting.parking = &server.waiting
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

	err := c.admit()
	c.release()
	for err == nil {
		err = c.serveRequest()
		c.release()
	}
	c.replier.stop() // requests before the last are still answered
	c.out.discard()
	c.fail(err)
}

// release gives back all that the current request holds.
func (c *connection) release() {
	c.in.release()
	c.endTurn()
}

func (c *connection) awaitTurn(g gate) error {
	select {
	case g <- struct{}{}:
		c.turn = g
		return nil
	case <-c.serving.Done():
		return c.serving.Err()
	}
}

func (c *connection) endTurn() {
	if c.turn != nil {
		<-c.turn
		c.turn = nil
	}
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
	c.sitOut()
	if err := c.serving.Err(); err != nil {
		return err
	}
	if err := c.in.await(c.server.limits.Idle); err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) && c.replier.busy() {
			return nil
		}
		return err
	}
	route, p, err := c.readRoute(c.server.maxFrameBytes)
	switch {
	case err != nil:
		return err
	case p.key != kmsg.SASLHandshake && c.session.expired():
		return errSessionOver
	case !route.serves(p.version):
		return c.refuseVersion(route, p)
	case route.NewPipeline != nil:
		return c.start(route, p)
	case p.key == kmsg.SASLHandshake && c.listener.Mechanisms != nil:
		return c.logInAgain(p)
	default:
		return c.handle(route, p)
	}
}

// readRoute reads the start of the next request.
func (c *connection) readRoute(maxFrameBytes int) (*Route, prefix, error) {
	p, err := c.in.readPrefix(maxFrameBytes)
	if err != nil {
		return nil, p, err
	}
	if c.server.observer != nil {
		p.arrived = time.Now()
	}
	route := c.server.routes[p.key]
	if route == nil {
		return nil, p, fmt.Errorf("%w: API %d (%s) is not served; clients must speak Kafka's protocol", errBadRequest, p.key, p.key.Name())
	}
	if p.size > route.MaxBytes {
		return nil, p, fmt.Errorf("%w: %s has %d bytes, and the limit is %d", errBadRequest, p.key.Name(), p.size, route.MaxBytes)
	}
	return route, p, nil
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
	entries, err := countProduceEntries(p, frame)
	if err != nil {
		return err
	}
	weight := int64(entries) * produceEntryBytes
	if weight > minParkedBytes {
		if err := c.in.borrowMore(c.serving, weight); err != nil {
			return err
		}
	}
	clientID, request, err := decode(p, frame)
	if err != nil {
		return err
	}
	if c.session.isWithdrawn() {
		return errWithdrawn
	}
	c.rename(clientID)
	pipeline := c.pipelines[p.key]
	if pipeline == nil {
		if c.pipelines == nil {
			c.pipelines = map[kmsg.Key]Pipeline{}
		}
		pipeline = route.NewPipeline()
		c.pipelines[p.key] = pipeline
	}
	pending, err := pipeline.Start(c.open, c.client, request)
	if err != nil {
		c.server.observe(p, nil, err)
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	c.replier.enqueue(started{p, pending, weight, c.charge(p.key, p.size)}, c.in.release)
	return nil
}

func (c *connection) handle(route *Route, p prefix) error {
	c.replier.drain()
	frame, err := c.in.readFrame(c.serving, p.size, decodedWeight)
	if err != nil {
		return err
	}
	request, err := c.decode(p, frame)
	if err != nil {
		return err
	}
	if listsState(p.key) {
		if err := c.awaitTurn(c.server.listing); err != nil {
			return err
		}
	}
	if c.session.isWithdrawn() { // only now, since a client can draw a request's arrival out
		return errWithdrawn
	}
	c.limitFetch(request)
	reply := route.Handle(c.startWatch(p.key), c.client, request)
	c.stopWatch()
	// A long poll must not bring records that came after its password went.
	if (p.key == kmsg.Fetch || p.key == kmsg.ShareFetch) && c.session.isWithdrawn() {
		reply.discard()
		return errWithdrawn
	}
	c.chargeFetch(reply)
	return c.send(p, reply)
}

// decode returns a request that handlers may keep, and that is no heavier than it was charged.
func (c *connection) decode(p prefix, frame []byte) (kmsg.Request, error) {
	if len(frame) > residentBytes {
		if err := c.awaitTurn(c.server.decodingGate(len(frame))); err != nil {
			return nil, err
		}
		defer c.endTurn()
	}
	clientID, request, err := decode(p, bytes.Clone(frame))
	if err == nil {
		err = checkWeight(p, request)
	}
	if err != nil {
		if len(frame) > collectAfterBytes {
			runtime.GC() // or the collector would pace itself by a heap with this request in it
		}
		return nil, err
	}
	c.rename(clientID)
	return request, nil
}

func (c *connection) rename(clientID []byte) {
	if c.client.ID != string(clientID) {
		c.client.ID = string(clientID)
	}
}

func (c *connection) finish(p prefix, response kmsg.Response, err error) {
	if c.listener.Readdress != nil {
		c.listener.Readdress(response)
	}
	c.server.observe(p, response, err)
}

func (c *connection) send(p prefix, reply Reply) error {
	c.finish(p, reply.Body, nil)
	c.out.encode(p, reply)
	c.release() // a client that does not read must hold nothing that others wait for
	if err := c.out.addRecords(); err != nil {
		return err
	}
	return c.out.flush()
}
