package console

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/protocol"
)

var update = flag.Bool("update", false, "rewrite the generated part of the monitoring page")

func TestMonitoringPageIsCurrent(t *testing.T) {
	const page, mark = "../docs/monitoring.md", "<!-- The rest is generated: go test ./console -update -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(text), mark)
	want += mark + "\n| Name | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, m := range Metrics {
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", m.Name, m.Kind, strings.Join(m.Labels, ", "), m.Help)
	}
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != want {
		t.Fatalf("%s is out of date; run go test ./console -update", page)
	}
}

func TestDashboardAndAlertsNameOnlyMetricsThatExist(t *testing.T) {
	series := map[string][]string{}
	for _, m := range Metrics {
		labels := append([]string{"job", "instance"}, m.Labels...)
		if m.Kind == Histogram {
			series[m.Name+"_bucket"], series[m.Name+"_sum"], series[m.Name+"_count"] = append(labels, "le"), labels, labels
		} else {
			series[m.Name] = labels
		}
	}
	selector, matcher := regexp.MustCompile(`(splav_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)(?:=~?|![=~])\\?"`)
	for _, file := range []string{"../deploy/monitoring/dashboard.json", "../deploy/monitoring/alerts.yml"} {
		text, err := os.ReadFile(file)
		uses := selector.FindAllStringSubmatch(string(text), -1)
		if err != nil || len(uses) == 0 {
			t.Fatalf("%s names no metric: %v", file, err)
		}
		for _, use := range uses {
			labels, exists := series[use[1]]
			if !exists {
				t.Errorf("%s: there is no %s", file, use[1])
			}
			for _, label := range matcher.FindAllStringSubmatch(use[2], -1) {
				if !slices.Contains(labels, label[1]) {
					t.Errorf("%s: %s has no label %s", file, use[1], label[1])
				}
			}
		}
	}
}

func TestSeriesAreBoundedToTheLargest(t *testing.T) {
	sc := &scrape{declared: describeMetrics(), descs: map[string]*prometheus.Desc{}}
	weights := make([]int64, maxSubjects+7)
	for i := range weights {
		weights[i] = int64(i)
	}
	kept := largest(sc, "topics", weights, func(weight int64) int64 { return weight })
	if len(kept) != maxSubjects || slices.Min(kept) != 7 {
		t.Errorf("kept %d, from %d on", len(kept), slices.Min(kept))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(sc)
	if families, err := registry.Gather(); err != nil || families[0].Metric[0].Gauge.GetValue() != 7 {
		t.Errorf("reported %v, %v", families, err)
	}
}

// BenchmarkObserveRequest is what metrics add to a Produce, with its two readings of the clock.
func BenchmarkObserveRequest(b *testing.B) {
	s := &Server{meters: newMeters()}
	response := &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}}}
	b.ReportAllocs()
	for b.Loop() {
		start := time.Now()
		s.ObserveRequest(protocol.Observation{Key: kmsg.Produce, Duration: time.Since(start), Response: response})
	}
}
