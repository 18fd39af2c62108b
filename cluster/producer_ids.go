package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
)

// producerIDBlock is how many ids a node reserves at a time. Those it has not
// used when it stops are never used.
const producerIDBlock = 100_000

var errNoProducerID = fmt.Errorf("%w: this node has no producer ids left, and cannot reserve more in the metadata", kerr.CoordinatorLoadInProgress)

// producerIDs hands out the ids of blocks that are committed in the metadata.
type producerIDs struct {
	// current holds the block in use, except while a caller takes an id from it.
	current chan idBlock
	// spare offers the next block, which is reserved before it is needed.
	spare chan idBlock
	// tried is set after the first attempt to reserve a block.
	tried atomic.Bool
}

type idBlock struct{ next, end int64 }

func newProducerIDs() *producerIDs {
	ids := &producerIDs{current: make(chan idBlock, 1), spare: make(chan idBlock)}
	ids.current <- idBlock{}
	return ids
}

// NextProducerID returns an id that no node has returned before.
func (c *Cluster) NextProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := c.bound(ctx, leaderWait)
	defer cancel()
	var block idBlock
	select {
	case block = <-c.producerIDs.current:
		defer func() { c.producerIDs.current <- block }()
	case <-ctx.Done():
		return -1, errNoProducerID
	}
	for block.next == block.end || block.next < c.Image().lineage.GetFirstProducerId() {
		select {
		case block = <-c.producerIDs.spare:
		case <-ctx.Done():
			return -1, errNoProducerID
		}
	}
	block.next++
	return block.next - 1, nil
}

func (c *Cluster) stockProducerIDs() {
	for c.running.Err() == nil {
		reply, err := c.ask(c.running, &clusterpb.Request{ProducerIds: true})
		if !c.producerIDs.tried.Swap(true) {
			c.changed.fire()
		}
		if err != nil {
			pause(c.running, nil, retryPause)
			continue
		}
		select {
		case c.producerIDs.spare <- idBlock{next: reply.FirstProducerId, end: reply.FirstProducerId + reply.ProducerIds}:
		case <-c.running.Done():
		}
	}
}

func (p *planner) reserveProducerIDs() {
	first := max(p.image.nextProducerID, p.incarnation().firstProducerID())
	p.change.NextProducerId = first + producerIDBlock
	p.reply.FirstProducerId, p.reply.ProducerIds = first, producerIDBlock
}
