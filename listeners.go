package splav

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strings"

	"splav/auth"
	"splav/cluster"
	"splav/settings"
)

// BrokerSettings checks Settings. A Listen or Advertise that names listeners takes
// the place of the setting listeners or advertised.listeners.
func (c *Config) BrokerSettings() (*settings.Broker, error) {
	given := map[string]string{}
	maps.Copy(given, c.Settings)
	for name, value := range map[string]string{"listeners": c.Listen, "advertised.listeners": c.Advertise} {
		if namesListeners(value) {
			given[name] = value
		}
	}
	return settings.NewBroker(given)
}

func namesListeners(address string) bool { return strings.Contains(address, "://") }

// bare is Listen or Advertise if that is just the first listener's address.
func bare(address string) string {
	if namesListeners(address) {
		return ""
	}
	return address
}

// openPorts binds the ports for clients and peers, and secures them as configured.
func (n *Node) openPorts(c *Config, security *settings.Security, logger *slog.Logger) (err error) {
	if n.authenticator, err = auth.NewAuthenticator(security, logger); err != nil {
		return err
	}
	peerTLS, err := auth.NewPeerTLS(c.ClusterSecretFile, security, logger)
	if err != nil {
		return err
	}
	listeners := c.placeListeners(security.Listeners)
	if err := c.checkExposure(listeners, peerTLS != nil); err != nil {
		return err
	}
	for i, listener := range listeners {
		socket := c.Listener
		if i > 0 || socket == nil {
			if socket, err = net.Listen("tcp", listener.Address); err != nil {
				return fmt.Errorf("cannot serve clients (--listen): %w", err)
			}
		}
		n.listeners = append(n.listeners, n.authenticator.Guard(i, socket))
		advertised, err := advertisedAddress(listener, socket)
		if err != nil {
			return fmt.Errorf("--advertise: %w", err)
		}
		n.endpoints = append(n.endpoints, cluster.Endpoint{Listener: listener.Name, Address: advertised})
	}
	n.advertised = n.endpoints[0].Address

	if err := c.bindPeers(); err != nil || peerTLS == nil {
		return err
	}
	if c.Dial = peerTLS.Dialer(c.Dial); c.PeerListener != nil {
		c.PeerListener = peerTLS.Listener(c.PeerListener)
	}
	return nil
}

// placeListeners lays what Config says of the first listener over the settings.
func (c *Config) placeListeners(configured []settings.Listener) []settings.Listener {
	first := configured[0]
	first.Address, first.Advertised = cmp.Or(bare(c.Listen), first.Address, DefaultListen), cmp.Or(bare(c.Advertise), first.Advertised)
	if c.Listener != nil {
		first.Address = c.Listener.Addr().String()
	}
	return append([]settings.Listener{first}, configured[1:]...)
}

// advertisedAddress takes what the listener's advertised address leaves open from where it listens.
func advertisedAddress(listener settings.Listener, socket net.Listener) (cluster.Address, error) {
	host, port, err := net.SplitHostPort(cmp.Or(listener.Advertised, listener.Address))
	if err != nil {
		return cluster.Address{}, fmt.Errorf("%q is not HOST:PORT", listener.Advertised)
	}
	if listener.Advertised == "" || port == "0" {
		_, port, _ = net.SplitHostPort(socket.Addr().String())
	}
	return parseReachable(net.JoinHostPort(host, port))
}

func (n *Node) serveClients() {
	for _, listener := range n.listeners {
		n.tasks.Go(func() {
			if err := n.broker.Serve(listener); err != nil {
				n.fail(fmt.Errorf("serving clients: %w", err))
			}
		})
	}
}

func (n *Node) closePorts(c *Config) {
	c.closeListeners()
	for _, listener := range n.listeners {
		listener.Close()
	}
}

// Addresses says where the clients of each listener connect, by its name.
func (n *Node) Addresses() map[string]string {
	addresses := map[string]string{}
	for _, e := range n.endpoints {
		addresses[e.Listener] = net.JoinHostPort(e.Host, fmt.Sprint(e.Port))
	}
	return addresses
}
