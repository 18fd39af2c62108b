package bench

import (
	"math"
	"strconv"
)

// Result is what one run of a workload measured.
type Result struct {
	Workload string   `json:"workload"`
	Metrics  []Metric `json:"metrics"`
	// Notes say where the run fell short of what the workload describes.
	Notes []string `json:"notes,omitempty"`
}

// Metric is one figure.
type Metric struct {
	Name   string    `json:"name"`
	Value  float64   `json:"value"`
	Unit   string    `json:"unit"`
	Better Direction `json:"better,omitempty"`
}

// Direction says which way a metric improves.
type Direction string

const (
	Higher Direction = "higher"
	Lower  Direction = "lower"
	// Neither marks a figure that explains the others and is no score.
	Neither Direction = ""
)

// FormatValue keeps three significant digits, or all the whole ones.
func FormatValue(value float64) string {
	decimals := 0
	if value > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(value))))
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
