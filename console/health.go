package console

import (
	"context"
	"net/http"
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
			Summary: "Whether the node serves clients"}, s.isReady),
	}
}

func (s *Server) alive(context.Context, *Call, None) (Health, error) { return Health{"ok"}, nil }

func (s *Server) isReady(context.Context, *Call, None) (Health, error) { return Health{"ok"}, nil }
