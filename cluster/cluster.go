// Package cluster keeps what all nodes must agree on: the nodes, the topics, and
// the shard that carries each partition.
//
// A change takes three steps.
//
//  1. Any node forwards a request to the leader of the metadata group, which
//     plans it against the current Image and commits the result.
//  2. Every node applies it to a new Image, and opens the shards it has a
//     replica of.
//  3. The leader of each shard reconciles: it commits, in the shard's own log,
//     the partitions that the Image says it should hold and the deletions.
//
// A node may die between any two steps. The third is repeated by every new
// leader, and carries the metadata version, so a shard ignores a leader whose
// Image is older than what it has already seen.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"splav/partition"
	"splav/replication"
	"splav/settings"
)

// Limits on what the metadata holds. Past them a request gets POLICY_VIOLATION.
const (
	MaxRequestPartitions = 100_000
	MaxPartitions        = 250_000
	MaxShards            = 1024
)

const (
	metadataGroup replication.GroupID = 0

	// startGrace bounds how long Start waits for what is only nice to have.
	startGrace = time.Second
	// retryPause spaces attempts after a failure whose end nothing announces.
	retryPause = 100 * time.Millisecond
)

// Options is what a Cluster is made of.
type Options struct {
	Host     *replication.Host
	Store    *partition.Store
	Settings *settings.Broker
	// Advertise is where clients reach this node.
	Advertise Address
	// Endpoints are the same for each named listener.
	Endpoints []Endpoint
	Logger    *slog.Logger
}

// Cluster is one node's view of the cluster, and its way to change it. The
// errors of its methods wrap a *kerr.Error.
type Cluster struct {
	host     *replication.Host
	store    *partition.Store
	settings *settings.Broker // as the node started
	logger   *slog.Logger
	self     Node
	lanes    int

	current atomic.Pointer[settings.Broker]

	machine  *machine
	metadata *replication.Group[bool]
	// planning is held from planning a change until it is applied.
	planning    chan struct{}
	replicas    replicas
	producerIDs *producerIDs
	changed     *signal

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// Start opens the metadata and this node's shards. It returns once the node is
// registered and its Image is current, which takes a majority of the metadata's voters.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	host := options.Host
	c := &Cluster{
		host:        host,
		store:       options.Store,
		settings:    options.Settings,
		logger:      options.Logger,
		self:        Node{ID: host.Self().Node, Address: options.Advertise, Disk: host.Self().Disk, Rack: options.Settings.Moves.Rack, Endpoints: options.Endpoints},
		lanes:       lanesFor(runtime.GOMAXPROCS(0)),
		planning:    make(chan struct{}, 1),
		producerIDs: newProducerIDs(),
		changed:     newSignal(),
	}
	c.current.Store(c.settings)
	c.store.OnSeal(c.changed.fire)
	c.machine = newMachine(c.changed.fire)
	c.machine.prepare = c.adoptSettings
	var err error
	c.metadata, err = replication.Open(host, replication.Spec{ID: metadataGroup, Founders: host.Founders(), Everywhere: true, Required: true}, c.machine)
	if err != nil {
		return nil, fmt.Errorf("opening the metadata: %w", err)
	}
	c.running, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	serve(c, decideMethod, c.decide)
	serve(c, settleMethod, c.settleHere)
	serve(c, handBackMethod, c.handBackHere)
	serve(c, quorumMethod, c.quorumHere)
	c.tasks.Go(c.relayHostChanges)
	c.startMembership()
	c.tasks.Go(c.openShards)

	if err := c.register(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.tasks.Go(c.stayRegistered)
	c.tasks.Go(c.stockProducerIDs)
	c.tasks.Go(c.confirmDeletions)
	c.tasks.Go(c.retireShards)
	c.tasks.Go(c.restartStranded)

	grace, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	c.await(grace, c.warm)
	return c, nil
}

// warm reports whether a first client would be served without having to retry.
func (c *Cluster) warm() bool {
	image := c.Image()
	for _, founder := range c.host.Nodes() {
		// The founders of a new cluster were all up a moment ago, even one whose
		// connection to this node is not made yet.
		if expected := len(image.byID) == 0 || c.host.Reachable(founder.Node); expected && !c.isBroker(founder.Node) {
			return false
		}
	}
	for _, s := range image.shards {
		if c.awaitsLeader(s, image.version) {
			return false
		}
	}
	return c.producerIDs.tried.Load()
}

// Close ends the Cluster's own work. The groups it opened stop with the Host.
func (c *Cluster) Close() {
	c.stop()
	c.tasks.Wait()
}

// ID is the cluster's id.
func (c *Cluster) ID() string { return c.host.ClusterID() }

// Self is this node's id.
func (c *Cluster) Self() int32 { return c.self.ID }

// Image is the metadata as this node knows it. It never goes back.
func (c *Cluster) Image() *Image { return c.machine.published.Load() }
