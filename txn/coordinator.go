// Package txn coordinates transactions, and keeps them in Kafka's record format in
// __transaction_state.
//
// A table holds the transactional ids of one partition of that topic. A transaction
// takes three rounds of fsyncs that its client waits for:
//
//	add its partitions  ─  store its batches  ─  record the outcome  ─  reply
//	store the markers of the transaction before ┘ (beside the first round)
//
// Under the old protocol the markers must land before the next transaction begins,
// which makes four. A partition lets a transaction open only with the coordinator's
// consent, and refuses consent that a marker has overtaken; see partition.Stamp.
package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster"
	"splav/coordinator"
	"splav/partition"
	"splav/replication"
	"splav/settings"
)

// writeTimeout is how long a table waits for its records to be replicated.
const writeTimeout = 5 * time.Second

// Options are what a Coordinator runs on.
type Options struct {
	Cluster  *cluster.Cluster
	Host     *replication.Host
	Settings *settings.Broker
	Logger   *slog.Logger
	// MarkOffsets stores a marker in a partition of the offsets topic that this node leads.
	MarkOffsets func(ctx context.Context, index int32, marker partition.Marker) error
}

// Coordinator serves the transactional ids whose partitions this node leads. Its
// errors wrap a *kerr.Error.
type Coordinator struct {
	*Peers
	topic   coordinator.Topic
	runtime *coordinator.Runtime[*table]
	outside outside
	// started holds back markers until runtime is set.
	started chan struct{}
}

// outside is what the tables need of the cluster.
type outside struct {
	nextProducerID func(context.Context) (int64, error)
	// markAll returns nil once every partition has the marker or needs none.
	markAll func(context.Context, partition.Marker, []Partition) error
}

// NewCoordinator starts coordinating. Close it before the cluster.
func NewCoordinator(options Options) *Coordinator {
	peers := &Peers{cluster: options.Cluster, host: options.Host, logger: options.Logger, markOffsets: options.MarkOffsets}
	config := &config{maxTimeout: options.Settings.TransactionMaxTimeout, idExpiration: options.Settings.TransactionalIDExpiration, maxBytes: maxNodeBytes}
	topic := coordinator.InternalTopic(options.Cluster, cluster.TransactionsTopic)
	c := newCoordinator(topic, config, outside{options.Cluster.NextProducerID, peers.markAll}, options.Logger)
	c.Peers, peers.local = peers, c
	options.Host.Handle(consentMethod, peers.serveConsent)
	options.Host.Handle(holdMethod, c.serveHold)
	options.Host.Handle(markMethod, peers.serveMark)
	return c
}

func newCoordinator(topic coordinator.Topic, config *config, outside outside, logger *slog.Logger) *Coordinator {
	c := &Coordinator{topic: topic, outside: outside, started: make(chan struct{})}
	config.deliver = c.deliver
	c.runtime = coordinator.NewRuntime(topic, func() *table { return newTable(config) }, writeTimeout, logger)
	close(c.started)
	return c
}

// Close fails the waiting requests with NOT_COORDINATOR and stops all work.
func (c *Coordinator) Close() { c.runtime.Close() }

func place(id string, partitions int32) (int32, error) {
	switch {
	case id == "" || len(id) > MaxIDBytes:
		return 0, fmt.Errorf("%w: a transactional id must have 1 to %d bytes", kerr.InvalidRequest, MaxIDBytes)
	case partitions == 0:
		return 0, kerr.NotCoordinator
	}
	return coordinator.PartitionOf(id, partitions), nil
}

// maxAttempts covers the longest honest path: wait for an ending, fence and wait
// again, fetch a producer id, confirm leadership, answer.
const maxAttempts = 6

// decision is one step on a transactional id. It may ask to be repeated, by returning
// errNeedsID or the ending to wait for.
type decision func(t *table, step *coordinator.Step, freshID int64) error

// decide returns a verdict that no other coordinator has made obsolete.
func (c *Coordinator) decide(ctx context.Context, id string, run decision) error {
	return c.attempt(ctx, id, run, false)
}

// decideConsent spares a success the proof of leadership: partitions check its stamp.
func (c *Coordinator) decideConsent(ctx context.Context, id string, run decision) error {
	return c.attempt(ctx, id, run, true)
}

func (c *Coordinator) attempt(ctx context.Context, id string, run decision, stamped bool) error {
	index, err := place(id, c.topic.Partitions())
	do, proven, freshID := c.runtime.Do, false, NoProducer.ID
	for attempt := 0; err == nil; attempt++ {
		if attempt == maxAttempts {
			return kerr.ConcurrentTransactions
		}
		var verdict error
		var wrote bool
		if err := do(ctx, index, func(t *table, step *coordinator.Step) {
			verdict = run(t, step, freshID)
			wrote = len(step.Records) > 0
		}); err != nil {
			return err
		}
		switch before, waits := errors.AsType[*ending](verdict); {
		case waits:
			err = before.wait(ctx)
		case errors.Is(verdict, errNeedsID):
			freshID, err = c.outside.nextProducerID(ctx)
		case wrote || proven || stamped && verdict == nil:
			return verdict
		default: // a deposed coordinator would fence a good producer, or confirm the wrong commit
			do, proven = c.runtime.DoCurrent, true
		}
	}
	return err
}

// deliver gives up only when the table is discarded, and then the next one takes over.
func (c *Coordinator) deliver(ctx context.Context, id string, e *ending) {
	<-c.started
	if c.outside.markAll(ctx, e.marker, e.partitions) != nil {
		return
	}
	// A slow load is waited out. After any other failure the next load delivers again.
	for loading := true; loading && ctx.Err() == nil; {
		err := c.runtime.Do(ctx, coordinator.PartitionOf(id, c.topic.Partitions()), func(t *table, step *coordinator.Step) { t.finish(step, id, e) })
		loading = errors.Is(err, kerr.CoordinatorLoadInProgress)
	}
}
