package protocol

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

var allCodecs = []Codec{Uncompressed, Gzip, Snappy, LZ4, Zstd}

type fataler interface {
	Helper()
	Fatal(...any)
}

func compressed(t fataler, plain Batch, codec Codec) Batch {
	t.Helper()
	packed, err := codec.compress(nil, plain[BatchHeaderBytes:])
	if err != nil {
		t.Fatal(err)
	}
	return withBody(plain, codec, packed)
}

func withBody(header Batch, codec Codec, body []byte) Batch {
	batch := append(slices.Clone(header[:BatchHeaderBytes]), body...)
	batch.putAttributes(uint16(codec))
	return batch.seal()
}

func recordsOf(t fataler, batch Batch) (records []Record) {
	t.Helper()
	err := errors.Join(batch.CheckCRC(), batch.Records(func(r Record) error {
		r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), bytes.Clone(r.Headers)
		records = append(records, r)
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func drawRecords(t *rapid.T) []Record {
	field := rapid.Custom(func(t *rapid.T) []byte {
		length := rapid.SampledFrom([]int{-1, 0, 1, 63, 64, 200, 9000, windowBytes + 1}).Draw(t, "length")
		if length < 0 {
			return nil
		}
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, length)
	})
	records := make([]Record, rapid.IntRange(1, 8).Draw(t, "count"))
	for i := range records {
		records[i] = Record{
			Offset: int64(i), Timestamp: rapid.Int64Range(0, 1<<42).Draw(t, "time"),
			Key: field.Draw(t, "key"), Value: field.Draw(t, "value"),
		}
		if rapid.Bool().Draw(t, "headers") {
			records[i].Headers = kbin.AppendVarintBytes(kbin.AppendVarintString(kbin.AppendVarint(nil, 1), "name"), nil)
		}
	}
	return records
}

func sameRecords(a, b []Record) bool {
	same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	return slices.EqualFunc(a, b, func(a, b Record) bool {
		return a.Offset == b.Offset && a.Timestamp == b.Timestamp && same(a.Key, b.Key) && same(a.Value, b.Value) && same(a.Headers, b.Headers)
	})
}

func TestRecordsSurviveEveryCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		batch := compressed(t, NewBatch(records), rapid.SampledFrom(allCodecs).Draw(t, "codec"))
		if _, err := validate(batch, anyBatch); err != nil {
			t.Fatal(err)
		}
		if !sameRecords(records, recordsOf(t, batch)) {
			t.Fatal("the records changed")
		}
	})
}

// franz-go's consumer is the independent reader of what Filter writes.
func TestFilterKeepsOffsetsAndProducer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, codec := drawRecords(t), rapid.SampledFrom(allCodecs).Draw(t, "codec")
		batch := compressed(t, NewBatch(records), codec)
		batch.putInt64(producerIDAt, 7)
		batch.seal()
		mask := rapid.Uint8().Draw(t, "mask")
		keep := func(r Record) bool { return mask>>r.Offset&1 == 1 }

		filtered, err := batch.Filter(keep)
		if err != nil {
			t.Fatal(err)
		}
		want := slices.DeleteFunc(records, func(r Record) bool { return !keep(r) })
		if len(want) == 0 {
			codec = Uncompressed
		}
		if !sameRecords(want, recordsOf(t, filtered)) {
			t.Fatal("the wrong records were kept")
		}
		if filtered.LastOffset() != batch.LastOffset() || filtered.ProducerID() != 7 || filtered.Codec() != codec {
			t.Fatalf("the header changed from %x to %x", batch[:BatchHeaderBytes], filtered[:BatchHeaderBytes])
		}
		read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
			&kmsg.FetchResponseTopicPartition{RecordBatches: filtered}, kgo.DefaultDecompressor(), nil)
		same := slices.EqualFunc(read.Records, want, func(got *kgo.Record, want Record) bool {
			return got.Offset == want.Offset && got.Timestamp.UnixMilli() == want.Timestamp && bytes.Equal(got.Value, want.Value)
		})
		if read.Err != nil || !same || next != batch.LastOffset()+1 {
			t.Fatalf("a client read %d of %d records and went on at %d: %v", len(read.Records), len(want), next, read.Err)
		}
	})
}

func TestRawSnappyIsRead(t *testing.T) {
	records := []Record{{Value: bytes.Repeat([]byte("raw"), 100_000)}}
	plain := NewBatch(records)
	if !sameRecords(records, recordsOf(t, withBody(plain, Snappy, snappy.Encode(nil, plain[BatchHeaderBytes:])))) {
		t.Fatal("the records changed")
	}
}

func TestStampedHeaderSetsOffsetsAndTime(t *testing.T) {
	batch := NewBatch([]Record{{Timestamp: 5}, {Timestamp: 6}})
	sent := slices.Clone(batch)
	for appendTime, want := range map[int64][]Record{
		NoTimestamp: {{Offset: 40, Timestamp: 5}, {Offset: 41, Timestamp: 6}},
		99:          {{Offset: 40, Timestamp: 99}, {Offset: 41, Timestamp: 99}},
	} {
		header := batch.StampedHeader(40, 3, appendTime)
		stored := Batch(append(header[:], batch[BatchHeaderBytes:]...))
		if diff := cmp.Diff(want, recordsOf(t, stored)); diff != "" || stored.LeaderEpoch() != 3 {
			t.Errorf("append time %d, epoch %d: %s", appendTime, stored.LeaderEpoch(), diff)
		}
	}
	if !bytes.Equal(batch, sent) {
		t.Error("the batch itself was changed")
	}
}

func TestNextBatchRefusesEveryTruncation(t *testing.T) {
	batch := NewBatch([]Record{{Value: []byte("value")}})
	for length := range batch {
		if _, _, err := NextBatch(batch[:length]); !errors.Is(err, kerr.CorruptMessage) {
			t.Errorf("%d of %d bytes: %v", length, len(batch), err)
		}
	}
	first, rest, err := NextBatch(append(slices.Clone(batch), "rest"...))
	if err != nil || !bytes.Equal(first, batch) || string(rest) != "rest" {
		t.Errorf("got %x, %q, %v", first, rest, err)
	}
}
