package launch

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readyTimeout = 5 * time.Minute // three JVMs on a busy machine
	probeTimeout = 5 * time.Second
	// Probes slow down with the time waited, so a quick start is timed closely
	// and a slow one is not made slower.
	firstProbeInterval = 5 * time.Millisecond
	probeBackoffShare  = 50
)

// WaitReady waits until the node answers clients.
func (n *Node) WaitReady(ctx context.Context) error { return n.waitForBrokers(ctx, 1) }

// waitForBrokers waits until the node's Metadata lists this many brokers.
func (n *Node) waitForBrokers(ctx context.Context, want int) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	p := n.process.Load()
	if p == nil {
		return fmt.Errorf("node %d was never started", n.id)
	}
	began := time.Now()
	for {
		err := n.probe(ctx, want)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(firstProbeInterval + time.Since(began)/probeBackoffShare):
		case <-p.ended:
			return fmt.Errorf("node %d ended before it was ready (%v):\n%s", n.id, p.err, n.LogTail()) //nolint:errorlint // nil after exit status 0
		case <-ctx.Done():
			return fmt.Errorf("node %d is not ready (%w): %w\n%s", n.id, err, ctx.Err(), n.LogTail())
		}
	}
}

func (n *Node) probe(ctx context.Context, want int) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client, err := kgo.NewClient(append(n.access.Options(), kgo.SeedBrokers(n.address), kgo.DisableClientMetrics())...)
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	if len(response.Brokers) < want {
		return fmt.Errorf("it knows %d of %d brokers", len(response.Brokers), want)
	}
	return nil
}
