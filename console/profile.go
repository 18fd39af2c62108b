package console

import (
	"net/http"
	"runtime/pprof"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	defaultProfileSeconds = 30
	maxProfileSeconds     = 300
)

// profileRoutes speak to `go tool pprof`. Importing net/http/pprof would also
// open them, unguarded, on the default mux of a program that embeds splav.
func (s *Server) profileRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/debug/pprof/profile", Needs: OnCluster(kmsg.ACLOperationAlter), Handle: profileCPU,
			Summary: "A CPU profile", ContentType: "application/octet-stream", Timeout: (maxProfileSeconds + 1) * time.Second,
			Query: []Parameter{{"seconds", "How long to profile: 30 by default, and 300 at most"}}},
		{Method: http.MethodGet, Path: "/debug/pprof/{profile}", Needs: OnCluster(kmsg.ACLOperationAlter), Handle: writeProfile,
			Summary: "One of Go's profiles, such as heap, allocs or goroutine", ContentType: "application/octet-stream",
			Query: []Parameter{{"debug", "1 or 2 for text"}}},
	}
}

func profileCPU(w http.ResponseWriter, call *Call) error {
	seconds, err := call.Int("seconds", defaultProfileSeconds, 1, maxProfileSeconds)
	if err != nil {
		return err
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		return Errorf(http.StatusConflict, "%s", err)
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-call.Context().Done():
	}
	return nil
}

func writeProfile(w http.ResponseWriter, call *Call) error {
	profile := pprof.Lookup(call.PathValue("profile"))
	if profile == nil {
		return Errorf(http.StatusNotFound, "there is no profile %.100q; try profile, heap, allocs or goroutine", call.PathValue("profile"))
	}
	detail, err := call.Int("debug", 0, 0, 2)
	if err != nil {
		return err
	}
	if detail > 0 {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	_ = profile.WriteTo(w, int(detail)) // fails only if the caller has gone
	return nil
}
