package main

import (
	"encoding/xml"
	"testing"

	"splav/bench"
)

func TestTheChartHasABarFromLevelToEachRatio(t *testing.T) {
	r := report{Contenders: []string{"splav", "Kafka"}}
	for contender, values := range map[string][2]float64{"splav": {400, 8}, "Kafka": {100, 4}} {
		r.add(contender, bench.Result{Workload: "<bulk>", Metrics: []bench.Metric{
			{Name: "throughput", Value: values[0], Better: bench.Higher}, {Name: "broker CPU", Value: values[1], Better: bench.Lower},
		}})
	}
	var svg struct {
		Rects []struct {
			X     int    `xml:"x,attr"`
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(r.chart()), &svg); err != nil {
		t.Fatal(err)
	}
	bars := svg.Rects[2:] // after the background and the legend
	if len(bars) != 2 || bars[0].X != levelX || bars[0].Width != "160" || bars[1].X != levelX-doublingPx || bars[1].Width != "80" {
		t.Errorf("bars for four times and for half: %+v", bars)
	}
}

func TestAWorkloadsOwnFlagsWinOverTheCommonOnes(t *testing.T) {
	variants, err := parseVariants([]string{"bulk:codec=lz4", "chatty"}, bench.Options{Codec: "gzip", Partitions: 7})
	if err != nil || variants[0].options != (bench.Options{Codec: "lz4", Partitions: 7}) || variants[1].options.Codec != "gzip" {
		t.Errorf("%+v, %v", variants, err)
	}
	if _, err := parseVariants([]string{"bulk:colour=red"}, bench.Options{}); err == nil {
		t.Error("an unknown flag was accepted")
	}
}
