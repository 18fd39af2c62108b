package console

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkOpenPage times a page from the change of address until it is drawn, on
// one node with 10,000 partitions (5,000 in one topic, and 500 topics of 10),
// each with two records, and 1,000 groups that lag. One group reads the wide topic.
func BenchmarkOpenPage(b *testing.B) {
	f := start(b)
	var records []*kgo.Record
	fill := func(topic string, partitions int32) []int64 {
		f.createTopic(topic, partitions)
		for i := range 2 * partitions {
			records = append(records, &kgo.Record{Topic: topic, Partition: i / 2, Value: []byte(`{"n":1}`)})
		}
		return slices.Repeat([]int64{1}, int(partitions))
	}
	wide := fill("wide", 5000)
	var narrow []int64
	for i := range 500 {
		narrow = fill(fmt.Sprint("topic-", i), 10)
	}
	f.produce(records...)
	f.commit("wide", "wide", wide...)
	for i := range 999 {
		f.commit(fmt.Sprint("group-", i), fmt.Sprint("topic-", i%500), narrow...)
	}

	for _, page := range []struct{ name, address string }{
		{"health", "health"}, {"cluster", "cluster"}, {"topics", "topics"},
		{"records", "topics/topic-1"}, {"wide_records", "topics/wide"}, {"wide_partitions", "topics/wide?tab=partitions"},
		{"groups", "groups"}, {"groups_by_lag", "groups?sort=lag"}, {"group", "groups/group-1"}, {"wide_group", "groups/wide"},
	} {
		b.Run(page.name, func(b *testing.B) {
			tab := openTab(b, f.node.HTTPURL())
			var times []float64
			for b.Loop() {
				tab.visit("schemas")
				times = append(times, tab.visit(page.address))
			}
			tab.until(`!document.querySelector("[role=alert]")`)
			report(b, times)
		})
	}
	b.Run("topics_after_reload", func(b *testing.B) {
		tab := openTab(b, f.node.HTTPURL())
		tab.visit("topics")
		var times []float64
		for b.Loop() {
			tab.do(chromedp.Reload())
			times = append(times, evaluate[float64](tab, `new Promise(function look(resolve) {
				if (document.querySelector("tbody tr")) setTimeout(() => resolve(performance.now()));
				else requestAnimationFrame(() => look(resolve));
			})`))
		}
		report(b, times)
	})
}

func report(b *testing.B, times []float64) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2], "median-ms")
	b.ReportMetric(times[len(times)-1], "worst-ms")
}
