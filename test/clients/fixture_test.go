package clients

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/test/target"
)

const (
	partitions = 4
	// codecHeader is on every record, and names the codec it was sent with.
	codecHeader = "codec"
)

// allCodecs is in the order of the codecs' numbers in the protocol.
var allCodecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// message is what a client is asked to produce.
type message struct{ Codec, Key, Value string }

// record is what a client consumed.
type record struct {
	Partition  int32
	Offset     int64
	Key, Value string
	// Headers is a list of name=value, joined by commas.
	Headers string
}

func joinHeaders[H any](headers []H, split func(H) (name string, value []byte)) string {
	var pairs []string
	for _, header := range headers {
		name, value := split(header)
		pairs = append(pairs, name+"="+string(value))
	}
	return strings.Join(pairs, ",")
}

// messages returns count messages for each codec. The values repeat themselves,
// because clients leave uncompressed what would not shrink.
func messages(round string, codecs []string, count int) []message {
	var made []message
	for _, codec := range codecs {
		for i := range count {
			value := fmt.Sprintf("%s %s %04d%s", round, codec, i, strings.Repeat(" timber", 60))
			made = append(made, message{codec, fmt.Sprint("key-", i%16), value})
		}
	}
	return made
}

// byCodec cuts messages into runs with the same codec.
func byCodec(messages []message) [][]message {
	var runs [][]message
	for i, m := range messages {
		if i == 0 || m.Codec != messages[i-1].Codec {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], m)
	}
	return runs
}

// job tells a client where to work.
type job struct {
	brokers      []string
	topic, group string
}

func (j job) bootstrap() string { return strings.Join(j.brokers, ",") }

// fixture is a topic and a group, with the means to see what a client did to them.
type fixture struct {
	job
	t      *testing.T
	ctx    context.Context
	admin  *kadm.Client
	reader *kgo.Client
}

// connect names a topic and a group, and creates neither.
func connect(t *testing.T, brokers []string) *fixture {
	t.Helper()
	// Without a cache, the admin client reports the present.
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))
	check(t, err)
	t.Cleanup(client.Close)
	return &fixture{job{brokers, target.UniqueName(t), target.UniqueName(t)}, t, bounded(t), kadm.NewClient(client), client}
}

func newFixture(t *testing.T, brokers []string) *fixture {
	t.Helper()
	f := connect(t, brokers)
	_, err := f.admin.CreateTopic(f.ctx, partitions, -1, nil, f.topic)
	check(t, err)
	f.settled(func() error {
		ends, err := f.admin.ListEndOffsets(f.ctx, f.topic)
		return cmp.Or(err, ends.Error())
	})
	return f
}

// settled allows Kafka, but not splav, some time to spread a change.
func (f *fixture) settled(attempt func() error) {
	f.t.Helper()
	err := attempt()
	for target.IsKafka() && err != nil && f.ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
		err = attempt()
	}
	check(f.t, err)
}

// wantStored reads on in the topic, checks that what it finds is what was sent,
// and returns it.
func (f *fixture) wantStored(sent []message) []record {
	f.t.Helper()
	f.reader.AddConsumeTopics(f.topic)
	var stored []record
	var found []message
	lastValue := map[string]string{}
	for len(stored) < len(sent) {
		fetches := f.reader.PollFetches(f.ctx)
		if err := fetches.Err(); err != nil {
			f.t.Fatalf("after reading %d of the %d records sent: %v", len(stored), len(sent), err)
		}
		for fetched := range fetches.RecordsAll() {
			r, codec := franzRecord(fetched), allCodecs[fetched.Attrs.CompressionType()]
			if r.Headers != codecHeader+"="+codec {
				f.t.Fatalf("a record with the headers %q is stored with the codec %s", r.Headers, codec)
			}
			producer := fmt.Sprint(codec, r.Partition)
			if r.Value <= lastValue[producer] {
				f.t.Fatalf("partition %d has %.20q after %.20q", r.Partition, r.Value, lastValue[producer])
			}
			lastValue[producer] = r.Value
			stored, found = append(stored, r), append(found, message{codec, r.Key, r.Value})
		}
	}
	byValue := func(a, b message) int { return cmp.Compare(a.Value, b.Value) }
	wantEqual(f.t, "stored messages", slices.SortedFunc(slices.Values(found), byValue), slices.SortedFunc(slices.Values(sent), byValue))
	return stored
}

// fill produces count records with franz-go.
func (f *fixture) fill(codecs []string, count int) []record {
	f.t.Helper()
	sent := messages("filler", codecs, count)
	check(f.t, franz{}.produce(f.ctx, f.job, sent))
	return f.wantStored(sent)
}

// wantConsumed has a client join the group, read exactly these records and
// commit their end.
func (f *fixture) wantConsumed(c client, what string, want []record) {
	f.t.Helper()
	got, err := c.consume(f.ctx, f.job, len(want))
	if err != nil {
		f.t.Fatalf("%s, after %d of %d records: %v", what, len(got), len(want), err)
	}
	wantEqual(f.t, what, byPartition(got), byPartition(want))
	committed := f.committed()
	for partition, records := range byPartition(want) {
		wantEqual(f.t, fmt.Sprint(what, ": commit for partition ", partition), committed[partition], records[len(records)-1].Offset+1)
	}
}

func (f *fixture) committed() map[int32]int64 {
	f.t.Helper()
	offsets, err := f.admin.FetchOffsets(f.ctx, f.group)
	check(f.t, cmp.Or(err, offsets.Error()))
	committed := map[int32]int64{}
	for partition, offset := range offsets[f.topic] {
		committed[partition] = offset.At
	}
	return committed
}

func byPartition(records []record) map[int32][]record {
	split := map[int32][]record{}
	for _, r := range records {
		split[r.Partition] = append(split[r.Partition], r)
	}
	return split
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}
