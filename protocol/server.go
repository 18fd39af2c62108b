package protocol

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstAcceptPause   = 5 * time.Millisecond
	longestAcceptPause = time.Second
	closeGrace         = 500 * time.Millisecond
	warningInterval    = time.Second

	// listingsPerCore is above one, as a listing may wait a little for another node.
	listingsPerCore = 4
	largeFrameBytes = 64 << 10
)

// Limits bound what clients can cost a server. All must be positive.
type Limits struct {
	Connections int
	// ConnectionsNow, if set, is asked instead whenever a client connects.
	ConnectionsNow func() int
	// ConnectionsFrom, if set, gives the limit for one host.
	ConnectionsFrom func(host string) int
	// Quotas may be nil.
	Quotas Quotas
	// RequestMemoryBytes is the budget for requests being read and handled. Long
	// polls may hold half as much again, and so may unread replies.
	RequestMemoryBytes int64
	// Idle is how long a client may send nothing, or leave a reply unread.
	Idle time.Duration
}

// Server reads requests from connections, routes them, and replies in order.
type Server struct {
	routes map[kmsg.Key]*Route
	limits Limits
	logger *slog.Logger
	budget budget
	// observer is nil unless requests are measured.
	observer func(Observation)
	// maxFrameBytes is the greatest MaxBytes of any route.
	maxFrameBytes int
	// Requests whose handlers wait, and replies that clients have yet to read.
	waiting, unread parking
	// strangers are the connections that have yet to authenticate.
	strangers parking
	// What these steps take is known only afterwards, so few run at once.
	decoding, decodingLarge, listing gate

	// Close first ends accepting and reading, and after a grace the connections.
	open, serving       context.Context
	cutOff, stopServing context.CancelFunc

	starting    sync.Mutex // orders the start of a Serve against Close
	running     sync.WaitGroup
	census      census
	lastWarning atomic.Int64 // Unix nanoseconds
}

// gate holds a token for each goroutine that is inside.
type gate chan struct{}

func (s *Server) decodingGate(frameBytes int) gate {
	if frameBytes > largeFrameBytes {
		return s.decodingLarge
	}
	return s.decoding
}

// NewServer serves exactly the given routes.
func NewServer(routes []Route, limits Limits, logger *slog.Logger) *Server {
	s := &Server{routes: map[kmsg.Key]*Route{}, limits: limits, logger: logger}
	for _, route := range routes {
		s.routes[route.Key] = &route
		s.maxFrameBytes = max(s.maxFrameBytes, route.MaxBytes)
	}
	s.budget.free, s.budget.reserve = limits.RequestMemoryBytes, limits.RequestMemoryBytes/8
	s.waiting.free, s.unread.free = limits.RequestMemoryBytes/2, limits.RequestMemoryBytes/2
	s.strangers.free, s.census.byHost = maxStrangers*minParkedBytes, map[string]int{}
	cores := runtime.GOMAXPROCS(0)
	s.decoding, s.decodingLarge, s.listing = make(gate, cores), make(gate, 1), make(gate, listingsPerCore*cores)
	s.open, s.cutOff = context.WithCancel(context.Background())
	s.serving, s.stopServing = context.WithCancel(s.open)
	return s
}

// Serve accepts connections until Close, and then returns nil. It closes the listener.
func (s *Server) Serve(listener Listener) error {
	defer listener.Close()
	if !s.enter() {
		return nil
	}
	defer s.running.Done()
	defer context.AfterFunc(s.serving, func() { listener.Close() })()

	for pause := firstAcceptPause; ; {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			pause = firstAcceptPause
			s.accept(socket, &listener)
		case s.serving.Err() != nil:
			listener.Close() // Close must not return before the port is free
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // running out of descriptors, for one, passes
			s.warn("cannot accept a client", "error", err)
			select {
			case <-time.After(pause):
			case <-s.serving.Done():
			}
			pause = min(2*pause, longestAcceptPause)
		}
	}
}

// Close reads no more requests, ends the running handlers, and lets pipelined
// requests be answered for a short while: a producer that misses the reply to a
// stored batch may send it again. It returns once every connection is closed.
func (s *Server) Close() {
	s.starting.Lock()
	s.stopServing()
	s.starting.Unlock()
	grace := time.AfterFunc(closeGrace, s.cutOff)
	s.running.Wait()
	grace.Stop()
}

func (s *Server) enter() bool {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.serving.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

func (s *Server) accept(socket net.Conn, listener *Listener) {
	host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
	if err := s.census.enter(host, &s.limits); err != nil {
		s.warn("refused a client", "client", socket.RemoteAddr(), "error", err)
		socket.Close()
		return
	}
	s.running.Go(func() {
		defer s.census.leave(host)
		newConnection(s, listener, socket, host).serve()
	})
}

// warn logs what clients can cause, at a rate that they cannot raise.
func (s *Server) warn(message string, attributes ...any) {
	now, last := time.Now().UnixNano(), s.lastWarning.Load()
	if now-last >= int64(warningInterval) && s.lastWarning.CompareAndSwap(last, now) {
		s.logger.Warn(message, attributes...)
	}
}
