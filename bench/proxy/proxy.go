// Package proxy carries the connections between real nodes on loopback, and delays or blocks them.
package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

const (
	chunkBytes = 32 << 10
	// chunksInFlight bounds what one direction of a connection holds back.
	chunksInFlight = 64
)

type route struct{ from, to int32 }

type condition struct {
	blocked bool
	delay   time.Duration
}

// Network is a loopback proxy for each route, and the faults on them.
type Network struct {
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu         sync.Mutex
	conditions map[route]condition
	healed     chan struct{}
	open       map[*tunnel]bool
}

// tunnel is one proxied connection.
type tunnel struct {
	route
	cut context.CancelFunc
}

type chunk struct {
	data []byte
	due  time.Time
}

// New returns a Network with no faults.
func New() *Network {
	n := &Network{conditions: map[route]condition{}, healed: make(chan struct{}), open: map[*tunnel]bool{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n
}

// Close ends every connection.
func (n *Network) Close() {
	n.stop()
	n.tasks.Wait()
}

// Route returns an address that leads one node to another's target.
func (n *Network) Route(from, to int32, target string) (string, error) {
	r := route{from, to}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { listener.Close() })
	n.tasks.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			n.tasks.Go(func() { n.carry(r, near, target) })
		}
	})
	return listener.Addr().String(), nil
}

func (n *Network) carry(r route, near net.Conn, target string) {
	ctx, cut := context.WithCancel(n.ctx)
	defer cut()
	t := &tunnel{r, cut}
	n.locked(func() { n.open[t] = true })
	defer n.locked(func() { delete(n.open, t) })
	context.AfterFunc(ctx, func() { near.Close() })

	back := route{r.to, r.from}
	// A handshake needs both directions.
	if !n.awaitClear(ctx, r) || !n.awaitClear(ctx, back) {
		return
	}
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { far.Close() })
	// The end of either stream ends both, once all before it has arrived.
	n.tasks.Go(func() {
		defer cut()
		n.relay(ctx, back, far, near)
	})
	n.relay(ctx, r, near, far)
}

func (n *Network) relay(ctx context.Context, r route, from, to net.Conn) {
	chunks := make(chan chunk, chunksInFlight)
	n.tasks.Go(func() {
		defer close(chunks)
		for buffer := make([]byte, chunkBytes); ; {
			length, err := from.Read(buffer)
			if err != nil {
				return
			}
			c, _ := n.condition(r)
			select {
			case chunks <- chunk{bytes.Clone(buffer[:length]), time.Now().Add(c.delay)}:
			case <-ctx.Done():
				return
			}
		}
	})
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if !n.awaitClear(ctx, r) {
			return
		}
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
	n.awaitClear(ctx, r)
}

func (n *Network) awaitClear(ctx context.Context, r route) bool {
	for ctx.Err() == nil {
		c, healed := n.condition(r)
		if !c.blocked {
			return true
		}
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return false
}

func (n *Network) condition(r route) (c condition, healed <-chan struct{}) {
	n.locked(func() { c, healed = n.conditions[r], n.healed })
	return c, healed
}

func (n *Network) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

// Block holds back what one node sends to another.
func (n *Network) Block(from, to int32) {
	r := route{from, to}
	n.locked(func() { n.conditions[r] = condition{blocked: true, delay: n.conditions[r].delay} })
}

// Delay makes what one node sends to another arrive late.
func (n *Network) Delay(from, to int32, by time.Duration) {
	r := route{from, to}
	n.locked(func() { n.conditions[r] = condition{blocked: n.conditions[r].blocked, delay: by} })
}

// Cut closes the connections between two nodes.
func (n *Network) Cut(a, b int32) {
	n.locked(func() {
		for t := range n.open {
			if t.route == (route{a, b}) || t.route == (route{b, a}) {
				t.cut()
			}
		}
	})
}

// Heal ends every Block and Delay.
func (n *Network) Heal() {
	n.locked(func() {
		clear(n.conditions)
		close(n.healed)
		n.healed = make(chan struct{})
	})
}
