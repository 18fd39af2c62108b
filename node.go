// Package splav runs one node of a replicated log server that speaks the Kafka
// protocol. The splav command is a thin caller of Start; a test or another
// program can be one too.
package splav

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"

	"splav/auth"
	"splav/broker"
	"splav/cluster"
	"splav/disk"
	"splav/group"
	"splav/partition"
	"splav/protocol"
	"splav/queue"
	"splav/replication"
	"splav/schema"
	"splav/txn"
)

// Node is a running node.
type Node struct {
	advertised    cluster.Address
	endpoints     []cluster.Endpoint
	listeners     []protocol.Listener
	authenticator *auth.Authenticator
	http          httpSide

	host         *replication.Host
	store        *partition.Store
	cluster      *cluster.Cluster
	authorizer   *auth.Authorizer
	users        *auth.Users
	queues       *queue.Engine
	groups       *group.Coordinator
	transactions *txn.Coordinator
	schemas      *schema.Registry
	broker       *broker.Broker

	// alive ends when the node fails or is closed; only a failure is sent to failed.
	alive  context.Context
	end    context.CancelCauseFunc
	failed chan error
	tasks  sync.WaitGroup
	close  func() error
}

// Start returns a node that is serving clients. It waits for its peers: all of
// them to found a cluster, and a majority after that. Meanwhile the ports are
// bound, and clients that connect wait too. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{failed: make(chan error, 1)}
	n.alive, n.end = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.stop)
	if err := n.start(ctx, &config); err != nil {
		n.end(nil)
		n.stopHTTP()
		n.closePorts(&config)
		return nil, err
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, config *Config) error {
	if config.FS == nil {
		config.FS = disk.OS
	}
	logger := cmp.Or(config.Logger, slog.Default())
	values, err := config.BrokerSettings()
	if err != nil {
		return err
	}
	if err := config.check(); err != nil {
		return err
	}
	if err := n.openPorts(config, &values.Security, logger); err != nil {
		return err
	}
	if err := n.startHTTP(config, logger); err != nil {
		return err
	}

	n.host, err = replication.Start(ctx, replication.Options{
		Node: config.NodeID, Dir: config.DataDir, FS: config.FS, Logger: logger,
		Peers: config.Peers, Join: config.Join, Address: config.peerAddress(n.advertised), Listener: config.PeerListener, Dial: config.Dial,
		MaxLag: values.ReplicaLagTimeMax, CheckpointBytes: values.CheckpointBytes, CheckpointAge: values.CheckpointAge,
	})
	if err != nil {
		return err
	}
	n.tasks.Go(n.watchHost)
	n.store = partition.NewStore(partition.Options{Host: n.host, FS: config.FS, Settings: values, Logger: logger})

	// A node that is refused by its peers would wait for metadata for ever.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.alive, cancel)()
	n.cluster, err = cluster.Start(ctx, cluster.Options{Host: n.host, Store: n.store, Settings: values, Advertise: n.advertised, Endpoints: n.endpoints, Logger: logger})
	if err != nil {
		return errors.Join(cmp.Or(context.Cause(n.alive), err), n.closeStorage())
	}

	if err := n.startAccess(ctx, config, values, logger); err != nil {
		n.cluster.Close()
		return errors.Join(err, n.closeStorage())
	}
	n.schemas = schema.NewRegistry(schema.Options{Cluster: n.cluster, Host: n.host, Logger: logger})
	n.queues = queue.New(queue.Options{Cluster: n.cluster, Host: n.host, Store: n.store, Authorizer: n.authorizer, Admit: n.schemas.AdmitBatch, Logger: logger})
	n.groups = group.NewCoordinator(group.Options{Cluster: n.cluster, Settings: values, Logger: logger})
	n.transactions = txn.NewCoordinator(txn.Options{Cluster: n.cluster, Host: n.host, Settings: values, Logger: logger, MarkOffsets: n.groups.Mark})
	n.broker = broker.New(broker.Options{Cluster: n.cluster, Groups: n.groups, Transactions: n.transactions, Schemas: n.schemas, Queues: n.queues, Authorizer: n.authorizer, Users: n.users, Settings: values, Logger: logger})
	n.authenticator.Ready(n.users)
	n.openHTTP()
	n.serveClients()
	n.host.Ready()
	return nil
}

func (n *Node) watchHost() {
	select {
	case err := <-n.host.Failed():
		n.fail(err)
	case <-n.alive.Done():
	}
}

func (n *Node) fail(err error) {
	n.end(err)
	select {
	case n.failed <- err:
	default:
	}
}

// Address is where clients connect.
func (n *Node) Address() string {
	return net.JoinHostPort(n.advertised.Host, strconv.Itoa(int(n.advertised.Port)))
}

// ClusterID is the same on all nodes of a cluster, for its whole life.
func (n *Node) ClusterID() string { return n.host.ClusterID() }

// Failed delivers the reason why the node must not go on. Close it then.
func (n *Node) Failed() <-chan error { return n.failed }

// Close hands the node's leaderships to its peers, sends the replies that are
// due, and stops. It may be called more than once.
func (n *Node) Close() error { return n.close() }

func (n *Node) stop() error {
	n.host.HandOver(n.alive) // returns at once on a node that has failed
	n.stopHTTP()
	n.broker.Close()
	n.schemas.Close()
	n.transactions.Close()
	n.groups.Close()
	n.queues.Close()
	n.cluster.Close()
	return n.closeStorage()
}

func (n *Node) closeStorage() error {
	n.end(nil)
	n.tasks.Wait()
	err := n.host.Close()
	n.store.Close()
	return err
}
