package protocol

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Observation is one request that was served.
type Observation struct {
	Key kmsg.Key
	// Duration runs from the request's first bytes until its reply is ready to be written.
	Duration time.Duration
	// Response is valid only during the call. It is nil if the request has no
	// reply, or if Err closed the connection instead.
	Response kmsg.Response
	Err      error
}

// Observe has observer called for each request, on the goroutine that answers it,
// so it must be quick. Call Observe before Serve.
func (s *Server) Observe(observer func(Observation)) { s.observer = observer }

func (s *Server) observe(p prefix, response kmsg.Response, err error) {
	if s.observer != nil {
		s.observer(Observation{Key: p.key, Duration: time.Since(p.arrived), Response: response, Err: err})
	}
}
