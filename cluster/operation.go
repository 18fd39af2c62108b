package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"splav/cluster/clusterpb"
	"splav/replication"
	"splav/replication/replicationpb"
)

// maxRemoved is how many removed disks the roster remembers. An older one is still
// refused, unless its node id has been given out again.
const maxRemoved = 256

// OperationState is how far an Operation has come.
type OperationState string

// The states of an Operation. The last two are final.
const (
	OperationRunning    OperationState = "running"
	OperationCancelling OperationState = "cancelling"
	OperationDone       OperationState = "done"
	OperationCancelled  OperationState = "cancelled"
)

// Operation is a decommission, or a rebalance if no node is Leaving. A cluster
// runs one at a time, from its metadata, so it outlasts any crash.
type Operation struct {
	State          OperationState
	Leaving        []int32
	BytesPerSecond int64
	// Planned and Remaining count partitions.
	Planned, Remaining int
	// Obstacle says what holds it up, if anything does.
	Obstacle string
}

// PlanOperation lists the moves that StartOperation would begin now.
func (c *Cluster) PlanOperation(ctx context.Context, leaving []int32) ([]Move, error) {
	image, err := c.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if leaving, err = admitOperation(image.membership, leaving); err != nil {
		return nil, err
	}
	return c.movesFor(image, leaving)
}

// StartOperation returns once the operation is recorded. Asking for the one that
// runs only sets its throttle, where zero keeps it. A decommission takes the
// place of a rebalance, and adds its nodes to those of another decommission.
func (c *Cluster) StartOperation(ctx context.Context, leaving []int32, bytesPerSecond int64) ([]Move, error) {
	moves, err := c.PlanOperation(ctx, leaving)
	if err != nil {
		return nil, err
	}
	start := &clusterpb.Operation{Token: rand.Uint64(), Leaving: leaving, BytesPerSecond: bytesPerSecond, Planned: int32(len(moves))}
	return moves, c.askMembership(ctx, &clusterpb.MembershipRequest{Start: start})
}

// CancelOperation has the running operation cancel every move that has not
// finished. Its nodes stay in the cluster.
func (c *Cluster) CancelOperation(ctx context.Context) error {
	return c.askMembership(ctx, &clusterpb.MembershipRequest{Cancel: true})
}

func (c *Cluster) askMembership(ctx context.Context, request *clusterpb.MembershipRequest) error {
	reply, err := c.ask(ctx, &clusterpb.Request{Membership: request})
	if err != nil {
		return err
	}
	return errorOf(reply.Outcomes[0])
}

// LatestOperation is nil if the cluster never had one.
func (c *Cluster) LatestOperation(ctx context.Context) (*Operation, error) {
	image, err := c.refresh(ctx)
	record := image.membership.GetOperation()
	if err != nil || record == nil {
		return nil, err
	}
	op := &Operation{State: OperationRunning, Leaving: record.Leaving, BytesPerSecond: record.BytesPerSecond, Planned: int(record.Planned), Obstacle: record.Obstacle}
	switch record.State {
	case clusterpb.Operation_STATE_DONE:
		op.State = OperationDone
		return op, nil
	case clusterpb.Operation_STATE_CANCELLED:
		op.State = OperationCancelled
		return op, nil
	case clusterpb.Operation_STATE_CANCELLING:
		op.State = OperationCancelling
	}
	moves := image.Moves()
	if op.Remaining = len(moves); record.State == clusterpb.Operation_STATE_STARTING {
		op.Remaining = max(op.Remaining, op.Planned)
	}
	op.Planned = max(op.Planned, op.Remaining)
	if op.Obstacle == "" && op.State == OperationRunning {
		op.Obstacle = c.silentTarget(moves)
	}
	return op, nil
}

func (c *Cluster) silentTarget(moves []Move) string {
	for _, move := range moves {
		for _, node := range move.To {
			if !slices.Contains(move.From, node) && !c.host.Reachable(node) {
				return fmt.Sprintf("node %d, which is to receive partitions, is down", node)
			}
		}
	}
	return ""
}

func isRunning(op *clusterpb.Operation) bool {
	return op != nil && op.State != clusterpb.Operation_STATE_DONE && op.State != clusterpb.Operation_STATE_CANCELLED
}

// admitOperation returns all the nodes that would be leaving, by id.
func admitOperation(membership *clusterpb.Membership, asked []int32) (leaving []int32, err error) {
	running, roster := membership.GetOperation(), membership.GetRoster()
	if isRunning(running) {
		switch leaving = running.Leaving; {
		case running.State == clusterpb.Operation_STATE_CANCELLING:
			return nil, fmt.Errorf("%w: the last operation is still being cancelled", kerr.ReassignmentInProgress)
		case len(asked) == 0 && len(leaving) > 0:
			return nil, fmt.Errorf("%w: nodes %v are being decommissioned; wait for that, or cancel it", kerr.ReassignmentInProgress, leaving)
		}
	}
	for _, node := range asked {
		switch {
		case replication.FindPeer(roster, node) != nil:
		case slices.ContainsFunc(roster.GetRemoved(), func(m *replicationpb.Member) bool { return m.Node == node }):
			return nil, fmt.Errorf("%w: node %d has been removed already", kerr.BrokerIDNotRegistered, node)
		default:
			return nil, fmt.Errorf("%w: the cluster has no node %d", kerr.BrokerIDNotRegistered, node)
		}
	}
	leaving = slices.Compact(slices.Sorted(slices.Values(slices.Concat(leaving, asked))))
	if len(leaving) >= len(roster.GetPeers()) {
		return nil, fmt.Errorf("%w: that would leave the cluster without a node", kerr.InvalidRequest)
	}
	return leaving, nil
}

func (p *planner) startOperation(next *clusterpb.Membership, start *clusterpb.Operation) error {
	if next.Operation.GetToken() == start.Token {
		return nil
	}
	leaving, err := admitOperation(next, start.Leaving)
	if err != nil {
		return err
	}
	op := &clusterpb.Operation{
		Token: start.Token, State: clusterpb.Operation_STATE_STARTING, Leaving: leaving, BytesPerSecond: start.BytesPerSecond, Planned: start.Planned,
	}
	if running := next.Operation; isRunning(running) {
		if op.Planned += running.Planned; op.BytesPerSecond == 0 {
			op.BytesPerSecond = running.BytesPerSecond
		}
	}
	next.Operation = op
	p.markLeaving(next, true)
	return nil
}

func (p *planner) cancelOperation(next *clusterpb.Membership) error {
	switch op := next.Operation; {
	case isRunning(op):
		op.State, op.Obstacle = clusterpb.Operation_STATE_CANCELLING, ""
		p.markLeaving(next, false)
	case op.GetState() != clusterpb.Operation_STATE_CANCELLED:
		return fmt.Errorf("%w: no rebalance or decommission is running", kerr.NoReassignmentInProgress)
	}
	return nil
}

func (p *planner) markLeaving(next *clusterpb.Membership, leaving bool) {
	for _, id := range next.Operation.Leaving {
		replication.FindPeer(next.Roster, id).Leaving = leaving
		if node, registered := p.image.Node(id); registered && node.Draining != leaving {
			node.Draining = leaving
			p.change.Nodes = append(p.change.Nodes, encodeNode(node))
		}
	}
}

func (p *planner) stepOperation(next *clusterpb.Membership, step *clusterpb.Step) error {
	op := next.Operation
	if op.GetToken() != step.Token || op.State != step.From {
		return nil
	}
	if step.To == clusterpb.Operation_STATE_DONE {
		// A partition may have been assigned to one of them by hand, a moment ago.
		if slices.ContainsFunc(op.Leaving, p.image.Hosts) {
			return nil
		}
		roster := next.Roster
		for _, node := range op.Leaving {
			roster.Removed = append(roster.Removed, replication.FindPeer(roster, node).Member)
		}
		roster.Removed = roster.Removed[max(0, len(roster.Removed)-maxRemoved):]
		roster.Peers = slices.DeleteFunc(roster.Peers, func(peer *replicationpb.Peer) bool { return slices.Contains(op.Leaving, peer.Member.Node) })
	}
	op.State, op.Obstacle = step.To, step.Obstacle
	return nil
}
