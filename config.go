package splav

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"splav/cluster"
	"splav/disk"
)

// DefaultListen is where a node serves clients unless told otherwise.
const DefaultListen = "127.0.0.1:9092"

// Config describes one node. Only DataDir is required.
type Config struct {
	// NodeID is unique in the cluster, and stays with the data directory.
	NodeID  int32
	DataDir string
	// Listen is the address for clients. Port 0 picks a free one. It may also be
	// several, as in Kafka: SASL_SSL://10.0.0.1:9093,PLAINTEXT://127.0.0.1:9092.
	Listen string
	// Advertise is the address that clients are told to use, in either form. It
	// defaults to Listen, unless that is a wildcard.
	Advertise string
	// Peers has the peer address of every founding node, this one included. It is
	// empty for a single node.
	Peers map[int32]string
	// PeerListen defaults to this node's entry in Peers.
	PeerListen string
	// Join is the peer address of a node of a running cluster, for a node that is not among its founders.
	Join string
	// ClusterSecretFile holds a secret that all nodes share. They authenticate
	// and encrypt to each other with it.
	ClusterSecretFile string
	// HTTPListen is the address for HTTP. With neither it nor HTTPListener, there is none.
	HTTPListen string
	// HTTPAdvertise is the URL that commands are told to use. It defaults to HTTPListen's.
	HTTPAdvertise string
	// HTTPHosts are more names by which callers without credentials may ask for this node.
	HTTPHosts []string
	// AllowAnonymous lets clients in without authentication on addresses other than loopback.
	AllowAnonymous bool
	// AdminPassword makes AdminUser, or else DefaultAdminUser, a super user with
	// that password. One that is a super user already keeps the password it has,
	// and one that was deleted is not made again.
	AdminUser, AdminPassword string
	// Settings are broker settings, under Kafka's names.
	Settings map[string]string
	// Logger defaults to slog.Default.
	Logger *slog.Logger

	// The rest replace the disk and the network. Listeners take the place of
	// the first of Listen, PeerListen and HTTPListen, and are closed by the node, or by a Start that fails.
	FS           disk.FS
	Listener     net.Listener
	PeerListener net.Listener
	HTTPListener net.Listener
	Dial         func(ctx context.Context, address string) (net.Conn, error)
}

func (c *Config) check() error {
	if c.DataDir == "" {
		return errors.New("no data directory is given")
	}
	if c.NodeID < 0 {
		return fmt.Errorf("node id %d is negative", c.NodeID)
	}
	owners := map[string]int32{}
	for id, address := range c.Peers {
		if id < 0 {
			return fmt.Errorf("peer id %d is negative", id)
		}
		if _, err := parseReachable(address); err != nil {
			return fmt.Errorf("peer %d: %w", id, err)
		}
		if other, taken := owners[address]; taken {
			return fmt.Errorf("peers %d and %d have the same address, %s", min(id, other), max(id, other), address)
		}
		owners[address] = id
	}
	if _, listed := c.Peers[c.NodeID]; !listed && len(c.Peers) > 0 {
		return fmt.Errorf("node %d is not among its own peers; check --node-id and --peers", c.NodeID)
	}
	return c.checkJoin()
}

// peerListen is empty for a node that has no peers and expects none.
func (c *Config) peerListen() string { return cmp.Or(c.PeerListen, c.Peers[c.NodeID]) }

func (c *Config) bindPeers() (err error) {
	if c.PeerListener == nil && c.peerListen() != "" {
		if c.PeerListener, err = net.Listen("tcp", c.peerListen()); err != nil {
			return fmt.Errorf("cannot serve peers (--peer-listen): %w", err)
		}
	}
	return nil
}

func (c *Config) closeListeners() {
	for _, listener := range []net.Listener{c.Listener, c.PeerListener, c.HTTPListener} {
		if listener != nil {
			listener.Close()
		}
	}
}

// parseReachable reads an address that others are meant to connect to.
func parseReachable(address string) (cluster.Address, error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || port == 0 {
		return cluster.Address{}, fmt.Errorf("%q is not HOST:PORT", address)
	}
	if isWildcard(host) {
		return cluster.Address{}, fmt.Errorf("%s names no host that others could connect to", address)
	}
	return cluster.Address{Host: host, Port: int32(port)}, nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
