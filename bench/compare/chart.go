package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"splav/bench"
)

// The chart's measures, in pixels. Its scale is logarithmic, so that half and twice are equally long.
const (
	chartWidth   = 760
	labelWidth   = 270
	levelX       = labelWidth + 90
	doublingPx   = 80
	barHeight    = 13
	rowGap       = 9
	legendHeight = 52
)

var (
	rivalColors = []string{"#1f6feb", "#e8890c"}
	charted     = []string{"throughput", "consumed p50", "consumed p99", "broker CPU"}
)

// chart draws, as SVG, how many times better splav is than each rival. It leaves out
// workloads with flags of their own.
func (r *report) chart() string {
	splav, rivals := r.Contenders[0], r.Contenders[1:]
	var bars strings.Builder
	y := legendHeight
	for _, row := range r.Rows {
		if !slices.Contains(charted, row.Metric) || row.Better == bench.Neither || strings.Contains(row.Workload, ":") {
			continue
		}
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n",
			labelWidth, y+barHeight*len(rivals)/2+4, html.EscapeString(row.Workload+": "+row.Metric))
		for i, rival := range rivals {
			if ratio, known := row.ratioTo(splav, rival); known {
				end := xOf(ratio)
				fmt.Fprintf(&bars, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/><text x="%d" y="%d" font-size="11">%.2g×</text>`+"\n",
					min(end, levelX), y, max(end-levelX, levelX-end, 1), barHeight-1, rivalColors[i%len(rivalColors)], max(end, levelX)+4, y+barHeight-3, ratio)
			}
			y += barHeight
		}
		y += rowGap
	}

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n", chartWidth, y)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/><text x="10" y="19">Times better than</text>` + "\n")
	for i, rival := range rivals {
		x := 140 + 160*i
		fmt.Fprintf(&svg, `<rect x="%d" y="8" width="12" height="12" fill="%s"/><text x="%d" y="19">%s</text>`+"\n",
			x, rivalColors[i%len(rivalColors)], x+17, html.EscapeString(rival))
	}
	for _, ratio := range []float64{0.5, 1, 2, 4, 8, 16} {
		fmt.Fprintf(&svg, `<path d="M%[1]d %[2]dV%[3]d" stroke="#ccc"/><text x="%[1]d" y="%[4]d" text-anchor="middle" fill="#555">%[5]g×</text>`+"\n",
			xOf(ratio), legendHeight-6, y, legendHeight-11, ratio)
	}
	return svg.String() + bars.String() + "</svg>\n"
}

func xOf(ratio float64) int {
	return min(max(levelX+int(doublingPx*math.Log2(ratio)), labelWidth+5), chartWidth-45)
}
