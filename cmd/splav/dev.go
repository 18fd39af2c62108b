package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxDevNodes      = 9
	devPort          = 9092
	devHTTPPort      = 8081
	devPeerPortShift = 100
	devProbeInterval = 20 * time.Millisecond
)

// devCluster is a cluster of child processes on this machine.
type devCluster struct {
	*nodeFlags
	size           int
	dir            string
	port, peerPort int
	httpPort       int
	logLevel       string

	nodes []*devNode
	urls  []string
	ended chan *devNode
}

func newDevCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dev", Short: "Run a cluster on this machine, to develop against", Args: arguments(0, 0),
		Long: `Run a cluster of real node processes on this machine. Kill one to watch the others take
over. Ctrl-C stops them all, and the data is kept for the next run. Groups start without
Kafka's usual delay (group.initial.rebalance.delay.ms=0).`,
		Example: `  splav dev
  splav dev --port 19092 --data-dir /tmp/trial --set num.partitions=4`,
	}
	d := devCluster{nodeFlags: addNodeFlags(cmd)}
	cmd.Flags().StringVar(&d.logLevel, "log-level", "error", "the lowest `level` to log: debug, info, warn or error")
	cmd.Flags().IntVar(&d.size, "nodes", 3, "how many nodes")
	cmd.Flags().StringVar(&d.dir, "data-dir", "splav-dev", "the `directory` for all nodes' data")
	cmd.Flags().IntVar(&d.port, "port", devPort, "the first node's port for clients; the others follow it")
	cmd.Flags().IntVar(&d.peerPort, "peer-port", 0, "the first node's port for peers (default: --port plus 100)")
	cmd.Flags().IntVar(&d.httpPort, "http-port", 0, "the first node's port for HTTP (default: 8081 beside the default --port, or else free ports)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if d.peerPort == 0 {
			d.peerPort = d.port + devPeerPortShift
		}
		if d.httpPort == 0 && d.port == devPort {
			d.httpPort = devHTTPPort
		}
		if err := d.check(); err != nil {
			return err
		}
		err := d.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		if err = cmp.Or(err, d.stop()); err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Stopped. The data is in %s.\n", d.dir)
		}
		return err
	}
	return cmd
}

func (d *devCluster) check() error {
	if d.size < 1 || d.size > maxDevNodes {
		return fmt.Errorf("--nodes %d: want 1 to %d", d.size, maxDevNodes)
	}
	if min(d.port, d.peerPort) < 1 || d.httpPort < 0 || max(d.port, d.peerPort, d.httpPort) > math.MaxUint16+1-d.size {
		return fmt.Errorf("--port, --peer-port and --http-port must each start a run of %d ports from 1 to %d", d.size, math.MaxUint16)
	}
	_, err := newLogger(io.Discard, d.logLevel, "text")
	return err
}

func (d *devCluster) nodeDir(id int) string { return filepath.Join(d.dir, "node-"+number(id)) }

func loopback(port int) string { return "127.0.0.1:" + number(port) }

func (d *devCluster) brokers() string {
	addresses := make([]string, d.size)
	for i := range addresses {
		addresses[i] = loopback(d.port + i)
	}
	return strings.Join(addresses, ",")
}

func (d *devCluster) serveArguments(id int, values map[string]string) []string {
	args := []string{"serve", "--node-id", number(id), "--data-dir", d.nodeDir(id), "--listen", loopback(d.port + id - 1)}
	if d.httpPort != 0 {
		args = append(args, "--http-listen", loopback(d.httpPort+id-1))
	}
	if d.size > 1 {
		peers := make([]string, d.size)
		for i := range peers {
			peers[i] = number(i+1) + "=" + loopback(d.peerPort+i)
		}
		args = append(args, "--peers", strings.Join(peers, ","))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		args = append(args, "--set", name+"="+values[name])
	}
	return args
}

func (d *devCluster) run(ctx context.Context, out, logs io.Writer) error {
	given, err := d.settings()
	if err != nil {
		return err
	}
	values := map[string]string{"group.initial.rebalance.delay.ms": "0"}
	maps.Copy(values, given)
	// Another server on these ports would answer the probes in our nodes' place.
	for i := range d.size {
		listener, err := net.Listen("tcp", loopback(d.port+i))
		if err != nil {
			return fmt.Errorf("%w\nStop what uses that port, or choose others with --port", err)
		}
		listener.Close()
	}
	d.ended = make(chan *devNode, d.size)
	for id := 1; id <= d.size; id++ {
		node, err := startDevNode(id, d.serveArguments(id, values), d.logLevel, logs, d.ended)
		if err != nil {
			return err
		}
		d.nodes = append(d.nodes, node)
	}

	probing, stopProbing := context.WithCancel(ctx)
	defer stopProbing()
	ready := make(chan error, 1)
	go func() { ready <- d.awaitReady(probing) }()
	for serving, running := false, d.size; running > 0; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ready:
			if ctx.Err() != nil {
				return nil
			}
			if serving = true; err != nil {
				return err
			}
			if err := printReport(out, d, false); err != nil {
				return err
			}
		case node := <-d.ended:
			if !serving {
				return fmt.Errorf("node %d could not start (%s)", node.id, node.process.ProcessState)
			}
			running--
			fmt.Fprintf(out, "Node %d ended (%s). To bring it back, run this in another terminal:\n  %s\n",
				node.id, node.process.ProcessState, node.commandLine)
		}
	}
	return errors.New("every node has ended")
}

// awaitReady returns once each node answers and knows all the others.
func (d *devCluster) awaitReady(ctx context.Context) error {
	client, err := (&clientFlags{brokers: d.brokers(), timeout: answerTimeout}).newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	for _, node := range client.SeedBrokers() {
		for {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
			if response, err := request.RequestWith(ctx, node); err == nil && len(response.Brokers) == d.size {
				break
			}
			select {
			case <-time.After(devProbeInterval):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		url, err := askHTTPURL(ctx, node)
		if err != nil {
			return err
		}
		d.urls = append(d.urls, url)
	}
	return nil
}

func (d *devCluster) print(p *page) {
	p.row("NODE", "ADDRESS", "PID", "HTTP", "DATA")
	for i, node := range d.nodes {
		p.row(number(node.id), loopback(d.port+i), number(node.process.Process.Pid), d.urls[i], d.nodeDir(node.id))
	}
	p.line("")
	p.line("The cluster is ready. Point any Kafka client at " + d.brokers())
	p.line("or try this in another terminal:")
	p.line("")
	p.line("  export SPLAV_BROKERS=" + d.brokers())
	p.line("  splav topic create orders --partitions 4")
	p.line("  echo hello | splav produce orders")
	p.line("  splav consume orders --group billing --to-end")
	p.line("")
	p.line("Ctrl-C stops the cluster and keeps its data.")
}

func (d *devCluster) stop() error {
	var stopping []*devNode
	for _, node := range d.nodes {
		if node.stop() {
			stopping = append(stopping, node)
		}
	}
	var errs []error
	for _, node := range stopping {
		errs = append(errs, node.wait())
	}
	return errors.Join(errs...)
}
