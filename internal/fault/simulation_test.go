package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"splav"
	"splav/disk"
	"splav/disk/crashfs"
	"splav/replication"
	"splav/replication/memnet"
)

const (
	dataDir       = "/data"
	capacityBytes = 1 << 30
	// restartDelay is a supervisor's, for a node that a failing disk made exit.
	restartDelay = 300 * time.Millisecond
	// stopLimit is when the supervisor kills a node that it asked to stop.
	stopLimit = 30 * time.Second
)

// simulation is a Hardware in memory. Create and use it inside one synctest bubble.
type simulation struct {
	nodes    []int32
	network  *memnet.Network
	settings map[string]string
	journal  *journal
	// latency and syncTime are those of a healthy link and disk.
	latency, syncTime time.Duration
	lives             sync.WaitGroup

	mu       sync.Mutex
	random   *rand.Rand
	machines map[int32]*machine
	healed   chan struct{}
	problems []error
}

var _ Hardware = (*simulation)(nil)

type machine struct {
	files *crashfs.FS
	life  *life // nil while the node is down
	ailments
	join      string
	isLeaving bool
	// failedUntil is when the disk last ceased to give errors.
	failedUntil time.Time
}

// life is one process. A killed one cannot be stopped dead, so it is left to shut
// down without a disk or a network.
type life struct {
	end    context.CancelFunc
	ended  chan struct{}
	killed chan struct{}
}

func newSimulation(seed uint64) *simulation { return newSimulationOf(seed, Nodes) }

func newSimulationOf(seed uint64, nodes []int32) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		nodes: nodes, network: memnet.New(), journal: newJournal(), random: random, machines: map[int32]*machine{}, healed: make(chan struct{}),
		settings: Settings(oneOf(random, 32<<10, 128<<10, 1<<20)),
		latency:  oneOf(random, 100*time.Microsecond, time.Millisecond),
		syncTime: oneOf(random, 200*time.Microsecond, 2*time.Millisecond),
	}
	for _, node := range s.nodes {
		s.machines[node] = &machine{}
		s.Wipe(node)
	}
	s.Heal()
	return s
}

func (s *simulation) close() {
	for _, node := range s.nodes {
		s.Kill(node)
	}
	s.lives.Wait()
}

// ends are what a node has links with.
func (s *simulation) ends(node int32) []int32 {
	return append(slices.DeleteFunc(slices.Clone(s.nodes), func(other int32) bool { return other == node }), Clients)
}

func host(node int32) string { return fmt.Sprint("host", node) }

func (s *simulation) Brokers() (addresses []string) {
	for _, node := range s.nodes {
		addresses = append(addresses, host(node)+":9092")
	}
	return addresses
}

func (s *simulation) Dial(ctx context.Context, address string) (net.Conn, error) {
	return s.network.Dialer(host(Clients))(ctx, address)
}

func (s *simulation) Disk(node int32) (disk.FS, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines[node].files, dataDir
}

func (s *simulation) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.problems...)
}

func (s *simulation) Start(node int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.machines[node]
	if m.life != nil {
		return
	}
	ctx, end := context.WithCancel(context.Background())
	l, files := &life{end: end, ended: make(chan struct{}), killed: make(chan struct{})}, m.files
	m.life = l
	files.Inject(func(op crashfs.Op) error { return s.beforeDiskOperation(node, l, op) })
	logger := slog.New(s.journal.handler(node, l.killed))
	s.lives.Go(func() {
		defer close(l.ended)
		for ctx.Err() == nil {
			began := time.Now()
			if err := s.serve(ctx, node, l, files, logger); err != nil {
				logger.Error("exited", "cause", err)
				s.judgeExit(node, l, began, err)
				sleep(ctx, restartDelay)
			}
		}
	})
}

func (s *simulation) serve(ctx context.Context, node int32, l *life, files disk.FS, logger *slog.Logger) error {
	config := splav.Config{NodeID: node, DataDir: dataDir, FS: files, Settings: s.settings, Logger: logger, Peers: map[int32]string{}}
	if slices.Equal(s.nodes, Nodes) {
		for _, peer := range Nodes {
			config.Peers[peer] = host(peer) + ":9192"
		}
	}
	if err := s.connect(&config, l); err != nil {
		return err
	}
	running, err := splav.Start(ctx, config)
	if err != nil {
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	logger.Info("serving clients")
	select {
	case err = <-running.Failed():
	case <-ctx.Done():
	}
	return errors.Join(err, running.Close())
}

// connect must not give a killed process the addresses of its successor.
func (s *simulation) connect(config *splav.Config, l *life) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machines[config.NodeID].life != l {
		return errors.New("killed")
	}
	name := host(config.NodeID)
	config.Dial = s.network.Dialer(name)
	if config.Listener, err = s.network.Listen(name, name+":9092"); err == nil {
		config.PeerListener, err = s.network.Listen(name, name+":9192")
	}
	if config.Join = s.machines[config.NodeID].join; err == nil && len(config.Peers) == 0 {
		config.HTTPListener, err = s.network.Listen(name, name+":8081")
	}
	return err
}

func (s *simulation) judgeExit(node int32, l *life, began time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machines[node].isLeaving && errors.Is(err, replication.ErrRemoved) {
		return
	}
	if m := s.machines[node]; m.life == l && !m.mayFail() && m.failedUntil.Before(began) {
		s.problems = append(s.problems, fmt.Errorf("node %d exited with a sound disk: %w", node, err))
	}
}

func (s *simulation) Stop(node int32) {
	s.mu.Lock()
	l := s.machines[node].life
	s.mu.Unlock()
	if l == nil {
		return
	}
	l.end()
	select {
	case <-l.ended:
	case <-time.After(stopLimit):
		s.mu.Lock()
		if m := s.machines[node]; m.life == l && m.perSync == 0 {
			s.problems = append(s.problems, fmt.Errorf("node %d did not stop within %v", node, stopLimit))
		}
		s.mu.Unlock()
	}
	s.Kill(node)
}

func (s *simulation) Kill(node int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill(node, (*crashfs.FS).Kill)
}

func (s *simulation) CutPower(nodes ...int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range nodes {
		s.kill(node, (*crashfs.FS).Reboot)
	}
}

func (s *simulation) kill(node int32, remains func(*crashfs.FS) *crashfs.FS) {
	m := s.machines[node]
	s.network.Kill(host(node))
	m.files = remains(m.files)
	if m.life != nil {
		close(m.life.killed)
		m.life.end()
		m.life = nil
	}
}

func (s *simulation) Wipe(node int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines[node].files = crashfs.New(crashfs.Plan{Seed: s.random.Uint64()})
}

func (s *simulation) Block(from, to int32) { s.network.Block(host(from), host(to)) }
func (s *simulation) Cut(a, b int32)       { s.network.Cut(host(a), host(b)) }

func (s *simulation) Delay(from, to int32, by time.Duration) {
	s.network.Delay(host(from), host(to), s.latency+by)
}

// Pause takes away the node's network and holds up its syncs. Unlike in a real
// pause, its timers go on.
func (s *simulation) Pause(node int32) {
	for _, other := range s.ends(node) {
		s.Block(node, other)
		s.Block(other, node)
	}
	s.SlowDisk(node, time.Hour)
}

func (s *simulation) Heal() {
	s.network.Heal()
	for _, node := range s.nodes {
		s.Delay(Clients, node, 0)
		for _, other := range s.ends(node) {
			s.Delay(node, other, 0)
		}
	}
	s.healDisks()
}
