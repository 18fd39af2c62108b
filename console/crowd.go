package console

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"splav/auth"
)

// crowd keeps the connections within maxConnections. At the limit, the oldest on
// which nobody has authenticated makes way, so that strangers cannot keep users out.
type crowd struct {
	mu sync.Mutex
	// open has each connection's place among the strangers, or nil.
	open      map[net.Conn]*list.Element
	strangers list.List
}

type connectionKey struct{}

func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

func (c *crowd) enter(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[net.Conn]*list.Element{}
	}
	if c.open[conn] = c.strangers.PushBack(conn); len(c.open) <= maxConnections {
		return
	}
	oldest := c.strangers.Remove(c.strangers.Front()).(net.Conn)
	delete(c.open, oldest)
	if secured, ok := oldest.(*tls.Conn); ok {
		oldest = secured.NetConn() // a closing alert could block
	}
	oldest.Close()
}

func (c *crowd) leave(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropStranger(conn)
	delete(c.open, conn)
}

func (c *crowd) dropStranger(conn net.Conn) {
	if place := c.open[conn]; place != nil {
		c.strangers.Remove(place)
		c.open[conn] = nil
	}
}

type authenticator = func(*http.Request) (auth.Caller, error)

// noting has a connection count as a stranger's only until authenticate accepts one of its requests.
func (c *crowd) noting(authenticate authenticator) authenticator {
	return func(r *http.Request) (auth.Caller, error) {
		caller, err := authenticate(r)
		if conn, ok := r.Context().Value(connectionKey{}).(net.Conn); ok && err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.dropStranger(conn)
		}
		return caller, err
	}
}
