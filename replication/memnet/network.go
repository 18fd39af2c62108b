// Package memnet is an in-memory network for tests. Its connections behave like
// TCP (buffered, ordered, with deadlines and back-pressure) and block only on
// channels and timers, so they work inside testing/synctest.
//
// A host names a machine, and faults are set between hosts. An address is any
// string that is unique on the network.
package memnet

import (
	"context"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"
)

// Network is a set of hosts and the links between them.
type Network struct {
	mu sync.Mutex
	// A closed listener stays here, so that a dial to a dead host behind a
	// blocked link hangs instead of being refused.
	listeners map[string]*listener
	conns     map[*conn]struct{}
	links     map[route]link
	kills     map[string]int
	faults    signal
	dials     int
}

type route struct{ from, to string }

type link struct {
	blocked bool
	delay   time.Duration
}

// New returns a network with no faults. Inside synctest, call it in the bubble.
func New() *Network {
	return &Network{
		listeners: map[string]*listener{},
		conns:     map[*conn]struct{}{},
		links:     map[route]link{},
		kills:     map[string]int{},
	}
}

// Dialer returns the function with which host connects, until it is next killed.
func (n *Network) Dialer(host string) func(ctx context.Context, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	life := n.kills[host]
	return func(ctx context.Context, address string) (net.Conn, error) {
		c, err := n.dial(ctx, host, life, address)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: networkName, Addr: addr(address), Err: fromKernel("connect", err)}
		}
		return c, nil
	}
}

func (n *Network) dial(ctx context.Context, host string, life int, address string) (*conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	begun := time.Now()
	for {
		if n.kills[host] != life {
			return nil, syscall.ENETDOWN
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l := n.listeners[address]
		if l == nil {
			return nil, syscall.ECONNREFUSED
		}
		out, back := n.links[route{host, l.host}], n.links[route{l.host, host}]
		answered := begun.Add(out.delay + back.delay)
		switch {
		case out.blocked || back.blocked:
			n.wait(&n.faults, ctx.Done(), time.Time{})
		case time.Now().Before(answered):
			n.wait(&n.faults, ctx.Done(), answered)
		case l.closed:
			return nil, syscall.ECONNREFUSED
		default:
			return n.connect(host, l), nil
		}
	}
}

func (n *Network) connect(host string, l *listener) *conn {
	n.dials++
	client := &conn{network: n, host: host, address: addr(fmt.Sprintf("%s:%d", host, n.dials))}
	server := &conn{network: n, host: l.host, address: l.address, peer: client}
	client.peer = server
	n.conns[client], n.conns[server] = struct{}{}, struct{}{}
	l.backlog = append(l.backlog, server)
	l.arrived.fire()
	return client
}

// Block holds back everything from one host to another until Heal. Nothing is
// lost. Dials hang in both directions, because a handshake needs both.
func (n *Network) Block(from, to string) {
	n.change(func() {
		r := route{from, to}
		n.links[r] = link{blocked: true, delay: n.links[r].delay}
	})
}

// Delay makes what is sent from now on, from one host to another, take d.
func (n *Network) Delay(from, to string, d time.Duration) {
	n.change(func() {
		r := route{from, to}
		n.links[r] = link{blocked: n.links[r].blocked, delay: d}
	})
}

// Heal removes every block and delay.
func (n *Network) Heal() {
	n.change(func() { clear(n.links) })
}

// Cut resets the open connections between two hosts, at both ends at once.
// Bytes not yet read are lost. New connections can be made.
func (n *Network) Cut(a, b string) {
	n.change(func() {
		for c := range n.conns {
			if r := (route{c.host, c.peer.host}); r == (route{a, b}) || r == (route{b, a}) {
				c.reset()
			}
		}
	})
}

// Kill ends a host's process: its listeners close, its connections are reset and
// its dialers fail for good. A new Listen or Dialer starts its next life. Peers
// behind a blocked link learn nothing until it heals, as after a power cut.
func (n *Network) Kill(host string) {
	n.change(func() {
		n.kills[host]++
		for _, l := range n.listeners {
			if l.host == host {
				l.shut()
			}
		}
		for c := range n.conns {
			if c.host == host {
				c.reset()
			}
		}
	})
}

// change applies a fault, then has everything that waits look again.
func (n *Network) change(fault func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fault()
	n.faults.fire()
	for c := range n.conns {
		c.wake()
	}
}

// wait gives up the network's lock until s fires, cancel closes, or the time
// comes. The zero time never does.
func (n *Network) wait(s *signal, cancel <-chan struct{}, until time.Time) {
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	fired := s.waiters
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	n.mu.Unlock()
	defer n.mu.Lock()
	select {
	case <-fired:
	case <-cancel:
	case <-timeout:
	}
}

// signal is a condition variable that can be waited for together with a timer.
type signal struct{ waiters chan struct{} }

func (s *signal) fire() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

const networkName = "memnet"

type addr string

func (addr) Network() string  { return networkName }
func (a addr) String() string { return string(a) }
