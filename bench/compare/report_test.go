package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"splav/bench"
)

func TestTableHasMediansAndRatiosThatFavourTheBetterSystem(t *testing.T) {
	r := report{Contenders: []string{"splav", "Kafka"}}
	run := func(contender string, throughput, delay float64, notes ...string) {
		r.add(contender, bench.Result{Workload: "bulk", Notes: notes, Metrics: []bench.Metric{
			{Name: "throughput", Value: throughput, Unit: "MB/s", Better: bench.Higher},
			{Name: "delay", Value: delay, Unit: "ms", Better: bench.Lower},
			{Name: "client CPU", Value: 0.01234, Unit: "s/GB"},
		}})
	}
	run("splav", 9000, 8, "it ended early")
	run("splav", 10, 8, "it ended early")
	run("splav", 300, 8)
	run("Kafka", 50, 1)
	run("Kafka", 150, 3)
	r.add("splav", bench.Result{Workload: "wide", Metrics: []bench.Metric{{Name: "throughput", Value: 12345.6, Unit: "MB/s", Better: bench.Higher}}})

	want := `| Workload | Metric | splav | Kafka | Ratio |
| --- | --- | ---: | ---: | ---: |
| bulk | throughput, MB/s | 300 | 100 | 3.00 |
| bulk | delay, ms | 8.00 | 2.00 | 0.25 |
| bulk | client CPU, s/GB | 0.0123 | 0.0123 |  |
| wide | throughput, MB/s | 12346 |  |  |

- A ratio above 1 means that splav is that many times better.
- bulk on splav: it ended early.
`
	if diff := cmp.Diff(want, r.markdown()); diff != "" {
		t.Error(diff)
	}
}
