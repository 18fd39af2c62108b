package peer

import (
	"context"
	"errors"
	"net"
	"sync"

	pb "splav/replication/replicationpb"
)

const maxIdleConns = 32

// DialFunc opens a stream to an address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Client sends requests to one node, over as many connections as are in use at once.
type Client struct {
	Address string
	Dial    DialFunc
	// Hello introduces this node, and Check judges the answer.
	Hello func() *pb.Hello
	Check func(answer *pb.Hello) error

	mu   sync.Mutex
	open map[*conn]struct{}
	idle []*conn
}

// RefusedError is the other node's answer that it could not serve a request.
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// Send waits for the response until ctx ends or Reset is called.
func (c *Client) Send(ctx context.Context, request *pb.Request, payload ...[]byte) (*pb.Response, error) {
	stream, err := c.take(ctx)
	if err != nil {
		return nil, err
	}
	response := &pb.Response{}
	err = during(ctx, stream, func() error {
		if err := stream.send(request, payload); err != nil {
			return err
		}
		return stream.receiveHeader(response, MaxMessageBytes)
	})
	c.giveBack(stream, err == nil)
	if err != nil {
		return nil, err
	}
	if response.Error != "" {
		return nil, RefusedError(response.Error)
	}
	return response, nil
}

// during runs exchange, and breaks the stream if ctx ends first.
func during(ctx context.Context, stream *conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	err := exchange()
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

// Greet only exchanges hellos, and leaves the answer unjudged.
func (c *Client) Greet(ctx context.Context) (*pb.Hello, error) {
	stream, answer, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return answer, stream.Close()
}

func (c *Client) connect(ctx context.Context) (*conn, *pb.Hello, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	raw, err := c.Dial(ctx, c.Address)
	if err != nil {
		return nil, nil, err
	}
	stream, answer := newConn(raw), &pb.Hello{}
	err = during(ctx, stream, func() error {
		if err := stream.send(c.Hello(), nil); err != nil {
			return err
		}
		return stream.receiveHeader(answer, maxHelloBytes)
	})
	if err != nil {
		_ = stream.Close()
		return nil, nil, err
	}
	return stream, answer, nil
}

func (c *Client) take(ctx context.Context) (*conn, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		stream := c.idle[last]
		c.idle = c.idle[:last]
		return stream, nil
	}
	c.mu.Unlock()

	stream, answer, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Check(answer); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[*conn]struct{}{}
	}
	c.open[stream] = struct{}{}
	return stream, nil
}

func (c *Client) giveBack(stream *conn, healthy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.open[stream]; open && healthy && len(c.idle) < maxIdleConns {
		c.idle = append(c.idle, stream)
		return
	}
	delete(c.open, stream)
	_ = stream.Close()
	if !healthy {
		c.closeIdle()
	}
}

// closeIdle is for when one connection broke: the others have probably broken
// too, and each would fail a request to show it.
func (c *Client) closeIdle() {
	for _, stream := range c.idle {
		delete(c.open, stream)
		_ = stream.Close()
	}
	c.idle = nil
}

// Reset closes every connection, failing the requests on them.
func (c *Client) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for stream := range c.open {
		_ = stream.Close()
	}
	c.open, c.idle = nil, nil
}
