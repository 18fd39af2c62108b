package console

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/cluster"
)

// OperationPath is where a rebalance or a decommission is started, watched and cancelled.
const OperationPath = APIPrefix + "cluster/operation"

// The kinds of operation.
const (
	Rebalance    = "rebalance"
	Decommission = "decommission"
)

// OperationRequest asks for a plan, and with Execute for the operation too.
type OperationRequest struct {
	Kind string `json:"kind"`
	// Nodes are those to decommission.
	Nodes []int32 `json:"nodes,omitempty"`
	// BytesPerSecond bounds what each node receives. Zero is the default throttle.
	BytesPerSecond int64 `json:"bytes_per_second,omitempty"`
	Execute        bool  `json:"execute,omitempty"`
}

// OperationPlan is the moves that an operation adds to those under way.
type OperationPlan struct {
	Moves    []PlannedMove `json:"moves"`
	Executed bool          `json:"executed"`
}

// PlannedMove lists replicas with the preferred leader first.
type PlannedMove struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// OperationStatus is that of the latest operation.
type OperationStatus struct {
	Kind           string                 `json:"kind"`
	State          cluster.OperationState `json:"state"`
	Nodes          []int32                `json:"nodes,omitempty"`
	BytesPerSecond int64                  `json:"bytes_per_second,omitempty"`
	Planned        int                    `json:"planned_partitions"`
	Remaining      int                    `json:"remaining_partitions"`
	Obstacle       string                 `json:"obstacle,omitempty"`
}

func (s *Server) membershipRoutes() []Route {
	alter := OnCluster(kmsg.ACLOperationAlter)
	return []Route{
		JSON(Route{Method: http.MethodPost, Path: OperationPath, Needs: alter, Summary: "Plan or start a rebalance or a decommission"}, s.startOperation),
		JSON(Route{
			Method: http.MethodGet, Path: OperationPath, Needs: OnCluster(kmsg.ACLOperationDescribe), Summary: "Show the latest rebalance or decommission",
		}, s.showOperation),
		JSON(Route{Method: http.MethodDelete, Path: OperationPath, Needs: alter, Summary: "Cancel the running rebalance or decommission"},
			func(ctx context.Context, _ *Call, _ None) (None, error) {
				return None{}, s.Cluster.CancelOperation(ctx)
			}),
	}
}

func (s *Server) startOperation(ctx context.Context, _ *Call, request OperationRequest) (plan OperationPlan, err error) {
	switch {
	case request.Kind != Rebalance && request.Kind != Decommission:
		return plan, Errorf(http.StatusBadRequest, "kind %.100q: want %s or %s", request.Kind, Rebalance, Decommission)
	case (request.Kind == Decommission) != (len(request.Nodes) > 0) || len(request.Nodes) > cluster.MaxNodes:
		return plan, Errorf(http.StatusBadRequest, "a decommission takes from 1 to %d nodes, and a rebalance none", cluster.MaxNodes)
	case request.BytesPerSecond < 0:
		return plan, Errorf(http.StatusBadRequest, "bytes_per_second is negative")
	}
	var moves []cluster.Move
	if c := s.Cluster; request.Execute {
		moves, err = c.StartOperation(ctx, request.Nodes, request.BytesPerSecond)
	} else {
		moves, err = c.PlanOperation(ctx, request.Nodes)
	}
	plan = OperationPlan{Moves: make([]PlannedMove, len(moves)), Executed: request.Execute}
	for i, move := range moves {
		plan.Moves[i] = PlannedMove{move.Topic, move.Index, move.From, move.To}
	}
	return plan, err
}

func (s *Server) showOperation(ctx context.Context, _ *Call, _ None) (status OperationStatus, err error) {
	op, err := s.Cluster.LatestOperation(ctx)
	if err != nil {
		return status, err
	}
	if op == nil {
		return status, Errorf(http.StatusNotFound, "the cluster has had no rebalance or decommission")
	}
	status = OperationStatus{Rebalance, op.State, op.Leaving, op.BytesPerSecond, op.Planned, op.Remaining, op.Obstacle}
	if len(op.Leaving) > 0 {
		status.Kind = Decommission
	}
	return status, nil
}
