package console

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

// meters are the metrics that are kept as things happen. The rest are read from
// the node's state by each scrape.
type meters struct {
	declared descriptions

	requests, httpRequests, syncs *prometheus.HistogramVec
	requestErrors, httpErrors     *prometheus.CounterVec

	// These spare the hot paths a look-up by label.
	byKey                [kmsg.MaxKey + 1]atomic.Pointer[prometheus.Observer]
	singleSync, bulkSync prometheus.Observer
}

func newMeters() *meters {
	d := describeMetrics()
	m := &meters{
		declared:      d,
		requests:      d.histogram("splav_request_duration_seconds"),
		requestErrors: d.counter("splav_request_errors_total"),
		httpRequests:  d.histogram("splav_http_request_duration_seconds"),
		httpErrors:    d.counter("splav_http_errors_total"),
		syncs:         d.histogram("splav_fsync_duration_seconds"),
	}
	m.singleSync, m.bulkSync = m.syncs.WithLabelValues("single"), m.syncs.WithLabelValues("bulk")
	return m
}

// ObserveSync is for disk.Timed.
func (s *Server) ObserveSync(took time.Duration, bulk bool) {
	if bulk {
		s.meters.bulkSync.Observe(took.Seconds())
	} else {
		s.meters.singleSync.Observe(took.Seconds())
	}
}

// ObserveRequest is for protocol.Server's Observe.
func (s *Server) ObserveRequest(o protocol.Observation) {
	m := s.meters
	durations := m.byKey[o.Key].Load()
	if durations == nil {
		durations = new(m.requests.WithLabelValues(o.Key.Name()))
		m.byKey[o.Key].Store(durations)
	}
	(*durations).Observe(o.Duration.Seconds())

	switch response := o.Response.(type) {
	case nil:
		if o.Err != nil {
			m.requestErrors.WithLabelValues(o.Key.Name(), "CONNECTION_CLOSED").Inc()
		}
	case *kmsg.ProduceResponse:
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				m.countError(o.Key, topic.Partitions[i].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		for _, topic := range response.Topics {
			for i := range topic.Partitions {
				m.countError(o.Key, topic.Partitions[i].ErrorCode)
			}
		}
	}
}

func (m *meters) countError(key kmsg.Key, code int16) {
	if code != 0 {
		m.requestErrors.WithLabelValues(key.Name(), kerr.TypedErrorForCode(code).Message).Inc()
	}
}
