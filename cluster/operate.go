package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/protocol"
	"splav/replication"
)

// operationPace spaces the looks at a running operation, which go over every partition.
const operationPace = 250 * time.Millisecond

// operate carries the running operation on, while this node leads the metadata.
// Each step is worked out from the Image alone, so any leader can take the next.
func (c *Cluster) operate() {
	isOurs := func() bool {
		_, leading := c.metadata.Term()
		return leading && isRunning(c.Image().membership.GetOperation())
	}
	for c.await(c.running, isOurs) {
		image := c.Image()
		op := image.membership.Operation
		ctx, cancel := context.WithCancel(c.running)
		c.tasks.Go(func() {
			// A step that is held up must not start moves after a cancellation.
			c.await(ctx, func() bool { return !isOurs() || c.Image().membership.Operation.State != op.State })
			cancel()
		})
		step := &clusterpb.Step{Token: op.Token, From: op.State}
		var err error
		if step.To, err = c.advance(ctx, image, op); err != nil {
			step.To, step.Obstacle = op.State, *protocol.ErrorMessage(err)
		}
		if ctx.Err() == nil && (step.To != op.State || step.Obstacle != op.Obstacle) {
			// If this fails, the next round comes to the same step.
			_ = c.askMembership(c.running, &clusterpb.MembershipRequest{Step: step})
		}
		cancel()
		if now := c.Image().membership.Operation; now.Token == op.Token && now.State == clusterpb.Operation_STATE_DONE && len(op.Leaving) > 0 {
			c.logger.Info("Nodes were removed from the cluster", "nodes", op.Leaving)
		}
		if !pause(c.running, nil, operationPace) {
			return
		}
	}
}

// advance returns the state that the operation has come to.
func (c *Cluster) advance(ctx context.Context, image *Image, op *clusterpb.Operation) (clusterpb.Operation_State, error) {
	running := image.Moves()
	if op.State == clusterpb.Operation_STATE_CANCELLING {
		if len(running) == 0 {
			return clusterpb.Operation_STATE_CANCELLED, nil
		}
		for i := range running {
			running[i].To = nil
		}
		return op.State, c.startMoves(ctx, running, 0)
	}
	if op.State == clusterpb.Operation_STATE_STARTING || len(op.Leaving) > 0 {
		moves, err := c.movesFor(image, op.Leaving)
		if err != nil {
			return op.State, err
		}
		if op.State == clusterpb.Operation_STATE_STARTING {
			moves = withRunning(moves, running) // They take the new throttle.
		}
		if len(moves) > 0 {
			return clusterpb.Operation_STATE_MOVING, c.startMoves(ctx, moves, op.BytesPerSecond)
		}
	}
	if len(running) > 0 || slices.ContainsFunc(op.Leaving, image.Hosts) {
		return clusterpb.Operation_STATE_MOVING, nil
	}
	// The metadata's own leader takes the votes of leaving nodes, as soon as that is safe.
	replicas, err := c.metadata.Replicas()
	if slices.ContainsFunc(replicas, func(r replication.ReplicaStatus) bool { return r.Votes && slices.Contains(op.Leaving, r.Node) }) {
		err = fmt.Errorf("%w: the metadata needs a leaving node's vote until more of the others are up", kerr.NotEnoughReplicas)
	}
	return clusterpb.Operation_STATE_DONE, err
}

func withRunning(moves, running []Move) []Move {
	type partitionName struct {
		topic string
		index int32
	}
	planned := map[partitionName]bool{}
	for _, move := range moves {
		planned[partitionName{move.Topic, move.Index}] = true
	}
	return append(moves, slices.DeleteFunc(running, func(move Move) bool { return planned[partitionName{move.Topic, move.Index}] })...)
}

func (c *Cluster) startMoves(ctx context.Context, moves []Move, bytesPerSecond int64) (err error) {
	for batch := range slices.Chunk(moves, MaxRequestPartitions) {
		reassignments := make([]Reassignment, len(batch))
		for i, move := range batch {
			reassignments[i] = Reassignment{Topic: move.Topic, Index: move.Index, Replicas: move.To}
		}
		for i, refusal := range c.Reassign(ctx, reassignments, ReassignOptions{BytesPerSecond: bytesPerSecond}) {
			// The topic was deleted, or the move to cancel has finished.
			if code := protocol.ErrorCode(refusal); refusal != nil && code != kerr.UnknownTopicOrPartition.Code && code != kerr.NoReassignmentInProgress.Code {
				err = cmp.Or(err, fmt.Errorf("%w (moving %s-%d)", refusal, batch[i].Topic, batch[i].Index))
			}
		}
	}
	return err
}

// movesFor plans a decommission, or a rebalance if no node is leaving.
func (c *Cluster) movesFor(image *Image, leaving []int32) ([]Move, error) {
	var nodes []Node
	var down []int32
	for _, member := range c.circumstances(image).candidates {
		if slices.Contains(leaving, member.Node) {
			continue
		}
		node, _ := image.Node(member.Node)
		if nodes = append(nodes, Node{ID: member.Node, Rack: node.Rack}); !member.up {
			down = append(down, member.Node)
		}
	}
	staying := NewRing(nodes)
	topics := assignmentsOf(image)
	if len(leaving) > 0 {
		moves, err := evacuate(topics, staying, down, leaving)
		return moves, cmp.Or(err, c.checkMovable(image, moves))
	}
	if len(down) > 0 {
		return nil, fmt.Errorf("%w: node %d is down; start it or decommission it first", kerr.InvalidReplicaAssignment, down[0])
	}
	for i, topic := range topics {
		topics[i].factor = c.grownFactor(image.Topic(topic.name), len(staying))
	}
	moves := balance(topics, staying)
	return moves, c.checkMovable(image, moves)
}

// grownFactor is what a topic would get today, if nobody chose its factor. It is
// zero otherwise, and below three: two replicas survive no more than one does.
func (c *Cluster) grownFactor(topic *Topic, nodes int) (factor int) {
	switch {
	case topic.Internal:
		factor = int(c.defaultTopic(topic.Name).ReplicationFactor)
	case topic.DefaultFactor:
		factor = int(c.settings.ReplicationFactor(nodes))
	}
	if factor = min(factor, nodes); factor < 3 {
		return 0
	}
	return factor
}

func (c *Cluster) checkMovable(image *Image, moves []Move) error {
	for _, move := range moves {
		s := image.shard(image.Topic(move.Topic).Partitions[move.Index].Shard)
		if !c.canElect(*s) && c.host.Leadership(s.ID).Node == replication.NoLeader {
			return fmt.Errorf("%w: %s-%d cannot move, because most of its replicas, %v, are down; bring one back, or delete the topic",
				kerr.InvalidReplicaAssignment, move.Topic, move.Index, move.From)
		}
	}
	return nil
}
