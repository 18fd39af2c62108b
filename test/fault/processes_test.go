package fault

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"splav/bench/launch"
	"splav/bench/proxy"
	"splav/disk"
	"splav/internal/fault"
)

const checkpointBytes = 256 << 10

// processes is a fault.Cluster of real nodes, with all traffic going through proxies.
type processes struct {
	*proxy.Network
	launched *launch.Cluster
	// proxies has, for each node's client address, the one to dial instead.
	proxies map[string]string

	mu       sync.Mutex
	isDown   map[int32]bool
	problems []error
}

var _ fault.Cluster = (*processes)(nil)

func startProcesses(t *testing.T) *processes {
	p := &processes{Network: proxy.New(), proxies: map[string]string{}, isDown: map[int32]bool{}}
	t.Cleanup(p.Close)
	through := func(from, to int32, address string) string {
		route, err := p.Route(from, to, address)
		if err != nil {
			t.Fatal(err)
		}
		return route
	}
	binary, err := launch.BuildSplav(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p.launched, err = launch.Splav(t.Context(), launch.Options{
		Binary: binary, Dir: t.TempDir(), Nodes: len(fault.Nodes), Settings: fault.Settings(checkpointBytes), PeerRoute: through,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.launched.Close)
	for _, n := range p.launched.Nodes() {
		p.proxies[n.Address()] = through(fault.Clients, n.ID(), n.Address())
	}
	return p
}

func (p *processes) Brokers() []string { return p.launched.Brokers() }

func (p *processes) Dial(ctx context.Context, address string) (net.Conn, error) {
	proxy, known := p.proxies[address]
	if !known {
		return nil, fmt.Errorf("%s is no node of this cluster", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", proxy)
}

func (p *processes) Disk(node int32) (disk.FS, string) {
	return disk.OS, p.launched.Node(node).DataDir()
}

// expect notes whether a node should be down from now on, and says whether it is running.
func (p *processes) expect(n *launch.Node, down bool) (isRunning bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isRunning = n.Running(); !isRunning && !p.isDown[n.ID()] {
		p.problems = append(p.problems, fmt.Errorf("node %d exited by itself:\n%s", n.ID(), n.LogTail()))
	}
	p.isDown[n.ID()] = down
	return isRunning
}

func (p *processes) Start(node int32) {
	if n := p.launched.Node(node); !p.expect(n, false) {
		p.report(n, n.Start(context.Background()))
	}
}

func (p *processes) Kill(node int32) {
	if n := p.launched.Node(node); p.expect(n, true) {
		n.Kill()
	}
}

func (p *processes) Stop(node int32) {
	n := p.launched.Node(node)
	if !p.expect(n, true) {
		return
	}
	defer n.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p.report(n, n.Resume())
	// A process that was only just started has no handler for the signal yet.
	if err := n.Terminate(ctx); !diedOf(err, syscall.SIGTERM) {
		p.report(n, err)
	}
}

func diedOf(err error, signal syscall.Signal) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == signal
}

func (p *processes) Wipe(node int32) {
	n := p.launched.Node(node)
	p.report(n, n.Wipe())
}

func (p *processes) Pause(node int32) {
	if n := p.launched.Node(node); n.Running() {
		p.report(n, n.Pause())
	}
}

func (p *processes) Heal() {
	p.Network.Heal()
	for _, n := range p.launched.Nodes() {
		if n.Running() {
			p.report(n, n.Resume())
		}
	}
}

func (p *processes) report(n *launch.Node, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.problems = append(p.problems, fmt.Errorf("node %d: %w\n%s", n.ID(), err, n.LogTail()))
	}
}

func (p *processes) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.problems...)
}
