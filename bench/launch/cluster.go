// Package launch runs clusters of real splav or Apache Kafka processes on
// loopback, for benchmarks and tests. On Linux the kernel kills the processes
// when their parent dies; elsewhere only Cluster.Close does.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Options describes a cluster to start.
type Options struct {
	// Binary is the splav executable. Kafka ignores it.
	Binary string
	// Dir receives each node's data directory and log file. The caller removes it.
	Dir string
	// Nodes is how many nodes to run; zero means one. Their ids start at 1.
	Nodes int
	// Settings are broker properties, by Kafka's names.
	Settings map[string]string
	// Secure puts clients under TLS, SASL and ACLs, and nodes under TLS. See Cluster.Access.
	Secure bool
	// LightJVM runs Kafka with a small heap and a quick compiler, which suits
	// tests and would make a benchmark unfair. splav ignores it.
	LightJVM bool
	// SyncDelay is added to every fsync, as on a slow disk. It needs strace.
	SyncDelay time.Duration
	// PeerRoute gives the address by which one node reaches another's peer address,
	// so that a test can put a proxy between them. It may be nil. For Kafka, which
	// cannot tell its peers apart, from is 0, and the route carries replication.
	PeerRoute func(from, to int32, address string) string
}

// command runs a server. With strace -D the server stays our own child.
func (o Options) command(program string, args ...string) *exec.Cmd {
	if o.SyncDelay <= 0 {
		return exec.Command(program, args...)
	}
	const syncs = "fsync,fdatasync,syncfs"
	return exec.Command("strace", slices.Concat([]string{
		"-D", "-f", "--seccomp-bpf", "-qq", "-o", os.DevNull, "-e", "signal=none", "-e", "trace=" + syncs,
		"-e", fmt.Sprintf("inject=%s:delay_exit=%d", syncs, o.SyncDelay.Microseconds()), program,
	}, args)...)
}

// Cluster is a set of nodes that keep their addresses across restarts.
type Cluster struct {
	nodes   []*Node
	ports   ports
	started time.Time
	secrets *secrets // nil unless Secure
}

// newCluster lays out the nodes' files and addresses, and starts nothing.
func newCluster(options Options) (*Cluster, error) {
	if options.Dir == "" {
		return nil, errors.New("launch: Options.Dir is empty")
	}
	if options.Nodes < 0 {
		return nil, fmt.Errorf("launch: cannot run %d nodes", options.Nodes)
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	count := max(options.Nodes, 1)
	var made *secrets
	if options.Secure {
		if made, err = makeSecrets(dir); err != nil {
			return nil, err
		}
	}
	reserved, err := reservePorts(3 * count)
	if err != nil {
		return nil, err
	}
	c := &Cluster{secrets: made, ports: reserved}
	for i := range count {
		dataDir := filepath.Join(dir, fmt.Sprintf("node-%d", i+1))
		c.nodes = append(c.nodes, &Node{
			id:          int32(i + 1),
			address:     reserved.address(3 * i),
			peerAddress: reserved.address(3*i + 1),
			httpAddress: reserved.address(3*i + 2),
			access:      made.access(adminUser),
			dataDir:     dataDir,
			logFile:     dataDir + ".log",
		})
	}
	return c, nil
}

// boot starts every node and waits for the cluster, or closes it.
func (c *Cluster) boot(ctx context.Context) (*Cluster, error) {
	err := c.Start(ctx)
	if err == nil && c.secrets != nil {
		err = c.admitUser(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Start starts the nodes that are not running and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) error {
	var preparing errgroup.Group
	for _, n := range c.nodes {
		preparing.Go(func() error { return n.prepare(ctx) })
	}
	if err := preparing.Wait(); err != nil {
		return err
	}
	c.started = time.Now()
	for _, n := range c.nodes {
		if n.Running() {
			continue
		}
		if err := n.Start(ctx); err != nil {
			return err
		}
	}
	for _, n := range c.nodes {
		if err := n.waitForBrokers(ctx, len(c.nodes)); err != nil {
			return err
		}
	}
	return nil
}

// Started is when Start last began to run servers. Formatting Kafka's storage
// comes before it.
func (c *Cluster) Started() time.Time { return c.started }

// Brokers returns every node's client address, in order of id.
func (c *Cluster) Brokers() []string {
	addresses := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addresses[i] = n.address
	}
	return addresses
}

// Nodes returns every node, in order of id.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Node returns the node with this broker id.
func (c *Cluster) Node(id int32) *Node { return c.nodes[id-1] }

// Kill is Node.Kill for all nodes at once: none has time to react to another's death.
func (c *Cluster) Kill() {
	for _, n := range c.nodes {
		_ = n.signal(os.Kill) // a node that is already down is as good
	}
	for _, n := range c.nodes {
		n.Kill()
	}
}

// Close kills the nodes and releases their ports. Their files stay.
func (c *Cluster) Close() {
	c.Kill()
	c.ports.release()
}
