// Package broker answers Kafka's requests, one file each. A handler finds what
// a request is about, calls the layer that owns it, and translates the outcome;
// routes.go lists them all.
package broker

import (
	"log/slog"
	"runtime"

	"splav/auth"
	"splav/cluster"
	"splav/group"
	"splav/protocol"
	"splav/queue"
	"splav/quota"
	"splav/schema"
	"splav/settings"
	"splav/txn"
)

// Options are the parts of a node that a Broker serves from.
type Options struct {
	Cluster      *cluster.Cluster
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	Queues       *queue.Engine
	Schemas      *schema.Registry
	Authorizer   *auth.Authorizer
	Users        *auth.Users
	Settings     *settings.Broker
	Logger       *slog.Logger
}

// Broker serves one node's clients.
type Broker struct {
	cluster      *cluster.Cluster
	groups       *group.Coordinator
	transactions *txn.Coordinator
	queues       *queue.Engine
	schemas      *schema.Registry
	authorizer   *auth.Authorizer
	users        *auth.Users
	quotas       *quota.Quotas
	settings     *settings.Broker
	logger       *slog.Logger

	server   *protocol.Server
	httpURL  string
	traffic  Traffic
	rereads  rereads
	sessions *sessionCache
	shares   shareSessions
	// decompressing holds a token for each compressed batch being validated, so
	// that the memory they expand into does not grow with the connections.
	decompressing chan struct{}
}

// New returns a Broker that is not serving yet.
func New(options Options) *Broker {
	b := &Broker{
		cluster:       options.Cluster,
		groups:        options.Groups,
		transactions:  options.Transactions,
		queues:        options.Queues,
		schemas:       options.Schemas,
		authorizer:    options.Authorizer,
		users:         options.Users,
		quotas:        quota.New(options.Cluster),
		settings:      options.Settings,
		logger:        options.Logger,
		sessions:      newSessionCache(options.Settings.FetchSessionSlots),
		shares:        shareSessions{limit: options.Settings.ShareGroups.MaxSessions},
		decompressing: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	b.server = protocol.NewServer(protocolRoutes(b.routes()), protocol.Limits{
		Connections:        b.settings.MaxConnections,
		ConnectionsNow:     func() int { return b.cluster.Settings().MaxConnections },
		ConnectionsFrom:    b.maxConnectionsFrom,
		Quotas:             b.quotas,
		RequestMemoryBytes: b.settings.QueuedMaxRequestBytes,
		Idle:               b.settings.ConnectionsMaxIdle,
	}, b.logger)
	return b
}

// Close sends the replies that are due, and returns once every client is disconnected.
func (b *Broker) Close() {
	b.server.Close()
	b.sessions.close()
	b.shares.close()
}
