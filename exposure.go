package splav

import (
	"fmt"
	"net"

	"splav/settings"
)

// checkExposure refuses, before any port is bound, to let strangers in by accident.
func (c *Config) checkExposure(listeners []settings.Listener, peersAuthenticate bool) error {
	const remedy = "Make the listener SASL_SSL (see docs/security.md), or give --allow-anonymous if everyone on that network is trusted"
	for i, listener := range listeners {
		given := c.Listener
		if i > 0 {
			given = nil
		}
		host, _, err := net.SplitHostPort(listener.Address)
		if err != nil {
			return fmt.Errorf("the listen address %q is not HOST:PORT", listener.Address)
		}
		if listener.Advertised == "" && isWildcard(host) {
			return fmt.Errorf("clients cannot be told to connect to %s; give this node's name or address with --advertise", listener.Address)
		}
		if !c.AllowAnonymous && !listener.Authenticates() && isExposed(given, listener.Address) {
			return fmt.Errorf("listener %s would let in anyone who can reach %s, without authentication.\n%s", listener.Name, listener.Address, remedy)
		}
	}
	if first := listeners[0]; !c.AllowAnonymous && !first.Authenticates() && isExposed(c.HTTPListener, c.HTTPListen) {
		return fmt.Errorf("HTTP (--http-listen) would let in anyone who can reach it: it authenticates like the first listener, %s, which does not.\n%s", first.Name, remedy)
	}
	if !peersAuthenticate && isExposed(c.PeerListener, c.peerListen()) {
		return fmt.Errorf("anyone who can reach the peer address of node %d could pose as a node, and read or change everything.\n"+
			"Make a secret with `openssl rand -hex 32`, and give every node the file with --cluster-secret-file", c.NodeID)
	}
	return nil
}

// isExposed reports whether other machines could reach a listener that is given,
// or else one at the address, if there is any. A listener that is not TCP is in
// memory, and a name that does not resolve is taken to be exposed.
func isExposed(given net.Listener, address string) bool {
	if given != nil {
		tcp, ok := given.Addr().(*net.TCPAddr)
		return ok && !tcp.IP.IsLoopback()
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return false // nothing can be bound to it
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err != nil || !resolved.IP.IsLoopback()
}
