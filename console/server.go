// Package console is a node's one HTTP server: health, metrics, the JSON API
// and whatever else is reached by HTTP. A feature adds a file with a table of
// routes, and lists it in routes.go. Every request passes through guard.go.
package console

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"splav/auth"
	"splav/backup"
	"splav/broker"
	"splav/cluster"
	"splav/group"
	"splav/group/lag"
	"splav/observe"
	"splav/queue"
	"splav/relay"
	"splav/replication"
	"splav/schema"
	"splav/txn"
)

// Limits that hold for every request. A Route may set its own body size and time-out.
const (
	maxConnections      = 4096
	maxHeaderBytes      = 64 << 10
	defaultMaxBodyBytes = 1 << 20
	// bodyMemoryBytes is shared by all bodies in flight; past it a request gets 429.
	bodyMemoryBytes = 128 << 20

	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	defaultTimeout = 30 * time.Second
	replyTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	closeGrace     = time.Second
)

// Options is what a Server needs before the node has found its peers.
type Options struct {
	// Hosts are the names, besides localhost and IP addresses, by which a caller
	// who is not authenticated may ask for this node.
	Hosts  []string
	Logger *slog.Logger
}

// Parts are what a running node serves from.
type Parts struct {
	Backups      backup.Service
	Broker       *broker.Broker
	Lag          *lag.Meter
	Observer     *observe.Observer
	Relay        *relay.Relay
	Host         *replication.Host
	Cluster      *cluster.Cluster
	Groups       *group.Coordinator
	Transactions *txn.Coordinator
	Queues       *queue.Engine
	Schemas      *schema.Registry

	// Authenticate says who sent a request.
	Authenticate func(*http.Request) (auth.Caller, error)
	Authorizer   *auth.Authorizer
}

// Server serves HTTP for one node.
type Server struct {
	// Parts are set by Ready. Only a Route that is Early may run before that.
	Parts
	ready, caughtUp atomic.Bool

	hosts       []string
	logger      *slog.Logger
	http        *http.Server
	crossOrigin *http.CrossOriginProtection
	bodyBytes   atomic.Int64

	meters *meters
	// scraping holds a token while a scrape reads the node, and elections.
	scraping  chan struct{}
	elections elections
	// scanning and examining hold a token for each search of records, and each examination.
	scanning, examining chan struct{}

	running context.Context
	stop    context.CancelFunc
	// connections counts those whose goroutine has not ended.
	connections sync.WaitGroup
	crowd       crowd
	serving     sync.Mutex
}

// New returns a Server that is not serving yet.
func New(options Options) *Server {
	s := &Server{hosts: options.Hosts, logger: options.Logger, crossOrigin: http.NewCrossOriginProtection()}
	s.meters, s.scraping = newMeters(), make(chan struct{}, 1)
	s.scanning, s.examining = make(chan struct{}, maxScans), make(chan struct{}, maxExaminations)
	s.running, s.stop = context.WithCancel(context.Background())
	// The table is built on first use, which keeps it out of the start-up time.
	handler := sync.OnceValue(func() http.Handler { return s.handler(s.Routes()) })
	s.http = &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return s.running },
		ConnContext:       withConnection,
		ConnState:         s.track,
		// Anyone can cause these lines, with a broken TLS handshake for instance.
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	return s
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
		s.crowd.enter(conn)
	case http.StateClosed, http.StateHijacked:
		s.crowd.leave(conn)
		s.connections.Done()
	}
}

// Serve accepts requests until Close, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	s.serving.Lock()
	defer s.serving.Unlock()
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Ready opens the routes that need a running node. It is called once.
func (s *Server) Ready(parts Parts) {
	s.Parts = parts
	s.Authenticate = s.crowd.noting(parts.Authenticate)
	s.ready.Store(true)
}

// Close ends long polls, sends the replies that are due, and returns once every
// handler has.
func (s *Server) Close() {
	s.stop()
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if s.http.Shutdown(grace) != nil {
		s.http.Close()
	}
	s.serving.Lock()
	defer s.serving.Unlock()
	s.connections.Wait()
}
