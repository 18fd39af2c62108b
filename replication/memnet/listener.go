package memnet

import (
	"net"
	"syscall"
	"time"
)

type listener struct {
	network *Network
	host    string
	address addr
	backlog []*conn
	arrived signal
	closed  bool
}

// Listen accepts connections to address on host.
func (n *Network) Listen(host, address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if old := n.listeners[address]; old != nil && !old.closed {
		return nil, &net.OpError{Op: "listen", Net: networkName, Addr: addr(address), Err: syscall.EADDRINUSE}
	}
	l := &listener{network: n, host: host, address: addr(address)}
	n.listeners[address] = l
	return l, nil
}

func (l *listener) Accept() (net.Conn, error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, &net.OpError{Op: "accept", Net: networkName, Addr: l.address, Err: net.ErrClosed}
		}
		l.network.wait(&l.arrived, nil, time.Time{})
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	l.shut()
	return nil
}

func (l *listener) shut() {
	for _, c := range l.backlog {
		c.reset()
	}
	l.backlog, l.closed = nil, true
	l.arrived.fire()
}

func (l *listener) Addr() net.Addr { return l.address }
