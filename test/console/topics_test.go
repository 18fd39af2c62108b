package console

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// hourly fills one partition with a record for each of the last hours, and returns the time of each offset.
func (f *fixture) hourly(topic string, hours int) func(offset int) string {
	first := time.Now().Add(-time.Duration(hours) * time.Hour).Truncate(time.Minute)
	at := func(offset int) time.Time { return first.Add(time.Duration(offset) * time.Hour) }
	f.createTopic(topic, 1)
	var records []*kgo.Record
	for i := range hours {
		records = append(records, &kgo.Record{Topic: topic, Timestamp: at(i), Key: fmt.Append(nil, "k", i%40), Value: fmt.Appendf(nil, "value %d.", i)})
	}
	f.produce(records...)
	return func(offset int) string { return at(offset).Format("2006-01-02T15:04") }
}

func TestBrowseSearchAndTail(t *testing.T) {
	f := start(t)
	timeOf := f.hourly("orders", 120)
	b := f.open()
	b.press("Topics")
	b.press("orders")
	b.see("value 119.", "value 70.", "50 records shown")
	b.press("Load more")
	b.see("value 20.", "100 records shown")

	search := func(namesAndValues ...string) {
		b.set(namesAndValues...)
		b.press("Search")
	}
	search("from", "offset", "offset", "117")
	b.seeColumn("Offset", "117", "118", "119")
	search("from", "time", "time", timeOf(118))
	b.seeColumn("Offset", "118", "119")
	search("from", "earliest", "key", "k7")
	b.seeColumn("Offset", "7", "47", "87")
	b.visit(evaluate[string](b, "location.hash.slice(2)")) // the address holds the search
	b.seeColumn("Offset", "7", "47", "87")
	search("key", "", "contains", "no such text")
	b.see("No records match")
	search("contains", "value 33.")
	b.seeColumn("Offset", "33")

	b.press("Live tail")
	b.see("Following new records")
	f.produce(&kgo.Record{Topic: "orders", Value: []byte("other")}, &kgo.Record{Topic: "orders", Value: []byte("value 33. again")})
	b.seeColumn("Offset", "121", "33")
}

func TestRecordsAreDecodedExactly(t *testing.T) {
	f := start(t)
	f.createTopic("sums", 1)
	prefix := f.register("sums-value", sr.Schema{Schema: `{"type":"record","name":"Sum","fields":[{"name":"n","type":"long"}]}`})
	f.produce(&kgo.Record{Topic: "sums", Key: []byte{0xff, 0xfe}, Value: binary.AppendVarint(prefix, 1<<53+1)})
	b := f.open()
	b.visit("topics/sums")
	b.press("0")
	b.see("decoded with schema 1", `"n": 9007199254740993`, "Key base64 //4=")
}

func TestCreateProduceConfigureAndDelete(t *testing.T) {
	f := start(t)
	b := f.open(http.StatusBadRequest)
	b.visit("topics")
	b.see("No topics yet")
	b.press("Create topic")
	b.set("name", "no spaces", "partitions", "2", "configs", "retention.ms = 7200000\r\n\r\n")
	b.press("Create")
	b.until(`document.querySelector("dialog [role=alert]").innerText.includes("no spaces")`)
	b.set("name", "events")
	b.press("Create")
	b.see("No records")

	b.press("Produce a record")
	b.set("key", "k", "partition", "1", "value", "héllo", "headers", "trace=a=b")
	b.press("Produce")
	b.seeColumn("Value", "héllo")
	r := f.connect(kgo.ConsumeTopics("events")).PollRecords(t.Context(), 1).Records()[0]
	if got := fmt.Sprintf("%d %s %s %s", r.Partition, r.Key, r.Value, r.Headers); got != "1 k héllo [{trace a=b}]" {
		t.Errorf("a consumer read %s", got)
	}

	b.press("Partitions")
	b.press("Add partitions")
	b.press("Add partitions")
	b.seeColumn("End offset", "0", "1", "0")

	b.press("Configuration")
	b.see("retention.ms 7200000 (2h)")
	b.press("Edit retention.ms")
	b.set("value", "86400000")
	b.press("Save")
	b.see("retention.ms 86400000 (1d)")

	topics := func() kadm.TopicDetails {
		details, err := kadm.NewClient(f.connect()).ListTopics(t.Context())
		check(t, err)
		return details
	}
	b.press("Delete")
	b.set("name", "event")
	if b.until(control("Delete topic") + ".disabled"); !topics().Has("events") {
		t.Fatal("the topic went before that was confirmed")
	}
	b.set("name", "events")
	b.press("Delete topic")
	if b.see("No topics yet"); topics().Has("events") {
		t.Error("the topic is still there")
	}
}

func TestLongListsArePaged(t *testing.T) {
	f := start(t)
	var names []string
	for i := range 53 {
		names = append(names, fmt.Sprintf("t%02d", i))
	}
	_, err := f.admin.CreateTopics(t.Context(), 1, 1, nil, names...)
	check(t, err)
	b := f.open()
	b.visit("topics")
	b.seeColumn("Name", names[:50]...)
	b.press("Next")
	b.seeColumn("Name", names[50:]...)
	b.do(chromedp.KeyEvent("/"))
	b.until(`document.activeElement.name === "search"`)
	b.set("search", "t07")
	b.seeColumn("Name", "t07")
}
