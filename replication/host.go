// Package replication runs many Raft groups on one node, on hashicorp/raft with
// our own write-ahead log and transport. It knows nothing of Kafka.
//
// A Host is the node: its identity, its links to the other nodes, and what they
// announce. A Group is this node's replica of one state machine. The replica
// keeps one instance of Raft running, and replaces the instance after a disk
// failure or a catch-up.
//
// The library is used for log replication and voting only. Its timers are slow
// and serve as a last resort; elections, hand-over and checkpoints are started
// from here. Every remedy for one of its habits stays in this package, with a
// comment that says why.
package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"splav/disk"
	"splav/replication/peer"
	pb "splav/replication/replicationpb"
)

const (
	defaultMaxLag          = 30 * time.Second
	defaultCheckpointBytes = 128 << 20
	defaultCheckpointAge   = 10 * time.Second
)

// GroupID names a Raft group, the same on every node.
type GroupID uint32

// Member is a node with one particular data directory.
type Member struct {
	Node int32
	Disk uuid.UUID
}

// Options configure a Host. Zero limits take their defaults.
type Options struct {
	Node   int32
	Dir    string
	FS     disk.FS
	Logger *slog.Logger
	// Peers has the peer address of every founding node, this one included. It is
	// empty for a single node. Once there is a cluster, it only corrects addresses.
	Peers map[int32]string
	// Join is the peer address of any member of a cluster that this node is to join.
	Join string
	// Address is where the other nodes dial this one. It defaults to its entry in Peers.
	Address string
	// Listener is where the other nodes reach this one. The Host closes it.
	Listener net.Listener
	// Dial is TCP if nil.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// MaxLag is how far behind a follower may be and still count as in sync.
	MaxLag time.Duration
	// A group checkpoints after CheckpointBytes of log, or CheckpointAge.
	CheckpointBytes int64
	CheckpointAge   time.Duration
}

// Host is one node's part in replication.
type Host struct {
	options  Options
	logger   *slog.Logger
	run      uint64
	lock     io.Closer
	identity *identity
	board    *board
	book     addressBook
	admit    atomic.Pointer[Admit]
	// invitation is the hello of a cluster that counts this node as its own, while it has none.
	invitation atomic.Pointer[pb.Hello]

	ctx     context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	failed  chan error
	leaving atomic.Bool

	mu       sync.RWMutex
	replicas map[GroupID]*replica
	methods  map[string]Method
	closed   bool
}

// Start opens a data directory and connects to the other nodes. A new node waits
// here until it has founded a cluster with them, has found that they have one, or
// has been admitted to the one that it is to join.
func Start(ctx context.Context, options Options) (*Host, error) {
	h := newHost(options)
	if err := h.start(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func newHost(options Options) *Host {
	options.MaxLag = cmp.Or(options.MaxLag, defaultMaxLag)
	options.CheckpointBytes = cmp.Or(options.CheckpointBytes, defaultCheckpointBytes)
	options.CheckpointAge = cmp.Or(options.CheckpointAge, defaultCheckpointAge)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Address = cmp.Or(options.Address, options.Peers[options.Node])
	if options.Dial == nil {
		options.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	h := &Host{
		options: options, logger: options.Logger, run: rand.Uint64() | 1,
		failed:   make(chan error, 1),
		replicas: map[GroupID]*replica{}, methods: map[string]Method{},
	}
	h.board = newBoard(options.Node, h.run)
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.book.init()
	return h
}

func (h *Host) start(ctx context.Context) (err error) {
	if _, listed := h.options.Peers[h.options.Node]; !listed && len(h.options.Peers) > 0 {
		return fmt.Errorf("node %d is not among the peers %v", h.options.Node, slices.Sorted(maps.Keys(h.options.Peers)))
	}
	if h.lock, err = lockDir(h.options.FS, h.options.Dir); err != nil {
		return err
	}
	if h.identity, err = openIdentity(h.options.FS, h.options.Dir, h.options.Node); err != nil {
		return err
	}
	if err := h.finishDrops(); err != nil {
		return err
	}
	h.board.announceDisk(h.Self().Disk)
	if err := h.openBook(); err != nil {
		return err
	}
	if h.options.Listener != nil {
		server := peer.Server{Greet: h.greet, Handle: h.handle}
		h.tasks.Go(func() { server.Serve(h.ctx, h.options.Listener) })
	}
	if err := h.findCluster(ctx); err != nil {
		return err
	}
	h.startLinks()
	return h.awaitAdmission(ctx)
}

func lockDir(fileSystem disk.FS, dir string) (io.Closer, error) {
	if err := disk.MakeDir(fileSystem, dir); err != nil {
		return nil, err
	}
	lock, err := fileSystem.Lock(filepath.Join(dir, "lock"))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is in use by another process", dir)
	}
	return lock, err
}

// ClusterID is the same on all nodes of a cluster, for its whole life.
func (h *Host) ClusterID() string { return h.identity.cluster().GetId() }

// Incarnation counts the forced recoveries that the cluster has been through.
func (h *Host) Incarnation() uint32 { return h.identity.cluster().GetIncarnation() }

// Self is this node and its data directory.
func (h *Host) Self() Member { return h.identity.self }

// Founders are the members that founded the cluster, by node id. They need
// not be in it any more.
func (h *Host) Founders() []Member {
	var founders []Member
	for _, founder := range h.identity.cluster().GetFounders() {
		founders = append(founders, decodeMember(founder))
	}
	return founders
}

// Reachable says whether a node answers this one.
func (h *Host) Reachable(node int32) bool { return h.board.view().reports[node] != nil }

// Leadership says who leads any group, as announced to this node.
func (h *Host) Leadership(group GroupID) Leadership { return h.board.view().leadership(group) }

// Changed is closed when Reachable, Leadership or a Group's Term next changes.
// Take it before reading them.
func (h *Host) Changed() <-chan struct{} { return h.board.view().outdated }

// GroupDir is the directory that belongs to a group's state machine. It may be
// emptied before any Recover.
func (h *Host) GroupDir(group GroupID) string { return stateDir(h.options.Dir, group) }

// Ready announces that this node serves clients, so leadership may come to it.
func (h *Host) Ready() { h.board.announceReady(!h.leaving.Load()) }

// Failed delivers the reason why this node must not go on.
func (h *Host) Failed() <-chan error { return h.failed }

func (h *Host) fail(err error) {
	select {
	case h.failed <- err:
	default:
	}
}

// HandOver gives away every leadership that another node can take, and takes no more.
func (h *Host) HandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*transferTimeout)
	defer cancel()
	h.leaving.Store(true)
	h.board.announceReady(false)
	for _, r := range h.allReplicas() {
		if in := r.current.Load(); in != nil {
			in.awaitSuccessor(ctx)
		}
	}
}

func (h *Host) allReplicas() []*replica {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Values(h.replicas))
}

// Close checkpoints and stops every group, and unlocks the data directory.
func (h *Host) Close() error {
	h.mu.Lock()
	wasClosed := h.closed
	h.closed = true
	h.mu.Unlock()
	if wasClosed {
		return nil
	}
	h.stop()
	if h.options.Listener != nil {
		_ = h.options.Listener.Close() // The server closes it too, if it got to run.
	}
	h.tasks.Wait()
	for _, l := range h.links() {
		l.client.Reset()
	}
	if h.lock == nil {
		return nil
	}
	return h.lock.Close()
}
