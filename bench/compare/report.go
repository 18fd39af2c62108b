package main

import (
	"fmt"
	"slices"
	"strings"

	"splav/bench"
)

// report holds every run's figures. The first contender is splav.
type report struct {
	Contenders []string `json:"contenders"`
	Rows       []row    `json:"rows"`
	Notes      []string `json:"notes"`
}

type row struct {
	Workload string               `json:"workload"`
	Metric   string               `json:"metric"`
	Unit     string               `json:"unit"`
	Better   bench.Direction      `json:"better,omitempty"`
	Runs     map[string][]float64 `json:"runs"` // by contender
}

func (r *report) add(contender string, result bench.Result) {
	for _, metric := range result.Metrics {
		i := slices.IndexFunc(r.Rows, func(row row) bool { return row.Workload == result.Workload && row.Metric == metric.Name })
		if i < 0 {
			i = len(r.Rows)
			r.Rows = append(r.Rows, row{
				Workload: result.Workload, Metric: metric.Name, Unit: metric.Unit, Better: metric.Better,
				Runs: map[string][]float64{},
			})
		}
		r.Rows[i].Runs[contender] = append(r.Rows[i].Runs[contender], metric.Value)
	}
	for _, note := range result.Notes {
		r.note(fmt.Sprintf("%s on %s: %s.", result.Workload, contender, note))
	}
}

func (r *report) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *report) markdown() string {
	var text strings.Builder
	writeLine := func(cells []string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }
	splav, rivals := r.Contenders[0], r.Contenders[1:]

	heading := []string{"Workload", "Metric", splav}
	for _, rival := range rivals {
		heading = append(heading, rival, "Ratio")
	}
	writeLine(heading)
	writeLine(append([]string{"---", "---"}, slices.Repeat([]string{"---:"}, len(heading)-2)...))
	for _, row := range r.Rows {
		cells := []string{row.Workload, row.Metric + ", " + row.Unit, row.medianOf(splav)}
		for _, rival := range rivals {
			cells = append(cells, row.medianOf(rival), row.ratio(splav, rival))
		}
		writeLine(cells)
	}

	text.WriteString("\n")
	if len(rivals) > 0 {
		text.WriteString("- A ratio above 1 means that splav is that many times better.\n")
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&text, "- %s\n", note)
	}
	return text.String()
}

func (r row) medianOf(contender string) string {
	if len(r.Runs[contender]) == 0 {
		return ""
	}
	return bench.FormatValue(median(r.Runs[contender]))
}

func (r row) ratio(splav, rival string) string {
	if ratio, known := r.ratioTo(splav, rival); known {
		return fmt.Sprintf("%.2f", ratio)
	}
	return ""
}

// ratioTo is above 1 where splav is better.
func (r row) ratioTo(splav, rival string) (ratio float64, known bool) {
	if r.Better == bench.Neither || len(r.Runs[splav]) == 0 || len(r.Runs[rival]) == 0 {
		return 0, false
	}
	ratio = median(r.Runs[splav]) / median(r.Runs[rival])
	if r.Better == bench.Lower {
		ratio = 1 / ratio
	}
	return ratio, true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
