package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/admin"
	"splav/console/scan"
	"splav/schema/serde"
)

const (
	maxScans = 4

	defaultRecords, maxRecords = 50, 500
	// maxShownBytes is for a key, a value, each decoded form, and the headers together.
	maxShownBytes = 64 << 10
)

func (s *Server) searchRecords(ctx context.Context, call *Call, k kafka, query RecordQuery) (page RecordPage, err error) {
	topic, err := s.topicOf(call)
	if err != nil {
		return page, err
	}
	if query.Limit < 0 || query.Limit > maxRecords {
		return page, Errorf(http.StatusBadRequest, "limit: want 1 to %d", maxRecords)
	}
	decoder := serde.NewDecoder(s.Schemas.Source(call.MaySeeSubject))
	request := scan.Request{
		Topic: topic.Name, TopicID: topic.ID, Leaders: map[int32]int32{}, Cursor: query.Cursor,
		Limit: cmp.Or(query.Limit, defaultRecords), Uncommitted: query.Uncommitted,
	}
	if query.From != "" && query.Cursor == "" {
		from, err := admin.ParsePosition(query.From, time.Now().UTC())
		if err != nil {
			return page, Errorf(http.StatusBadRequest, "from %.500s", err)
		}
		request.From = &from
	}
	if query.Key != nil || query.Contains != "" {
		request.Match = func(r *kgo.Record) bool { return query.matches(ctx, decoder, r) }
	}
	for _, index := range query.Partitions {
		if index < 0 || int(index) >= len(topic.Partitions) {
			return page, errNoPartition(index, len(topic.Partitions))
		}
		request.Leaders[index] = s.Cluster.Leadership(topic.Partitions[index]).Leader
	}
	for index := 0; len(query.Partitions) == 0 && index < len(topic.Partitions); index++ {
		request.Leaders[int32(index)] = s.Cluster.Leadership(topic.Partitions[index]).Leader
	}

	endTurn, err := takeTurn(ctx, s.scanning)
	if err != nil {
		return page, err
	}
	defer endTurn()
	found, err := scan.Run(ctx, k.raw, request)
	page = RecordPage{make([]Record, len(found.Records)), found.Scanned, found.Next, found.Tail, found.Unavailable}
	for i, r := range found.Records {
		page.Records[i] = showRecord(ctx, decoder, r)
	}
	return page, err
}

func errNoPartition(index int32, partitions int) error {
	return Errorf(http.StatusBadRequest, "the topic has no partition %d; its partitions are 0 to %d", index, partitions-1)
}

func (q *RecordQuery) matches(ctx context.Context, decoder *serde.Decoder, r *kgo.Record) bool {
	decoded := func(data []byte) []byte {
		text, _, _ := decoder.Decode(ctx, data) // what cannot be decoded is matched as it is
		return text
	}
	if q.Key != nil && (r.Key == nil || string(r.Key) != *q.Key) {
		if key := string(decoded(r.Key)); key == "" || key != *q.Key && key != `"`+*q.Key+`"` {
			return false
		}
	}
	wanted := []byte(q.Contains)
	has := func(data []byte) bool { return bytes.Contains(data, wanted) }
	return has(r.Value) || has(r.Key) || has(decoded(r.Value)) || has(decoded(r.Key)) ||
		slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return has([]byte(h.Key)) || has(h.Value) })
}

func showRecord(ctx context.Context, decoder *serde.Decoder, r *kgo.Record) Record {
	shown := Record{Partition: r.Partition, Offset: r.Offset, Time: showable(r.Timestamp), Headers: []KeyValue{}, Bytes: scan.Size(r)}
	cut := func(data []byte, most int) []byte {
		if len(data) <= most {
			return data
		}
		shown.Truncated = true
		for back := 1; back < utf8.UTFMax && most > 0 && !utf8.RuneStart(data[most]); back++ {
			most-- // so that text stays text
		}
		return data[:most]
	}
	decode := func(data []byte) (int32, string) {
		text, id, err := decoder.Decode(ctx, data)
		if err != nil && !errors.Is(err, serde.ErrPlain) {
			shown.DecodeError = fmt.Sprintf("%.500s", err)
		}
		return id, string(cut(text, maxShownBytes))
	}
	shown.KeyValue = NewKeyValue(cut(r.Key, maxShownBytes), cut(r.Value, maxShownBytes))
	shown.KeySchemaID, shown.KeyDecoded = decode(r.Key)
	shown.ValueSchemaID, shown.ValueDecoded = decode(r.Value)
	room := maxShownBytes
	for _, h := range r.Headers {
		if room -= len(h.Key) + scan.HeaderBytes; room < 0 {
			shown.Truncated = true
			break
		}
		shown.Headers = append(shown.Headers, NewKeyValue([]byte(h.Key), cut(h.Value, room)))
		room -= len(h.Value)
	}
	return shown
}

// showable is the zero time for one that RFC 3339 cannot express. A client may send any.
func showable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

func producerOptions() []kgo.Opt {
	// The topic's own limit decides what is too large.
	return []kgo.Opt{kgo.RecordPartitioner(chosenOrKeyed{}), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(2 * defaultMaxBodyBytes), kgo.ProducerBatchCompression(kgo.NoCompression())}
}

// chosenOrKeyed places a record without a partition as Java's client would.
type chosenOrKeyed struct{}

func (chosenOrKeyed) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
}

type topicPartitioner struct{ keyed kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition >= 0 || p.keyed.RequiresConsistency(r)
}

func (p topicPartitioner) Partition(r *kgo.Record, partitions int) int {
	if r.Partition >= 0 {
		return int(r.Partition)
	}
	return p.keyed.Partition(r, partitions)
}

func (s *Server) produceRecord(ctx context.Context, call *Call, k kafka, given NewRecord) (Produced, error) {
	topic, err := s.topicOf(call)
	if err = cmp.Or(err, given.check()); err != nil {
		return Produced{}, err
	}
	record := &kgo.Record{Topic: topic.Name, Partition: -1}
	if given.Partition != nil {
		if record.Partition = *given.Partition; record.Partition < 0 || int(record.Partition) >= len(topic.Partitions) {
			return Produced{}, errNoPartition(record.Partition, len(topic.Partitions))
		}
	}
	record.Key, record.Value = given.Bytes()
	for _, header := range given.Headers {
		if err := header.check(); err != nil {
			return Produced{}, err
		}
		name, value := header.Bytes()
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(name), Value: value})
	}
	// An idempotent producer does not give up a record that may have been stored, so it is not waited for.
	done := make(chan error, 1)
	k.raw.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err := <-done:
		if code, refused := errors.AsType[*kerr.Error](err); refused && errors.Is(code, kerr.InvalidRecord) {
			return Produced{}, fmt.Errorf("%w: the topic refused the record; it may need a key, a registered schema or other splav-* headers", code)
		}
		return Produced{record.Partition, record.Offset}, err
	case <-ctx.Done():
		return Produced{}, ctx.Err()
	}
}
