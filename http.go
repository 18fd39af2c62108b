package splav

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"splav/backup"
	"splav/console"
	"splav/disk"
	"splav/group/lag"
	"splav/observe"
	"splav/relay"
)

// DefaultHTTPListen is where the splav command serves HTTP beside DefaultListen.
const DefaultHTTPListen = "127.0.0.1:8081"

// httpSide is a node's HTTP server, which is nil unless it was asked for.
type httpSide struct {
	server *console.Server
	url    string
	task   sync.WaitGroup
	// A node without HTTP has these too, since its peers ask it.
	observer *observe.Observer
	syncs    observe.Syncs
}

// HTTPURL is where the node serves HTTP, or empty if it does not.
func (n *Node) HTTPURL() string { return n.http.url }

// startHTTP serves HTTP, if it is asked for, before the node has found its
// peers, so that probes can tell a waiting node from a dead one.
func (n *Node) startHTTP(config *Config, logger *slog.Logger) (err error) {
	config.FS = disk.Timed(config.FS, func(took time.Duration, bulk bool) {
		n.http.syncs.Observe(took, bulk)
		if n.http.server != nil {
			n.http.server.ObserveSync(took, bulk)
		}
	})
	if config.HTTPListener == nil {
		if config.HTTPListen == "" {
			return nil
		}
		if config.HTTPListener, err = net.Listen("tcp", config.HTTPListen); err != nil {
			return fmt.Errorf("cannot serve HTTP (--http-listen): %w", err)
		}
	}
	listener, scheme := config.HTTPListener, "http"
	if secured := n.authenticator.HTTPTLS(); secured != nil {
		listener, scheme = tls.NewListener(listener, secured), "https"
	}

	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if named, _, err := net.SplitHostPort(config.HTTPListen); err == nil {
		host = named
	}
	if isWildcard(host) {
		host = n.advertised.Host
	}
	n.http.url = strings.TrimSuffix(cmp.Or(config.HTTPAdvertise, scheme+"://"+net.JoinHostPort(host, port)), "/")
	advertised, err := url.Parse(n.http.url)
	if err != nil || advertised.Scheme != "http" && advertised.Scheme != "https" || advertised.Host == "" || advertised.User != nil {
		return fmt.Errorf("--http-advertise: want a URL such as %s://%s", scheme, net.JoinHostPort(host, port))
	}

	n.http.server = console.New(console.Options{
		Hosts:  append([]string{host, advertised.Hostname(), n.advertised.Host}, config.HTTPHosts...),
		Logger: logger,
	})
	n.http.task.Go(func() {
		if err := n.http.server.Serve(listener); err != nil {
			n.fail(fmt.Errorf("serving HTTP: %w", err))
		}
	})
	return nil
}

// openHTTP gives the server the node's parts, once they all run.
func (n *Node) openHTTP() {
	if n.http.server != nil {
		n.broker.AdvertiseHTTP(n.http.url)
		n.broker.Server().Observe(n.http.server.ObserveRequest)
	}
	// Peers ask a node without HTTP too.
	meter, relayed := lag.NewMeter(n.host, n.cluster), relay.New(n.host, n.cluster.Self(), n.broker.Server())
	n.http.observer = observe.Start(observe.Options{
		Host: n.host, Store: n.store, Cluster: n.cluster, Broker: n.broker, Groups: n.groups, Transactions: n.transactions,
		Syncs: &n.http.syncs, Window: n.cluster.Settings().DoctorWindow,
	})
	if n.http.server == nil {
		return
	}
	n.http.server.Ready(console.Parts{
		Backups:      backup.Service{Cluster: n.cluster, Store: n.store, Transactions: n.transactions},
		Broker:       n.broker,
		Lag:          meter,
		Observer:     n.http.observer,
		Relay:        relayed,
		Host:         n.host,
		Cluster:      n.cluster,
		Groups:       n.groups,
		Transactions: n.transactions,
		Queues:       n.queues,
		Schemas:      n.schemas,

		Authorizer:   n.authorizer,
		Authenticate: n.authenticator.HTTP,
	})
}

func (n *Node) stopHTTP() {
	if n.http.server != nil {
		n.http.server.Close()
		n.http.task.Wait()
	}
	if n.http.observer != nil {
		n.http.observer.Close()
	}
}
