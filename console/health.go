package console

import (
	"context"
	"net/http"
	"slices"
)

// Health is the reply of a probe that passes.
type Health struct {
	Status string `json:"status"`
}

func (s *Server) healthRoutes() []Route {
	return []Route{
		JSON(Route{Method: http.MethodGet, Path: "/healthz", Needs: Anyone(), Early: true,
			Summary: "Whether the process is alive, even if it waits for its peers"}, s.alive),
		JSON(Route{Method: http.MethodGet, Path: "/readyz", Needs: Anyone(),
			Summary: "Whether the node serves clients, and has caught up since it started"}, s.isReady),
	}
}

func (s *Server) alive(context.Context, *Call, None) (Health, error) { return Health{"ok"}, nil }

func (s *Server) isReady(context.Context, *Call, None) (Health, error) {
	return Health{"ok"}, s.checkReady()
}

// checkReady holds a restarted node back until it is in sync for every shard
// that has a leader, so that a rolling restart does not stop the next one too
// soon. After that it stays ready: a node that has lost its peers still tells
// clients where to go.
func (s *Server) checkReady() error {
	if s.caughtUp.Load() {
		return nil
	}
	self, behind := s.Cluster.Self(), 0
	for _, topic := range s.Cluster.Image().Topics() {
		for _, p := range topic.Partitions {
			if slices.Contains(p.Replicas, self) && s.hasLeader(p.Shard) && !slices.Contains(s.Host.Leadership(p.Shard).InSync, self) {
				behind++
			}
		}
	}
	if behind > 0 {
		return Errorf(http.StatusServiceUnavailable, "the node is catching up on %d partitions", behind)
	}
	s.caughtUp.Store(true)
	return nil
}
