package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Rabbits is a RabbitMQ cluster. Its nodes' addresses speak AMQP, to user guest.
type Rabbits struct {
	*Cluster
	portMapper     *process
	portMapperPort ports
}

// RabbitMQ starts the rabbitmq-server that is on PATH, with a port mapper of its
// own and every listener on loopback, and waits until it is ready. It uses
// Options.Dir and Options.Nodes. ctx bounds only the start.
func RabbitMQ(ctx context.Context, options Options) (_ *Rabbits, err error) {
	r := &Rabbits{}
	if r.Cluster, err = newCluster(options); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if r.portMapperPort, err = reservePorts(1); err != nil {
		return nil, err
	}
	mapper := portOf(r.portMapperPort.address(0))
	if r.portMapper, err = startProcess(exec.Command("epmd", "-address", "127.0.0.1", "-port", mapper)); err != nil {
		return nil, fmt.Errorf("start Erlang's port mapper (conda-forge's rabbitmq-server brings it): %w", err)
	}
	cookie := rand.Text()
	for _, n := range r.nodes {
		if err := r.configure(n, mapper, cookie); err != nil {
			return nil, err
		}
	}
	r.started = time.Now()
	for _, n := range r.nodes { // one at a time, or each could found a cluster of its own
		if err := n.Start(ctx); err != nil {
			return nil, err
		}
		if err := n.waitForListener(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func rabbitName(n *Node) string { return fmt.Sprintf("rabbit%d@localhost", n.id) }

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func (r *Rabbits) configure(n *Node, mapper, cookie string) error {
	config := "listeners.tcp.1 = " + n.address + "\ndistribution.listener.interface = 127.0.0.1\ncluster_formation.peer_discovery_backend = classic_config\n"
	for _, earlier := range r.nodes[:n.id] {
		config += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", earlier.id, rabbitName(earlier))
	}
	if err := os.MkdirAll(n.dataDir, 0o700); err != nil {
		return err
	}
	file := func(name string) string { return filepath.Join(n.dataDir, name) }
	for name, text := range map[string]string{"rabbitmq.conf": config, "enabled_plugins": "[].\n", "rabbitmq-env.conf": "", ".erlang.cookie": cookie} {
		if err := os.WriteFile(file(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	const onLoopback = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
	environment := append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RABBITMQ_") }),
		"HOME="+n.dataDir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+mapper,
		"ERL_AFLAGS="+onLoopback,     // also for the short-lived helpers that a node starts
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the server, and keeps its process id
		"RABBITMQ_NODENAME="+rabbitName(n), "RABBITMQ_DIST_PORT="+portOf(n.peerAddress), "RABBITMQ_LOGS=-",
		"RABBITMQ_CONFIG_FILE="+file("rabbitmq.conf"), "RABBITMQ_CONF_ENV_FILE="+file("rabbitmq-env.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+file("enabled_plugins"), "RABBITMQ_MNESIA_BASE="+file("data"), "RABBITMQ_LOG_BASE="+file("log"))
	n.command = func() *exec.Cmd {
		cmd := exec.Command("rabbitmq-server")
		cmd.Env, cmd.Dir = environment, n.dataDir
		return cmd
	}
	return nil
}

func (n *Node) waitForListener(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		if conn, err := net.DialTimeout("tcp", n.address, probeTimeout); err == nil {
			return conn.Close()
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-n.process.Load().ended:
			return fmt.Errorf("node %d ended before it was ready:\n%s", n.id, n.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("node %d is not ready: %w\n%s", n.id, ctx.Err(), n.LogTail())
		}
	}
}

// Close kills the nodes and the port mapper. Their files stay.
func (r *Rabbits) Close() {
	r.Cluster.Close()
	if r.portMapper != nil {
		_ = r.portMapper.Kill() // fails only if it has ended
		<-r.portMapper.ended
	}
	r.portMapperPort.release()
}
