package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxSubjects bounds the series of each metric whose labels clients choose.
	maxSubjects = 1000
	// scrapeTimeout is well within Prometheus's default, so a slow peer costs a
	// scrape some series and not all.
	scrapeTimeout = 5 * time.Second
)

func (s *Server) metricsRoutes() []Route {
	return []Route{{
		Method: http.MethodGet, Path: "/metrics", Needs: OnCluster(kmsg.ACLOperationDescribe), Handle: s.serveMetrics,
		Summary:     "Metrics for Prometheus, with the topics and groups that the caller may describe",
		ContentType: "text/plain", Timeout: scrapeTimeout,
	}}
}

func (s *Server) serveMetrics(w http.ResponseWriter, call *Call) error {
	sc, err := s.scrape(call)
	if err != nil {
		return err
	}
	m, registry := s.meters, prometheus.NewRegistry()
	registry.MustRegister(sc, m.requests, m.requestErrors, m.httpRequests, m.httpErrors, m.syncs,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Two names that are not UTF-8 can come to the same label. That must not cost the rest.
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, call.Request)
	return nil
}

// scrape reads the node's state, for one caller at a time.
func (s *Server) scrape(call *Call) (*scrape, error) {
	select {
	case s.scraping <- struct{}{}:
		defer func() { <-s.scraping }()
	case <-call.Context().Done():
		return nil, call.Context().Err()
	}
	sc := &scrape{Call: call, declared: s.meters.declared, descs: map[string]*prometheus.Desc{}}
	s.scrapeNode(sc)
	s.scrapePartitions(sc)
	s.scrapeStorage(sc)
	s.scrapeGroups(sc)
	s.scrapeQueues(sc)
	return sc, nil
}

// A scrape is the values of one moment, as a prometheus.Collector.
type scrape struct {
	*Call
	declared descriptions
	descs    map[string]*prometheus.Desc
	values   []prometheus.Metric
}

func (*scrape) Describe(chan<- *prometheus.Desc) {}

func (sc *scrape) Collect(out chan<- prometheus.Metric) {
	for _, value := range sc.values {
		out <- value
	}
}

func put[N int | int64 | uint64 | float64](sc *scrape, name string, value N, labels ...string) {
	m, kind := sc.declared.get(name), prometheus.GaugeValue
	if m.Kind == Counter {
		kind = prometheus.CounterValue
	}
	if sc.descs[name] == nil {
		sc.descs[name] = prometheus.NewDesc(name, m.Help, m.Labels, nil)
	}
	for i := range labels {
		labels[i] = strings.ToValidUTF8(labels[i], "\uFFFD")
	}
	sc.values = append(sc.values, prometheus.MustNewConstMetric(sc.descs[name], kind, float64(value), labels...))
}

// largest keeps the maxSubjects items of most weight, and reports how many it drops.
func largest[T any](sc *scrape, subject string, items []T, weight func(T) int64) []T {
	put(sc, "splav_metrics_omitted", max(len(items)-maxSubjects, 0), subject)
	if len(items) <= maxSubjects {
		return items
	}
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(weight(b), weight(a)) })
	return items[:maxSubjects]
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
