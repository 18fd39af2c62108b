package doctor_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
)

func search(t *testing.T, c *cluster, topic string, query console.RecordQuery) console.RecordPage {
	t.Helper()
	return ask[console.RecordPage](t, c, http.MethodPost, "topics/"+topic+"/records/search", query, http.StatusOK)
}

// values follows the cursors to the end.
func values(t *testing.T, c *cluster, topic string, query console.RecordQuery) (found []string) {
	t.Helper()
	for range 100 {
		page := search(t, c, topic, query)
		for _, r := range page.Records {
			_, value := r.KeyValue.Bytes()
			found = append(found, fmt.Sprintf("%.8s", value))
		}
		if query.Cursor = page.Next; page.Next == "" {
			return found
		}
	}
	t.Fatal("the pages do not end")
	return nil
}

func TestRecords(t *testing.T) {
	t.Parallel()
	c := start(t, 3, nil)
	t.Run("browsing", func(t *testing.T) { browse(t, c) })
	t.Run("transactions", func(t *testing.T) { browseTransactions(t, c) })
	t.Run("large", func(t *testing.T) { browseLargeRecords(t, c) })
	t.Run("producing", func(t *testing.T) { produceAndDecode(t, c) })
}

func browse(t *testing.T, c *cluster) {
	topic, began := c.topic(t, console.NewTopic{Name: "orders", Partitions: 3}), time.Now().Add(-time.Hour).Truncate(time.Second)
	var all []string
	var records []*kgo.Record
	for i := range 200 {
		all = append(all, fmt.Sprintf("v%03d", i))
		records = append(records, &kgo.Record{
			Topic: topic, Partition: int32(i % 3), Key: fmt.Append(nil, "k", i%100), Value: []byte(all[i]), Timestamp: began.Add(time.Duration(i) * time.Second),
		})
	}
	producer := c.producer(t)
	check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	reversed := slices.Clone(all)
	slices.Reverse(reversed)
	for name, test := range map[string]struct {
		query console.RecordQuery
		want  []string
	}{
		"newest first":   {console.RecordQuery{Limit: 7}, reversed},
		"oldest first":   {console.RecordQuery{From: "earliest", Limit: 30}, all},
		"from a time":    {console.RecordQuery{From: began.Add(150 * time.Second).Format(time.RFC3339)}, all[150:]},
		"after the last": {console.RecordQuery{From: "1 minute ago"}, nil},
		"from an offset": {console.RecordQuery{From: "65", Partitions: []int32{1}}, []string{"v196", "v199"}},
		"by key":         {console.RecordQuery{Key: new("k7")}, []string{"v107", "v007"}},
		"by text":        {console.RecordQuery{From: "earliest", Contains: "v12", Limit: 3}, all[120:130]},
	} {
		if got := values(t, c, topic, test.query); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}

	tail := console.RecordQuery{Cursor: search(t, c, topic, console.RecordQuery{}).Tail}
	check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: 2, Value: []byte("new")}).FirstErr())
	if got := values(t, c, topic, tail); !slices.Equal(got, []string{"new"}) {
		t.Errorf("the tail: %v", got)
	}
	for _, bad := range []console.RecordQuery{{From: "yesterday-ish"}, {Cursor: "AAAA"}, {Limit: 501}, {Partitions: []int32{3}}} {
		ask[console.Error](t, c, http.MethodPost, "topics/orders/records/search", bad, http.StatusBadRequest)
	}
	ask[console.Error](t, c, http.MethodPost, "topics/absent/records/search", tail, http.StatusNotFound)
}

func browseTransactions(t *testing.T, c *cluster) {
	topic, producer := c.topic(t, console.NewTopic{Name: "payments", Partitions: 1}), c.producer(t, kgo.TransactionalID("till"))
	for _, value := range []string{"kept", "aborted", "kept too", "aborted"} {
		check(t, producer.BeginTransaction())
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
		check(t, producer.EndTransaction(t.Context(), value != "aborted"))
	}
	if got := values(t, c, topic, console.RecordQuery{Limit: 1}); !slices.Equal(got, []string{"kept too", "kept"}) {
		t.Errorf("committed: %v", got)
	}
	if got := values(t, c, topic, console.RecordQuery{From: "earliest", Uncommitted: true}); len(got) != 4 {
		t.Errorf("uncommitted: %v", got)
	}
}

// These are more than one page may read, and compress to almost nothing.
func browseLargeRecords(t *testing.T, c *cluster) {
	topic, producer := c.topic(t, console.NewTopic{Name: "large", Partitions: 1}), c.producer(t, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var all []string
	for i := range 50 {
		all = append(all, fmt.Sprintf("%08d", i))
		check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(all[i] + "x" + strings.Repeat("é", 450_000))}).FirstErr())
	}
	page := search(t, c, topic, console.RecordQuery{From: "earliest"})
	if r := page.Records[0]; len(page.Records) == 50 || !r.Truncated || r.Bytes != 900_009 || r.Value == nil || len(*r.Value) > 64<<10 {
		t.Errorf("%d records, the first of %d bytes, truncated: %v", len(page.Records), r.Bytes, r.Truncated)
	}
	if got := values(t, c, topic, console.RecordQuery{From: "earliest"}); !slices.Equal(got, all) {
		t.Errorf("forwards: %v", got)
	}
	slices.Reverse(all)
	if got := values(t, c, topic, console.RecordQuery{}); !slices.Equal(got, all) {
		t.Errorf("backwards: %v", got)
	}
}

func produceAndDecode(t *testing.T, c *cluster) {
	topic := c.topic(t, console.NewTopic{Name: "typed", Partitions: 3, Configs: map[string]string{"confluent.value.schema.validation": "true"}})
	schema := map[string]string{"schema": `{"type":"record","name":"R","fields":[{"name":"total","type":"int"}]}`}
	id := ask[struct{ ID byte }](t, c, http.MethodPost, "/subjects/typed-value/versions", schema, http.StatusOK).ID
	record := console.NewRecord{KeyValue: console.NewKeyValue([]byte{0xff}, []byte{0, 0, 0, 0, id, 42}), Headers: []console.KeyValue{console.NewKeyValue([]byte("h"), []byte("<b>"))}}
	record.Partition = new(int32(2))
	if at := ask[console.Produced](t, c, http.MethodPost, "topics/typed/records", record, http.StatusCreated); at != (console.Produced{Partition: 2}) {
		t.Errorf("stored at %+v", at)
	}
	found := search(t, c, topic, console.RecordQuery{Contains: `"total"`}).Records
	if len(found) != 1 || found[0].ValueDecoded != `{"total":21}` || !slices.Equal(found[0].KeyBase64, []byte{0xff}) || *found[0].Headers[0].Value != "<b>" {
		t.Errorf("found %+v", found)
	}
	plain := console.NewRecord{KeyValue: console.NewKeyValue(nil, []byte("no schema"))}
	ask[console.Error](t, c, http.MethodPost, "topics/typed/records", plain, http.StatusBadRequest)
}
