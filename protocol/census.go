package protocol

import (
	"fmt"
	"sync"
)

// census counts connections, in all and by the client's host.
type census struct {
	mu     sync.Mutex
	total  int
	byHost map[string]int
}

func (c *census) enter(host string, limits *Limits) error {
	limit := limits.Connections
	if limits.ConnectionsNow != nil {
		limit = limits.ConnectionsNow()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total >= limit {
		return fmt.Errorf("max.connections is reached, at %d", limit)
	}
	if limits.ConnectionsFrom != nil && c.byHost[host] >= limits.ConnectionsFrom(host) {
		return fmt.Errorf("max.connections.per.ip is reached, at %d", c.byHost[host])
	}
	c.total++
	c.byHost[host]++
	return nil
}

func (c *census) leave(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total--
	if c.byHost[host]--; c.byHost[host] == 0 {
		delete(c.byHost, host)
	}
}

// Connections counts the clients that are connected.
func (s *Server) Connections() int {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.total
}
