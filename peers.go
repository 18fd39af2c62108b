package splav

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"splav/cluster"
)

func (c *Config) checkJoin() error {
	if c.Join == "" {
		return nil
	}
	if len(c.Peers) > 0 {
		return errors.New("--peers founds a cluster and --join joins one; give only one of them")
	}
	if _, err := parseReachable(c.Join); err != nil {
		return fmt.Errorf("--join: %w", err)
	}
	return nil
}

// peerAddress is where the other nodes are told to dial this one. A listener on
// every interface is reached at the host that clients use.
func (c *Config) peerAddress(advertised cluster.Address) string {
	if address, founds := c.Peers[c.NodeID]; founds || c.PeerListener == nil {
		return address
	}
	bound := c.PeerListener.Addr().String()
	host, _, _ := net.SplitHostPort(cmp.Or(c.PeerListen, bound))
	if isWildcard(host) {
		host = advertised.Host
	}
	_, port, _ := net.SplitHostPort(bound)
	return net.JoinHostPort(host, port)
}
